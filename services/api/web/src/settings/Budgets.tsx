import { useQuery } from "@tanstack/react-query";
import { Pencil, Plus, Wallet } from "lucide-react";
import { useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { LIVE, refreshing } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, IconButton } from "../ui/controls";
import { Removal } from "../ui/Removal";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { useFormats } from "../ui/words";
import { BudgetDialog, type Scope } from "./BudgetDialog";
import { useWords } from "./words";

type Budget = Schemas["BudgetView"];

const remove = ({ period, workflow }: Budget) =>
  api
    .DELETE("/api/v1/budgets", { params: { query: { period, workflow: workflow ?? undefined } } })
    .then(refreshing("budgets"));

export function Budgets() {
  const words = useWords();
  const formats = useFormats();
  const manages = useSession().may("owner");
  const [editing, setEditing] = useState<Scope>();
  const budgets = useQuery({
    ...LIVE,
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
        <span className="row wrap">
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
          <>
            <IconButton
              label={words.edit(nameOf(budget))}
              icon={Pencil}
              onClick={() => setEditing(budget)}
            />
            <Removal
              name={nameOf(budget)}
              warning={words.budgetRemoval}
              onRemove={() => remove(budget)}
            />
          </>
        ),
    },
  ];
  return (
    <>
      <div className="row wrap">
        <p className="grow muted">{words.budgetsHint}</p>
        {manages && (
          <Button
            look="primary"
            icon={Plus}
            disabled={!budgets.data}
            onClick={() => setEditing({ period: "day", workflow: null })}
          >
            {words.newBudget}
          </Button>
        )}
      </div>
      {editing && (
        <BudgetDialog
          first={editing}
          budgets={budgets.data?.items ?? []}
          onClose={() => setEditing(undefined)}
        />
      )}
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
