import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { AMOUNT_INPUT, amountText, readAmount } from "../ui/amounts";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useFormats } from "../ui/words";
import { WorkflowSelect } from "./parts";
import { useWords } from "./words";

type Budget = Schemas["BudgetView"];
export type Scope = Pick<Budget, "period" | "workflow">;
type Props = { first: Scope; budgets: Budget[]; onClose: () => void };

const UNITS = ["tokens", "cost"] as const;
type Unit = (typeof UNITS)[number];

/** Shows the stored limits, and sends only those that were typed in, so the other one stays. */
export function BudgetDialog({ first, budgets, onClose }: Props) {
  const words = useWords();
  const formats = useFormats();
  const [period, setPeriod] = useState(first.period);
  const [workflow, setWorkflow] = useState(first.workflow ?? null);
  const [typed, setTyped] = useState<Partial<Record<Unit, string>>>({});
  const stored = budgets.find(
    (each) => each.period === period && (each.workflow ?? null) === workflow,
  );
  const textOf = (unit: Unit) => typed[unit] ?? amountText(stored?.[unit]);
  // An emptied field lifts the limit that it showed, and never that of the budget chosen next.
  const forgetEmptied = () =>
    setTyped(Object.fromEntries(Object.entries(typed).filter(([, text]) => text)));

  async function save() {
    if (!UNITS.some(textOf)) throw new Error(words.needsLimit);
    const limits = Object.entries(typed)
      .filter(([unit, text]) => text || stored?.[unit as Unit] != null)
      .map(([unit, text]) => [unit, text ? readAmount(text) : null]);
    if (!limits.length) return;
    const body = { period, workflow, ...Object.fromEntries(limits) };
    await api.PATCH("/api/v1/budgets", { body }).then(refreshing("budgets"));
  }
  function replaced(unit: Unit) {
    const limit = stored?.[unit];
    if (limit == null || textOf(unit) === amountText(limit)) return undefined;
    return words.limitNow(unit === "cost" ? formats.cost(limit) : formats.number(limit));
  }

  return (
    <FormDialog title={words.newBudget} action={words.newBudget} onSubmit={save} onClose={onClose}>
      <Field label={words.workflow}>
        <WorkflowSelect
          value={workflow ?? ""}
          onChange={(event) => {
            setWorkflow(event.target.value || null);
            forgetEmptied();
          }}
        />
      </Field>
      <Field label={words.period}>
        <select
          value={period}
          onChange={(event) => {
            setPeriod(event.target.value as Scope["period"]);
            forgetEmptied();
          }}
        >
          {Object.entries(words.periods).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      </Field>
      {UNITS.map((unit) => (
        <Field
          key={unit}
          label={unit === "cost" ? words.dollars : words.tokens}
          hint={replaced(unit)}
        >
          <input
            {...AMOUNT_INPUT}
            placeholder={words.noLimit}
            value={textOf(unit)}
            onChange={(event) => setTyped({ ...typed, [unit]: event.target.value })}
          />
        </Field>
      ))}
      {textOf("cost") && <p className="callout warn">{words.needsPrices}</p>}
    </FormDialog>
  );
}
