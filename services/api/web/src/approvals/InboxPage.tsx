import { Inbox } from "lucide-react";
import { Link, useSearchParams } from "react-router";
import { WorkflowFilter } from "../runs/common";
import { Filter } from "../ui/Filter";
import { defineMessages, useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { EmptyState, LoadMore, QueryResult } from "../ui/states";
import { LinkedRequest } from "./LinkedRequest";
import { LiveApproval } from "./LiveApproval";
import { usePendingApprovals } from "./usePendingApprovals";
import { useStableList } from "./useStableList";

const useMessages = defineMessages(
  {
    title: "Approvals",
    status: "Status",
    pending: "Pending",
    all: "All",
    none: "Nothing waits for you",
    noneOf: (workflow: string) => `No request from ${workflow}`,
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
    noneOf: (workflow) => `Aucune demande de ${workflow}`,
    noneHint: "Quand un agent veut utiliser un outil soumis à approbation, sa demande arrive ici.",
    run: "Voir l’exécution",
    unsent: (to) => `L’avis à ${to} n’a pas été envoyé :`,
  },
);

export function Component() {
  const messages = useMessages();
  const [params] = useSearchParams();
  const status = params.get("status") === "all" ? undefined : "pending";
  const workflow = params.get("workflow") ?? undefined;
  const linked = params.get("request");
  if (linked) {
    return (
      <Page title={messages.title}>
        <LinkedRequest id={linked} org={params.get("org")} />
      </Page>
    );
  }
  const statuses: [string, string][] = [
    ["pending", messages.pending],
    ["all", messages.all],
  ];
  const filters = (
    <>
      <WorkflowFilter />
      <Filter name="status" label={messages.status} options={statuses} />
    </>
  );
  return (
    <Page title={messages.title} actions={filters}>
      <Cards key={`${status} ${workflow}`} status={status} workflow={workflow} />
    </Page>
  );
}

/**
 * Lists the requests' cards. All that comes and goes is below the cards, where it moves none of
 * them.
 */
function Cards({ status, workflow }: { status?: "pending"; workflow?: string }) {
  const messages = useMessages();
  const formats = useFormats();
  const requests = usePendingApprovals(status, workflow);
  const listed = requests.data ?? [];
  const kept = useStableList(listed, (request) => request.id);
  return (
    <>
      {kept.map((request) => (
        <LiveApproval
          key={request.id}
          id={request.id}
          seen={request}
          listed={listed.includes(request)}
        >
          <p className="row wrap muted">
            {request.workflow} · {formats.ago(request.created_at)} ·
            <Link to={`/runs/${request.run_id}`}>{messages.run}</Link>
          </p>
          {request.notices.map(({ to, connection, conversation, error }) =>
            error ? (
              <p key={`${connection} ${to} ${conversation}`} className="callout warn">
                {messages.unsent(to ?? connection)} {error}
              </p>
            ) : null,
          )}
        </LiveApproval>
      ))}
      <QueryResult query={requests}>
        {(items) =>
          items.length === 0 && (
            <EmptyState
              icon={Inbox}
              title={workflow ? messages.noneOf(workflow) : messages.none}
              hint={messages.noneHint}
            />
          )
        }
      </QueryResult>
      <LoadMore query={requests} />
    </>
  );
}
