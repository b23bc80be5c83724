import { Pencil } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { invalidator, usePagedList } from "../api/queries";
import { useSession } from "../auth/session";
import { AMOUNT_INPUT, formatAmount, parseAmount } from "../ui/amounts";
import { Field, IconButton } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/dialogs";
import { useCommonMessages, useFormats } from "../ui/messages";
import { Badge, LoadMore, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useMessages } from "./messages";

type Model = Schemas["ListedModel"];

const TONES = { confirmed: "good", unsupported: "bad", unverified: undefined } as const;

export function ModelsDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const messages = useMessages();
  const common = useCommonMessages();
  const { cost } = useFormats();
  const { may } = useSession();
  const [pricing, setPricing] = useState<Model>();
  const models = usePagedList(
    ["connections", name, "model-pages"],
    (cursor) =>
      api.GET("/api/v1/connections/{name}/models", {
        params: { path: { name }, query: { cursor } },
      }),
    // Each reading asks the provider.
    false,
  );
  const columns: Column<Model>[] = [
    { title: messages.model, cell: (model) => model.id },
    ...(["tools", "json_schema", "images"] as const).map((each) => ({
      title: messages.capabilities[each],
      cell: ({ capabilities }: Model) => (
        <Badge tone={TONES[capabilities[each]]}>{messages.states[capabilities[each]]}</Badge>
      ),
    })),
    {
      title: messages.price,
      number: true,
      cell({ price }) {
        if (!price) return common.unknown;
        if (price.audio_minute != null) return messages.speechPrice(cost(price.audio_minute));
        return `${cost(price.input)} / ${cost(price.output)}`;
      },
    },
    {
      title: "",
      cell: (model) =>
        may("editor") && (
          <IconButton
            label={messages.setPrice(model.id)}
            icon={Pencil}
            onClick={() => setPricing(model)}
          />
        ),
    },
  ];
  const hints: Record<string, string> = {
    cached_input: messages.cachedHint,
    audio_minute: messages.audioHint,
  };
  const setPrice = (model: Model, given: Record<string, string>) =>
    api
      .PUT("/api/v1/connections/{name}/prices/{model}", {
        params: { path: { name, model: model.id } },
        body: {
          input: parseAmount(given.input ?? ""),
          output: parseAmount(given.output ?? ""),
          cached_input: given.cached_input ? parseAmount(given.cached_input) : null,
          audio_minute: given.audio_minute ? parseAmount(given.audio_minute) : null,
        },
      })
      .then(invalidator("connections", name));

  return (
    <Dialog title={`${messages.models} · ${name}`} onClose={onClose} wide>
      <QueryResult query={models}>
        {(rows) => (
          <Table label={messages.models} rows={rows} id={(model) => model.id} columns={columns} />
        )}
      </QueryResult>
      <LoadMore query={models} />
      {pricing && (
        <FormDialog
          title={messages.setPrice(pricing.id)}
          action={common.save}
          onSubmit={(given) => setPrice(pricing, given)}
          onClose={() => setPricing(undefined)}
        >
          {(["input", "output", "cached_input", "audio_minute"] as const).map((each) => (
            <Field key={each} label={messages[each]} hint={hints[each] ?? messages.price}>
              <input
                name={each}
                {...AMOUNT_INPUT}
                required={!(each in hints)}
                defaultValue={formatAmount(pricing.price?.[each])}
              />
            </Field>
          ))}
        </FormDialog>
      )}
    </Dialog>
  );
}
