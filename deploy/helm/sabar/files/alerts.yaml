groups:
  - name: sabar
    rules:
      - alert: SabarOrchestratorAbsent
        expr: absent(sabar_queue_messages)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No orchestrator reports, so no run advances. Accepted runs wait.
      - alert: SabarQueueStalled
        expr: max by (queue) (sabar_queue_oldest_seconds) > 900
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A message has been in {{ $labels.queue }} for 15 minutes. Check or scale its service.
      - alert: SabarQueueOutOfOrder
        expr: max by (reason) (sabar_queue_trouble) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: NATS is connected, but a queue does not work ({{ $labels.reason }}). Check its disk. /readyz says more.
      - alert: SabarQueueReplaced
        expr: sum by (reason) (increase(sabar_queues_replaced_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Sabar recreated a queue ({{ $labels.reason }}). The orchestrator's log names it.
      - alert: SabarBacklogNearLimit
        expr: max by (org, workflow) (sabar_backlog_runs) > 200000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.org }}/{{ $labels.workflow }} nears the backlog at which webhooks get 429."
      - alert: SabarRunsFailing
        expr: >-
          sum by (org, workflow) (rate(sabar_runs_ended_total{status="failed"}[10m]))
          / sum by (org, workflow) (rate(sabar_runs_ended_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the runs of {{ $labels.org }}/{{ $labels.workflow }} fail. sabar_call_failures_total has the codes."
      - alert: SabarDeadLetters
        expr: sum by (queue) (increase(sabar_messages_total{outcome="dead_letter"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Sabar gave up on a message in {{ $labels.queue }}. That service's log has the cause.
      - alert: SabarWriteOutcomeUnknown
        expr: max by (org) (sabar_approval_oldest_seconds{kind="outcome"}) > 900
        labels: {severity: warning}
        annotations:
          summary: A write in {{ $labels.org }} was cut off, and waits for `sabar approvals settle`.
      - alert: SabarApprovalOverdue
        expr: max by (org) (sabar_approval_oldest_seconds{kind!="question"}) > 86400
        labels: {severity: info}
        annotations:
          summary: A request in {{ $labels.org }} has waited for a day.
      - alert: SabarChannelTaskStuck
        expr: max by (org, kind) (sabar_channel_task_oldest_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} in {{ $labels.org }} has waited for 15 minutes. The approval service's log has the cause.
      - alert: SabarChannelTaskDropped
        expr: sum by (kind, code) (increase(sabar_channel_tasks_dropped_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: Sabar gave up on a {{ $labels.kind }} with {{ $labels.code }}, so someone in a channel was not told.
