import { useMutation } from "@tanstack/react-query";
import { RotateCw } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { LazyForkDialog } from "../forks/ForkButton";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { GuardedButton } from "../ui/GuardedButton";
import { ErrorMessage } from "../ui/states";
import { useMessages as useBulkMessages } from "./bulk/messages";
import { useMessages } from "./messages";

type Run = Schemas["Run"];
type Step = Schemas["StepView"];
type Warnings = Awaited<ReturnType<typeof fetchWarnings>>;

/**
 * Fetches a retry's warnings at the click, as the run or its workflow may have changed since the
 * page loaded.
 */
async function fetchWarnings({ id, workflow: name }: Run) {
  const [run, workflow] = await Promise.all([
    read(api.GET("/api/v1/runs/{run_id}", { params: { path: { run_id: id } } })),
    read(api.GET("/api/v1/workflows/{name}", { params: { path: { name } } })),
  ]);
  const unknown = run.writes.filter((each) => each.outcome === "unknown").map((each) => each.name);
  return {
    inDoubt: unknown.length > 0 || run.error?.code === "outcome_unknown",
    writes: unknown.join(", ") || (run.error?.node ?? ""),
    newer:
      workflow.version !== run.version && !(run.parent || run.forked_from || run.evaluation)
        ? workflow.version
        : null,
    outdated: run.version
      ? workflow.version !== run.version || workflow.changed
      : Date.parse(workflow.saved_at) > Date.parse(run.created_at),
  };
}

/**
 * Retries a run. Asks first if a write could happen twice, or if the retry would leave out a fix.
 */
export function RetryButton({ run, failed }: { run: Run; failed?: Step }) {
  const messages = useMessages();
  const bulk = useBulkMessages();
  const navigate = useNavigate();
  const [warnings, setWarnings] = useState<Warnings>();
  const [forkFrom, setForkFrom] = useState<Step>();
  const retry = () =>
    api
      .POST("/api/v1/runs/{run_id}/retry", { params: { path: { run_id: run.id } } })
      .finally(invalidator("run", run.id));
  const press = useMutation({
    async mutationFn() {
      const found = await fetchWarnings(run);
      if (found.inDoubt || found.outdated) setWarnings(found);
      else await retry();
    },
  });
  const replace = useMutation({
    meta: { showsFailure: true },
    mutationFn: () =>
      read(
        api.POST("/api/v1/runs/{run_id}/retry", {
          params: { path: { run_id: run.id } },
          body: { latest: true },
        }),
      ),
    onSuccess(replacement) {
      setWarnings(undefined);
      navigate(`/runs/${replacement.id}`);
      invalidator("run", run.id)();
    },
  });
  function close() {
    setWarnings(undefined);
    replace.reset();
  }
  function fork() {
    close();
    setForkFrom(failed);
  }
  if (run.replaced_by) return null;
  return (
    <>
      <GuardedButton
        look="primary"
        icon={RotateCw}
        busy={press.isPending}
        onClick={() => press.mutate()}
      >
        {messages.retry}
      </GuardedButton>
      {warnings && (
        <FormDialog
          title={messages.retry}
          action={warnings.inDoubt ? messages.sendAgain : messages.retryUnchanged}
          danger={warnings.inDoubt}
          onSubmit={retry}
          onClose={close}
        >
          {warnings.inDoubt && <p className="callout warn">{messages.inDoubt(warnings.writes)}</p>}
          {warnings.outdated && <p className="callout warn">{messages.outdated(run.version)}</p>}
          {warnings.outdated && warnings.newer && (
            <>
              <p>{bulk.canGoOn(warnings.newer)}</p>
              <Button busy={replace.isPending} onClick={() => replace.mutate()}>
                {bulk.onVersion(warnings.newer)}
              </Button>
              {replace.error && <ErrorMessage error={replace.error} />}
            </>
          )}
          {warnings.outdated && failed && <Button onClick={fork}>{messages.forkOnDraft}</Button>}
        </FormDialog>
      )}
      <LazyForkDialog run={run.id} step={forkFrom} onDraft onClose={() => setForkFrom(undefined)} />
    </>
  );
}
