import { Inbox } from "lucide-react";
import { Link, useSearchParams } from "react-router";
import { api } from "../api/client";
import { useList } from "../api/queries";
import { WorkflowFilter } from "../runs/parts";
import { Filter } from "../ui/Filter";
import { Page } from "../ui/Page";
import { Empty, Loaded, More } from "../ui/states";
import { defineWords, useFormats } from "../ui/words";
import { Decidable } from "./Request";

const useWords = defineWords(
  {
    title: "Approvals",
    status: "Status",
    pending: "Pending",
    all: "All",
    none: "Nothing waits for you",
    noneHint: "When an agent wants to use a tool that needs approval, its request shows here.",
    run: "See the run",
    unsent: (to: string) => `The notice to ${to} was not sent:`,
  },
  {
    title: "Approbations",
    status: "État",
    pending: "En attente",
    all: "Toutes",
    none: "Rien ne vous attend",
    noneHint: "Quand un agent veut utiliser un outil soumis à approbation, sa demande arrive ici.",
    run: "Voir l’exécution",
    unsent: (to) => `L’avis à ${to} n’a pas été envoyé :`,
  },
);

export function Component() {
  const words = useWords();
  const formats = useFormats();
  const [params] = useSearchParams();
  const query = {
    status: params.get("status") === "all" ? undefined : ("pending" as const),
    workflow: params.get("workflow") ?? undefined,
    limit: 20,
  };
  // Not polled: a card that moved under the pointer could get a decision meant for another.
  const requests = useList(
    ["approvals", "list", query],
    (cursor) => api.GET("/api/v1/approvals", { params: { query: { ...query, cursor } } }),
    false,
  );
  const statuses: [string, string][] = [
    ["pending", words.pending],
    ["all", words.all],
  ];
  const filters = (
    <>
      <WorkflowFilter />
      <Filter name="status" label={words.status} options={statuses} />
    </>
  );
  return (
    <Page title={words.title} actions={filters}>
      <Loaded query={requests}>
        {(items) =>
          items.length ? (
            items.map((request) => (
              <Decidable key={request.id} request={request}>
                <p className="row wrap muted">
                  {request.workflow} · {formats.ago(request.created_at)} ·
                  <Link to={`/runs/${request.run_id}`}>{words.run}</Link>
                </p>
                {request.notices.map(({ to, connection, error }) =>
                  error ? (
                    <p key={`${connection} ${to}`} className="callout warn">
                      {words.unsent(to ?? connection)} {error}
                    </p>
                  ) : null,
                )}
              </Decidable>
            ))
          ) : (
            <Empty icon={Inbox} title={words.none} hint={words.noneHint} />
          )
        }
      </Loaded>
      <More query={requests} />
    </Page>
  );
}
