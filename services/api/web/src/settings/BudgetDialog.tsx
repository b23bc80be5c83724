import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { AMOUNT_INPUT, formatAmount, parseAmount } from "../ui/amounts";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useFormats } from "../ui/messages";
import { useMessages } from "./messages";
import { WorkflowSelect } from "./selects";

type Budget = Schemas["BudgetView"];
export type Scope = Pick<Budget, "period" | "workflow">;
type Props = { first: Scope; budgets: Budget[]; onClose: () => void };

const UNITS = ["tokens", "cost"] as const;
type Unit = (typeof UNITS)[number];

/** Edits a budget. It sends only the limits that were typed in, so the other one stays. */
export function BudgetDialog({ first, budgets, onClose }: Props) {
  const messages = useMessages();
  const formats = useFormats();
  const [period, setPeriod] = useState(first.period);
  const [workflow, setWorkflow] = useState(first.workflow ?? null);
  const [typed, setTyped] = useState<Partial<Record<Unit, string>>>({});
  const stored = budgets.find(
    (each) => each.period === period && (each.workflow ?? null) === workflow,
  );
  const textOf = (unit: Unit) => typed[unit] ?? formatAmount(stored?.[unit]);
  // An emptied field lifts the limit that it showed, and never that of the budget chosen next.
  const forgetEmptied = () =>
    setTyped(Object.fromEntries(Object.entries(typed).filter(([, text]) => text)));

  async function save() {
    if (!UNITS.some(textOf)) throw new Error(messages.needsLimit);
    const limits = Object.entries(typed)
      .filter(([unit, text]) => text || stored?.[unit as Unit] != null)
      .map(([unit, text]) => [unit, text ? parseAmount(text) : null]);
    if (!limits.length) return;
    const body = { period, workflow, ...Object.fromEntries(limits) };
    await api.PATCH("/api/v1/budgets", { body }).then(invalidator("budgets"));
  }
  function replaced(unit: Unit) {
    const limit = stored?.[unit];
    if (limit == null || textOf(unit) === formatAmount(limit)) return undefined;
    return messages.limitNow(unit === "cost" ? formats.cost(limit) : formats.number(limit));
  }

  return (
    <FormDialog
      title={messages.newBudget}
      action={messages.newBudget}
      onSubmit={save}
      onClose={onClose}
    >
      <Field label={messages.workflow}>
        <WorkflowSelect
          value={workflow ?? ""}
          onChange={(event) => {
            setWorkflow(event.target.value || null);
            forgetEmptied();
          }}
        />
      </Field>
      <Field label={messages.period}>
        <select
          value={period}
          onChange={(event) => {
            setPeriod(event.target.value as Scope["period"]);
            forgetEmptied();
          }}
        >
          {Object.entries(messages.periods).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      </Field>
      {UNITS.map((unit) => (
        <Field
          key={unit}
          label={unit === "cost" ? messages.dollars : messages.tokens}
          hint={replaced(unit)}
        >
          <input
            {...AMOUNT_INPUT}
            placeholder={messages.noLimit}
            value={textOf(unit)}
            onChange={(event) => setTyped({ ...typed, [unit]: event.target.value })}
          />
        </Field>
      ))}
      {textOf("cost") && <p className="callout warn">{messages.needsPrices}</p>}
    </FormDialog>
  );
}
