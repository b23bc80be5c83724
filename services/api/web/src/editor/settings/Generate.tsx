import { useMutation } from "@tanstack/react-query";
import { Sparkles } from "lucide-react";
import { create } from "zustand";
import { api, read, type Schemas } from "../../api/client";
import { isRecord } from "../../api/json";
import { Button } from "../../ui/controls";
import { Failure } from "../../ui/states";
import { Value } from "../../ui/Value";
import { edit, type Path, useDraft } from "../draft";
import { own } from "../links";
import type { WorkflowNode } from "../workflow";
import { Properties } from "./collections";
import { Frame } from "./Frame";
import { FormContext, useForm } from "./form";
import type { Schema } from "./schema";
import { useWords } from "./words";

type Writer = Pick<Schemas["TransformWanted"], "connection" | "model" | "reasoning">;

/** The model that writes the code is not part of the workflow: runs call none. */
const useWriter = create<Partial<Writer>>(() => ({}));

function choose([key]: Path, value: unknown) {
  useWriter.setState(key ? { [key]: value } : isRecord(value) ? value : {});
}

/** Has a model write an `ai_transform`'s code, which the server tries on the sample. */
export function Generate({ node }: { node: WorkflowNode }) {
  const words = useWords();
  const form = useForm();
  const writer = useWriter();
  const generate = useMutation({
    meta: { showsFailure: true },
    async mutationFn() {
      const { name } = useDraft.getState();
      const body = {
        ...(writer as Writer),
        prompt: String(node.prompt),
        sample: node.sample ?? null,
      };
      const written = await read(api.POST("/api/v1/transforms", { body }));
      // It takes a while, in which the node or the whole workflow may have been left.
      const draft = useDraft.getState();
      if (draft.name === name && own(draft.nodes, form.id)?.type === node.type) {
        edit(
          (["code", "written_for"] as const).map((key) => [["nodes", form.id, key], written[key]]),
        );
      }
      return written;
    },
  });
  const schema = form.catalog.chat_model?.schema as Schema;
  const output = generate.data?.output;
  return (
    <fieldset className="stack group" aria-label={words.writer}>
      <h3>{words.writer}</h3>
      <FormContext value={{ ...form, id: "", set: choose }}>
        <Properties schema={schema} path={[]} value={writer} keys={["connection", "model"]} />
      </FormContext>
      <Button
        look="primary"
        icon={Sparkles}
        busy={generate.isPending}
        disabled={!node.prompt || !writer.connection || !writer.model}
        onClick={() => generate.mutate()}
      >
        {words.generate}
      </Button>
      {generate.error && <Failure error={generate.error} />}
      {output && (
        <Frame label={words.tried}>
          {() => <Value label={words.tried} value={output.parsed ?? output.raw} />}
        </Frame>
      )}
    </fieldset>
  );
}
