/** The input of a `run_failed` trigger, made up, with the first workflow that it watches. */
export function sampleFailure(workflows: unknown) {
  const run = "run_0123456789abcdef0123456789abcdef";
  return {
    run,
    workflow: String([workflows].flat()[0] ?? "orders"),
    version: 3,
    code: "http_status",
    message: "HTTP 503",
    node: "send",
    tags: { customer: "1042" },
    link: `https://sabar.example.com/runs/${run}`,
    failed_at: "2026-03-14T09:30:00Z",
    retries: 0,
  };
}
