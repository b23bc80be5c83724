import type { Schemas } from "../api/client";

type Step = Schemas["StepView"];

/** The step that failed the run. One whose error was handled took a port, or has another error. */
export function failedStep({ error }: Schemas["Run"], steps: Step[]): Step | undefined {
  if (!error) return undefined;
  const unhandled = steps.filter(
    (step) =>
      !step.ports.length && step.error?.code === error.code && step.error.message === error.message,
  );
  const end = (step: Step) => Date.parse(step.ended_at ?? step.started_at);
  // A run that is failed from outside, as by its time limit, cuts its steps off.
  return (
    unhandled.toSorted((a, b) => end(a) - end(b)).at(-1) ??
    steps.findLast((step) => step.status === "cancelled")
  );
}
