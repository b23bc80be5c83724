import { GitFork } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import type { Schemas } from "../api/client";
import { useSession } from "../auth/session";
import { Button } from "../ui/controls";
import type { ForkProps } from "./ForkDialog";
import { useMessages } from "./messages";

// It brings the code editor, which the page of a run does not otherwise need.
const ForkDialog = lazy(() => import("./ForkDialog"));

export function ForkButton({ run, step }: { run: string; step: Schemas["StepView"] }) {
  const messages = useMessages();
  const { may } = useSession();
  // The page may move on to another step while the dialog is open.
  const [from, setFrom] = useState<Schemas["StepView"]>();
  return (
    <>
      {may("editor") && step.status !== "skipped" && (
        <Button icon={GitFork} onClick={() => setFrom(step)}>
          {messages.fork}
        </Button>
      )}
      <LazyForkDialog run={run} step={from} onClose={() => setFrom(undefined)} />
    </>
  );
}

/** Loads the fork dialog, and shows it while there is a step. */
export function LazyForkDialog({
  step,
  ...rest
}: Omit<ForkProps, "step"> & Partial<Pick<ForkProps, "step">>) {
  return <Suspense>{step && <ForkDialog step={step} {...rest} />}</Suspense>;
}
