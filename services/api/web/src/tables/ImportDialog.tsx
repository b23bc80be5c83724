import { useState } from "react";
import { useNavigate } from "react-router";
import { api, Problem, read, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { Button, Field } from "../ui/controls";
import { Dialog, Form } from "../ui/dialogs";
import { useMessages } from "./messages";
import { NameField } from "./NameField";

const ENCODINGS = [
  "utf-8",
  "windows-1252",
  "utf-16",
  "macintosh",
  "iso-8859-15",
  "windows-1251",
  "shift_jis",
];

const SETTLED_BY_OPTIONS = ["ambiguous", "unreadable"];

function nameFor(file: File) {
  const plain = file.name
    .replace(/\.\w+$/, "")
    .normalize("NFD")
    .replace(/\p{M}/gu, "");
  return plain
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-$/g, "")
    .slice(0, 100);
}

/** Imports a file into a table. Without `into`, it makes a new table. */
export function ImportDialog({ into, onClose }: { into?: string; onClose: () => void }) {
  const messages = useMessages();
  const navigate = useNavigate();
  const [file, setFile] = useState<File>();
  const [typed, setTyped] = useState<string>();
  const [detailed, setDetailed] = useState(false);
  const [done, setDone] = useState<Schemas["Imported"]>();

  /** The server names an option as the API does, and this dialog by its label. */
  function withLabels(message: string) {
    const { decimal, dates, separator, encoding, headerRow, sheet, text } = messages;
    const labels = { decimal, dates, separator, encoding, header_row: headerRow, sheet, text };
    return Object.entries(labels).reduce(
      (said, [option, label]) => said.replaceAll(`\`${option}\``, messages.quoted(label)),
      message,
    );
  }

  const finish = ({ table }: Schemas["Imported"]) =>
    into ? onClose() : navigate(`/tables/${table.name}`);

  async function submit({ name = into ?? "", text = "", ...options }: Record<string, string>) {
    const query = {
      mode: "create" as const,
      ...Object.fromEntries(Object.entries(options).filter(([, value]) => value)),
      text: text.split(",").flatMap((each) => each.trim() || []),
    };
    const form = new FormData();
    form.set("file", file as File);
    const imported = await read(
      api.POST("/api/v1/tables/{name}/import", {
        params: { path: { name }, query },
        body: { file: "" },
        bodySerializer: () => form,
      }),
    ).catch((error) => {
      if (!(error instanceof Problem && SETTLED_BY_OPTIONS.includes(error.code))) throw error;
      setDetailed(true);
      throw new Problem(error.status, error.code, withLabels(error.message));
    });
    await invalidator("tables")();
    if (imported.notes.length) setDone(imported);
    else await finish(imported);
  }

  if (done) {
    return (
      <Dialog key="done" title={messages.imported(done.rows)} onClose={() => finish(done)}>
        <p>{messages.check}</p>
        {done.notes.map((note) => (
          <p key={note} className="callout">
            {withLabels(note)}
          </p>
        ))}
        <div className="actions">
          <Button look="primary" onClick={() => finish(done)}>
            {messages.see}
          </Button>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog title={messages.importTitle} onClose={onClose}>
      <Form action={messages.import} onSubmit={submit} onCancel={onClose}>
        <Field label={messages.file} hint={messages.fileHint}>
          <input type="file" required onChange={(event) => setFile(event.target.files?.[0])} />
        </Field>
        {into ? (
          <Choice name="mode" label={messages.mode} choices={messages.modes} />
        ) : (
          <NameField
            value={typed ?? (file ? nameFor(file) : "")}
            onChange={(event) => setTyped(event.target.value)}
          />
        )}
        <details open={detailed} onToggle={(event) => setDetailed(event.currentTarget.open)}>
          <summary>{messages.options}</summary>
          <Options />
        </details>
      </Form>
    </Dialog>
  );
}

function Options() {
  const messages = useMessages();
  const found = { "": messages.automatic };
  const encodings = { ...found, ...Object.fromEntries(ENCODINGS.map((each) => [each, each])) };
  return (
    <div className="import-options">
      <Choice
        name="decimal"
        label={messages.decimal}
        choices={{ ...found, ...messages.decimals }}
      />
      <Choice name="dates" label={messages.dates} choices={{ ...found, ...messages.orders }} />
      <Choice
        name="separator"
        label={messages.separator}
        choices={{ ...found, ...messages.separators }}
      />
      <Choice name="encoding" label={messages.encoding} choices={encodings} />
      <Field label={messages.headerRow}>
        <input name="header_row" type="number" min={1} placeholder={messages.automatic} />
      </Field>
      <Field label={messages.sheet}>
        <input name="sheet" autoComplete="off" />
      </Field>
      <Field label={messages.text} hint={messages.textHint}>
        <input name="text" autoComplete="off" />
      </Field>
    </div>
  );
}

function Choice(props: { name: string; label: string; choices: Record<string, string> }) {
  return (
    <Field label={props.label}>
      <select name={props.name}>
        {Object.entries(props.choices).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </Field>
  );
}
