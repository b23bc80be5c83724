import { Play } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { useMessages } from "../pauses/messages";
import { PauseDetails } from "../pauses/PauseDetails";
import { PauseDialog } from "../pauses/PauseDialog";
import { Button } from "../ui/controls";
import { useAutosave } from "./autosave";
import { useDraft } from "./draft";

/** Tells the author that the workflow is paused, and lets them resume it. */
export function PauseBanner() {
  const messages = useMessages();
  const { name, paused } = useAutosave((each) => each.stored);
  const isDeleted = useAutosave((each) => each.theirs === null);
  const readOnly = useDraft((each) => each.readOnly);
  const [asks, setAsks] = useState(false);
  return (
    <>
      {paused && !isDeleted && (
        <div className="callout warn row" role="status">
          <span className="grow">
            <PauseDetails pause={paused} /> {messages.draftsRun}{" "}
            <Link to={`/runs?workflow=${name}`}>{messages.showRuns}</Link>
          </span>
          {!readOnly && (
            <Button icon={Play} onClick={() => setAsks(true)}>
              {messages.resume}
            </Button>
          )}
        </div>
      )}
      {asks && <EditorPauseDialog onClose={() => setAsks(false)} />}
    </>
  );
}

export function EditorPauseDialog({ onClose }: { onClose: () => void }) {
  const stored = useAutosave((each) => each.stored);
  return <PauseDialog workflow={stored} onChanged={showPause} onClose={onClose} />;
}

function showPause({ name, paused }: Schemas["WorkflowSummary"]) {
  useAutosave.setState(({ stored }) => ({
    stored: stored.name === name ? { ...stored, paused } : stored,
  }));
}
