import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { LIVE_QUERY } from "../api/queries";
import { useMessages } from "./messages";
import { PauseDetails } from "./PauseDetails";

/** Says on a run's page which pause it waits out, if any. */
export function PausedRun({ run: { paused, workflow: name } }: { run: Schemas["Run"] }) {
  const messages = useMessages();
  const isOwn = paused === "workflow";
  const workflow = useQuery({
    ...LIVE_QUERY,
    queryKey: ["pause", name],
    queryFn: () => read(api.GET("/api/v1/workflows/{name}", { params: { path: { name } } })),
    enabled: isOwn,
  });
  if (!paused) return null;
  const pause = isOwn && workflow.data?.paused;
  return (
    <p className="callout warn" role="status">
      {messages.runWaits[paused]} {pause && <PauseDetails pause={pause} />}{" "}
      {isOwn && <Link to={`/workflows/${name}`}>{messages.openWorkflow}</Link>}
    </p>
  );
}
