import { useQuery } from "@tanstack/react-query";
import { Pencil, Plus, Wallet } from "lucide-react";
import { useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { invalidator, LIVE_QUERY } from "../api/queries";
import { useSession } from "../auth/session";
import { Button, IconButton } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { useFormats } from "../ui/messages";
import { EmptyState, QueryResult } from "../ui/states";
import { type Column, Table } from "../ui/Table";
import { BudgetDialog, type Scope } from "./BudgetDialog";
import { useMessages } from "./messages";

type Budget = Schemas["BudgetView"];

const remove = ({ period, workflow }: Budget) =>
  api
    .DELETE("/api/v1/budgets", { params: { query: { period, workflow: workflow ?? undefined } } })
    .then(invalidator("budgets"));

export function Budgets() {
  const messages = useMessages();
  const formats = useFormats();
  const manages = useSession().may("owner");
  const [editing, setEditing] = useState<Scope>();
  const budgets = useQuery({
    ...LIVE_QUERY,
    queryKey: ["budgets"],
    queryFn: () => read(api.GET("/api/v1/budgets")),
  });
  const nameOf = (budget: Budget) =>
    `${budget.workflow ?? messages.allWorkflows}, ${messages.periods[budget.period]}`;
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
    { title: messages.workflow, cell: (budget) => budget.workflow ?? messages.allWorkflows },
    { title: messages.period, cell: (budget) => messages.periods[budget.period] },
    used(messages.tokens, "tokens", formats.number),
    used(messages.dollars, "cost", formats.cost),
    {
      title: "",
      cell: (budget) =>
        manages && (
          <>
            <IconButton
              label={messages.edit(nameOf(budget))}
              icon={Pencil}
              onClick={() => setEditing(budget)}
            />
            <DeleteButton
              name={nameOf(budget)}
              warning={messages.budgetRemoval}
              onRemove={() => remove(budget)}
            />
          </>
        ),
    },
  ];
  return (
    <>
      <div className="row wrap">
        <p className="grow muted">{messages.budgetsHint}</p>
        {manages && (
          <Button
            look="primary"
            icon={Plus}
            disabled={!budgets.data}
            onClick={() => setEditing({ period: "day", workflow: null })}
          >
            {messages.newBudget}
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
      <QueryResult query={budgets}>
        {({ items }) =>
          items.length ? (
            <Table label={messages.tabs.budgets} rows={items} id={nameOf} columns={columns} />
          ) : (
            <EmptyState icon={Wallet} title={messages.noBudgets} />
          )
        }
      </QueryResult>
    </>
  );
}
