import { useMutation } from "@tanstack/react-query";
import { RotateCw } from "lucide-react";
import { useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { refreshing } from "../api/queries";
import { Fork } from "../forks/ForkButton";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { SteadyButton } from "../ui/SteadyButton";
import { useWords } from "./words";

type Run = Schemas["Run"];
type Step = Schemas["StepView"];
type Warnings = Awaited<ReturnType<typeof warningsFor>>;

/** Read as the button is pressed: the run or its workflow may have changed since the page was. */
async function warningsFor({ id, workflow: name }: Run) {
  const [run, workflow] = await Promise.all([
    read(api.GET("/api/v1/runs/{run_id}", { params: { path: { run_id: id } } })),
    read(api.GET("/api/v1/workflows/{name}", { params: { path: { name } } })),
  ]);
  const unknown = run.writes.filter((each) => each.outcome === "unknown").map((each) => each.name);
  return {
    inDoubt: unknown.length > 0 || run.error?.code === "outcome_unknown",
    writes: unknown.join(", ") || (run.error?.node ?? ""),
    outdated: run.version
      ? workflow.version !== run.version || workflow.changed
      : Date.parse(workflow.saved_at) > Date.parse(run.created_at),
  };
}

/** Asks first if a write could happen twice, or if the retry would leave out a fix. */
export function Retry({ run, failed }: { run: Run; failed?: Step }) {
  const words = useWords();
  const [warnings, setWarnings] = useState<Warnings>();
  const [forkFrom, setForkFrom] = useState<Step>();
  const retry = () =>
    api
      .POST("/api/v1/runs/{run_id}/retry", { params: { path: { run_id: run.id } } })
      .finally(refreshing("run", run.id));
  const press = useMutation({
    async mutationFn() {
      const found = await warningsFor(run);
      if (found.inDoubt || found.outdated) setWarnings(found);
      else await retry();
    },
  });
  const close = () => setWarnings(undefined);
  function fork() {
    close();
    setForkFrom(failed);
  }
  return (
    <>
      <SteadyButton
        look="primary"
        icon={RotateCw}
        busy={press.isPending}
        onClick={() => press.mutate()}
      >
        {words.retry}
      </SteadyButton>
      {warnings && (
        <FormDialog
          title={words.retry}
          action={warnings.inDoubt ? words.sendAgain : words.retryUnchanged}
          danger={warnings.inDoubt}
          onSubmit={retry}
          onClose={close}
        >
          {warnings.inDoubt && <p className="callout warn">{words.inDoubt(warnings.writes)}</p>}
          {warnings.outdated && <p className="callout warn">{words.outdated(run.version)}</p>}
          {warnings.outdated && failed && <Button onClick={fork}>{words.forkOnDraft}</Button>}
        </FormDialog>
      )}
      <Fork run={run.id} step={forkFrom} onDraft onClose={() => setForkFrom(undefined)} />
    </>
  );
}
