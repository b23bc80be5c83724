{{- if .Values.keda.enabled }}
{{- $endpoint := .Values.nats.monitoringEndpoint | default (printf "nats.%s.svc:8222" .Release.Namespace) }}
{{- range $service := include "sabar.services" . | fromYaml }}
{{- if .replicas }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "sabar.metadata" (dict "root" $ "service" $service) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ .fullname }}}
  # Never none: a replica makes the consumer that KEDA reads, and answers requests that no queue holds.
  minReplicaCount: {{ .replicas }}
  maxReplicaCount: {{ max .replicas .maxReplicas }}
  triggers:
    {{- range .queues }}
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ quote $endpoint }}
        account: {{ quote $.Values.nats.account }}
        stream: SABAR_{{ upper . }}
        consumer: workers
        lagThreshold: {{ $service.messagesPerReplica | int | quote }}
    {{- if $.Values.keda.prometheusUrl }}
    # A long backlog moves from NATS to MongoDB, and only Sabar's own gauge counts both.
    - type: prometheus
      metadata:
        serverAddress: {{ quote $.Values.keda.prometheusUrl }}
        query: max(sabar_queue_messages{namespace="{{ $.Release.Namespace }}",queue="{{ . }}"})
        threshold: {{ $service.messagesPerReplica | int | quote }}
    {{- end }}
    {{- else }}
    - type: cpu
      metricType: AverageValue
      metadata: {value: {{ quote $.Values.keda.cpuPerReplica }}}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
