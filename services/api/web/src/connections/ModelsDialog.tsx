import { Pencil } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { refreshing, useList } from "../api/queries";
import { useSession } from "../auth/session";
import { AMOUNT_INPUT, amountText, readAmount } from "../ui/amounts";
import { Field, IconButton } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/dialogs";
import { Badge, Loaded, More } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useCommonWords, useFormats } from "../ui/words";
import { useWords } from "./words";

type Model = Schemas["ListedModel"];

const TONES = { confirmed: "good", unsupported: "bad", unverified: undefined } as const;

export function ModelsDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const words = useWords();
  const common = useCommonWords();
  const { cost } = useFormats();
  const { may } = useSession();
  const [pricing, setPricing] = useState<Model>();
  const models = useList(
    ["connections", name, "model-pages"],
    (cursor) =>
      api.GET("/api/v1/connections/{name}/models", {
        params: { path: { name }, query: { cursor } },
      }),
    // Each reading asks the provider.
    false,
  );
  const columns: Column<Model>[] = [
    { title: words.model, cell: (model) => model.id },
    ...(["tools", "json_schema", "images"] as const).map((each) => ({
      title: words.capabilities[each],
      cell: ({ capabilities }: Model) => (
        <Badge tone={TONES[capabilities[each]]}>{words.states[capabilities[each]]}</Badge>
      ),
    })),
    {
      title: words.price,
      number: true,
      cell: ({ price }) =>
        price ? `${cost(price.input)} / ${cost(price.output)}` : common.unknown,
    },
    {
      title: "",
      cell: (model) =>
        may("editor") && (
          <IconButton
            label={words.setPrice(model.id)}
            icon={Pencil}
            onClick={() => setPricing(model)}
          />
        ),
    },
  ];
  const setPrice = (model: Model, given: Record<string, string>) =>
    api
      .PUT("/api/v1/connections/{name}/prices/{model}", {
        params: { path: { name, model: model.id } },
        body: {
          input: readAmount(given.input ?? ""),
          output: readAmount(given.output ?? ""),
          cached_input: given.cached_input ? readAmount(given.cached_input) : null,
        },
      })
      .then(refreshing("connections", name));

  return (
    <Dialog title={`${words.models} · ${name}`} onClose={onClose} wide>
      <Loaded query={models}>
        {(rows) => (
          <Table label={words.models} rows={rows} id={(model) => model.id} columns={columns} />
        )}
      </Loaded>
      <More query={models} />
      {pricing && (
        <FormDialog
          title={words.setPrice(pricing.id)}
          action={common.save}
          onSubmit={(given) => setPrice(pricing, given)}
          onClose={() => setPricing(undefined)}
        >
          {(["input", "output", "cached_input"] as const).map((each) => (
            <Field
              key={each}
              label={words[each]}
              hint={each === "cached_input" ? words.cachedHint : words.price}
            >
              <input
                name={each}
                {...AMOUNT_INPUT}
                required={each !== "cached_input"}
                defaultValue={amountText(pricing.price?.[each])}
              />
            </Field>
          ))}
        </FormDialog>
      )}
    </Dialog>
  );
}
