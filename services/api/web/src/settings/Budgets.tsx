import { useQuery } from "@tanstack/react-query";
import { Wallet } from "lucide-react";
import { api, read, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Field } from "../ui/controls";
import { Removal } from "../ui/Removal";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { Adder, WorkflowSelect } from "./parts";
import { useWords } from "./words";

type Budget = Schemas["BudgetView"];

async function set({ period, workflow, tokens, cost }: Record<string, string>) {
  const body = {
    period: period as Budget["period"],
    workflow: workflow || null,
    tokens: tokens ? Number(tokens) : null,
    cost: cost ? Number(cost) : null,
  };
  await api.PUT("/api/v1/budgets", { body }).then(refreshing("budgets"));
  return undefined;
}

const remove = ({ period, workflow }: Budget) =>
  api
    .DELETE("/api/v1/budgets", { params: { query: { period, workflow: workflow ?? undefined } } })
    .then(refreshing("budgets"));

export function Budgets() {
  const words = useWords();
  const formats = useFormats();
  const manages = useSession().may("owner");
  const budgets = useQuery({
    queryKey: ["budgets"],
    queryFn: () => read(api.GET("/api/v1/budgets")),
  });
  const nameOf = (budget: Budget) =>
    `${budget.workflow ?? words.allWorkflows}, ${words.periods[budget.period]}`;
  const used = (title: string, unit: "tokens" | "cost", format: (value: number) => string) => ({
    title,
    cell({ [unit]: limit, spent }: Budget) {
      if (limit == null) return null;
      if (!spent) return format(limit);
      return (
        <span className="row">
          <meter
            aria-label={title}
            value={spent[unit]}
            max={limit}
            high={limit * 0.8}
            optimum={0}
          />
          {format(spent[unit])} / {format(limit)}
        </span>
      );
    },
  });
  const columns: Column<Budget>[] = [
    { title: words.workflow, cell: (budget) => budget.workflow ?? words.allWorkflows },
    { title: words.period, cell: (budget) => words.periods[budget.period] },
    used(words.tokens, "tokens", formats.number),
    used(words.dollars, "cost", formats.cost),
    {
      title: "",
      cell: (budget) =>
        manages && (
          <Removal
            name={nameOf(budget)}
            warning={words.budgetRemoval}
            onRemove={() => remove(budget)}
          />
        ),
    },
  ];
  return (
    <>
      <div className="row">
        <p className="grow muted">{words.budgetsHint}</p>
        {manages && (
          <Adder title={words.newBudget} onAdd={set}>
            <Field label={words.workflow}>
              <WorkflowSelect />
            </Field>
            <Field label={words.period}>
              <select name="period">
                {Object.entries(words.periods).map(([period, text]) => (
                  <option key={period} value={period}>
                    {text}
                  </option>
                ))}
              </select>
            </Field>
            <Field label={words.tokens}>
              <input name="tokens" type="number" min={0} />
            </Field>
            <Field label={words.dollars}>
              <input name="cost" type="number" min={0} step="any" />
            </Field>
          </Adder>
        )}
      </div>
      <Loaded query={budgets}>
        {({ items }) =>
          items.length ? (
            <Table label={words.tabs.budgets} rows={items} id={nameOf} columns={columns} />
          ) : (
            <Empty icon={Wallet} title={words.noBudgets} />
          )
        }
      </Loaded>
    </>
  );
}
