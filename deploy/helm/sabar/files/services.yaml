# What each service is, as opposed to what an operator chooses.
api: {args: [api], keys: true, paths: [/]}
trigger: {args: [trigger], keys: true, paths: [/hooks, /mcp, /v1]}
orchestrator: {args: [orchestrator], queues: [starts, results, records, children]}
model-gateway: {args: [model-gateway], keys: true, callsOut: true, queues: [models, hosted]}
tool-network: {args: [tool-executor, --pool, network], keys: true, callsOut: true, queues: [network]}
tool-sandbox: {args: [tool-executor, --pool, sandbox], sandbox: true, queues: [sandbox]}
guardrail: {args: [guardrail], queues: [guardrails]}
approval: {args: [approval], keys: true, callsOut: true, queues: [approvals], paths: [/decide]}
