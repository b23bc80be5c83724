import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, read } from "../api/client";
import { defineMessages, useFormats } from "./messages";
import { ErrorMessage, Loading } from "./states";

export type Subject = { kind: "workflows" | "connections" | "tables"; name: string };

const useMessages = defineMessages(
  {
    workflows: "These published workflows call it, and those calls will fail:",
    connections: "These published workflows use it, and will fail:",
    tables: "These published workflows name it, and their steps or evaluations will fail:",
    runs: (count: string) => `Unfinished runs that will be stopped: ${count}`,
    evaluations: (count: string) => `Evaluations that will be cancelled: ${count}`,
    keys: (count: string) =>
      `API keys that will also reach the next workflow of this name: ${count}`,
    notices: "The organisation’s notices of approval requests go through it, and will fail.",
    alerts: (names: string) => `Alert rules that depend on it: ${names}`,
  },
  {
    workflows: "Ces workflows publiés l’appellent, et ces appels échoueront :",
    connections: "Ces workflows publiés l’utilisent, et échoueront :",
    tables: "Ces workflows publiés l’utilisent, et leurs étapes ou évaluations échoueront :",
    runs: (count) => `Exécutions non terminées qui seront arrêtées : ${count}`,
    evaluations: (count) => `Évaluations qui seront annulées : ${count}`,
    keys: (count) =>
      `Clés d’API qui donneront aussi accès au prochain workflow de ce nom : ${count}`,
    notices: "Les avis de demande d’approbation de l’organisation passent par elle, et échoueront.",
    alerts: (names) => `Règles d’alerte qui en dépendent : ${names}`,
  },
);

/**
 * Fetches what deleting the subject would affect. It is never cached, as others may have published.
 */
export function useDependents(subject: Subject | undefined) {
  return useQuery({
    queryKey: ["dependents", subject],
    queryFn: () => {
      const { kind, name } = subject as Subject;
      return read(api.GET(`/api/v1/${kind}/{name}/dependents`, { params: { path: { name } } }));
    },
    enabled: subject !== undefined,
    gcTime: 0,
  });
}

type Props = { kind: Subject["kind"]; query: ReturnType<typeof useDependents> };

export function Dependents({ kind, query }: Props) {
  const messages = useMessages();
  const formats = useFormats();
  if (query.error) return <ErrorMessage error={query.error} onRetry={() => query.refetch()} />;
  if (!query.data) return <Loading />;
  const { workflows, unfinished_runs, running_evaluations, keys, notices, warnings } = query.data;
  const { alerts } = query.data;
  if (!warnings.length) return null;
  return (
    <div className="callout warn stack" role="alert">
      {workflows.length > 0 && (
        <div>
          <p>{messages[kind]}</p>
          <div className="row wrap">
            {workflows.map((name) => (
              <Link key={name} to={`/workflows/${name}`}>
                {name}
              </Link>
            ))}
          </div>
        </div>
      )}
      {unfinished_runs > 0 && <p>{messages.runs(formats.number(unfinished_runs))}</p>}
      {running_evaluations > 0 && (
        <p>{messages.evaluations(formats.number(running_evaluations))}</p>
      )}
      {keys > 0 && <p>{messages.keys(formats.number(keys))}</p>}
      {alerts.length > 0 && <p>{messages.alerts(alerts.join(", "))}</p>}
      {notices && <p>{messages.notices}</p>}
    </div>
  );
}
