import { Inbox } from "lucide-react";
import { Link, useSearchParams } from "react-router";
import { WorkflowFilter } from "../runs/parts";
import { Filter } from "../ui/Filter";
import { Page } from "../ui/Page";
import { Empty, Loaded, More } from "../ui/states";
import { defineWords, useFormats } from "../ui/words";
import { Request } from "./Request";
import { useKept } from "./useKept";
import { useRequests } from "./useRequests";

const useWords = defineWords(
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
  const words = useWords();
  const [params] = useSearchParams();
  const status = params.get("status") === "all" ? undefined : "pending";
  const workflow = params.get("workflow") ?? undefined;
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
      <Cards key={`${status} ${workflow}`} status={status} workflow={workflow} />
    </Page>
  );
}

/** All that comes and goes is below the cards, where it moves none of them. */
function Cards({ status, workflow }: { status?: "pending"; workflow?: string }) {
  const words = useWords();
  const formats = useFormats();
  const requests = useRequests(status, workflow);
  const listed = requests.data ?? [];
  const kept = useKept(listed, (request) => request.id);
  return (
    <>
      {kept.map((request) => (
        <Request key={request.id} id={request.id} seen={request} listed={listed.includes(request)}>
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
        </Request>
      ))}
      <Loaded query={requests}>
        {(items) =>
          items.length === 0 && (
            <Empty
              icon={Inbox}
              title={workflow ? words.noneOf(workflow) : words.none}
              hint={words.noneHint}
            />
          )
        }
      </Loaded>
      <More query={requests} />
    </>
  );
}
