import { useMutation } from "@tanstack/react-query";
import { Sparkles } from "lucide-react";
import { create } from "zustand";
import { api, read, type Schemas } from "../../api/client";
import { isRecord } from "../../api/json";
import { Button } from "../../ui/controls";
import { ErrorMessage } from "../../ui/states";
import { Value } from "../../ui/Value";
import { edit, type Path, useDraft } from "../draft";
import { getOwn } from "../links";
import type { WorkflowNode } from "../workflow";
import { Properties } from "./collections";
import { FormContext, useForm } from "./formContext";
import { useMessages } from "./messages";
import { SettingFrame } from "./SettingFrame";
import type { Schema } from "./schema";

type GeneratorModel = Pick<Schemas["TransformWanted"], "connection" | "model" | "reasoning">;

/** The model chosen to write the code. It is not part of the workflow: runs call none. */
const useGeneratorModel = create<Partial<GeneratorModel>>(() => ({}));

function choose([key]: Path, value: unknown) {
  useGeneratorModel.setState(key ? { [key]: value } : isRecord(value) ? value : {});
}

/** Has a model write an `ai_transform`'s code, which the server tries on the sample. */
export function GenerateCode({ node }: { node: WorkflowNode }) {
  const messages = useMessages();
  const form = useForm();
  const writer = useGeneratorModel();
  const generate = useMutation({
    meta: { showsFailure: true },
    async mutationFn() {
      const { name } = useDraft.getState();
      const body = {
        ...(writer as GeneratorModel),
        prompt: String(node.prompt),
        sample: node.sample ?? null,
      };
      const written = await read(api.POST("/api/v1/transforms", { body }));
      // It takes a while, in which the node or the whole workflow may have been left.
      const draft = useDraft.getState();
      if (draft.name === name && getOwn(draft.nodes, form.id)?.type === node.type) {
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
    <fieldset className="stack group" aria-label={messages.writer}>
      <h3>{messages.writer}</h3>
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
        {messages.generate}
      </Button>
      {generate.error && <ErrorMessage error={generate.error} />}
      {output && (
        <SettingFrame label={messages.tried}>
          {() => <Value label={messages.tried} value={output.parsed ?? output.raw} />}
        </SettingFrame>
      )}
    </fieldset>
  );
}
