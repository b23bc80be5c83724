import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { api, read } from "../api/client";
import { Button, Menu, MenuItem } from "../ui/controls";
import type { EditQueue } from "./editQueue";
import { useMessages } from "./messages";

const FORMATS = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" } as const;

export function Export({ name, edits }: { name: string; edits: EditQueue }) {
  const messages = useMessages();
  // Not a plain link, which would save a refusal as if it were the file.
  const save = useMutation({
    async mutationFn(format: keyof typeof FORMATS) {
      await edits.settled;
      const params = { path: { name }, query: { format } };
      const file = await read(api.GET("/api/v1/tables/{name}/export", { params, parseAs: "blob" }));
      const href = URL.createObjectURL(file);
      Object.assign(document.createElement("a"), { href, download: `${name}.${format}` }).click();
      URL.revokeObjectURL(href);
    },
  });
  const button = (
    <Button icon={Download} busy={save.isPending}>
      {messages.export}
    </Button>
  );
  return (
    <Menu button={button}>
      {(["csv", "xlsx", "jsonl"] as const).map((format) => (
        <MenuItem key={format} onSelect={() => save.mutate(format)}>
          {FORMATS[format]}
        </MenuItem>
      ))}
    </Menu>
  );
}
