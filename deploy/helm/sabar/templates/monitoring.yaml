{{- define "sabar.watched" -}}
{{ include "sabar.metadata" (dict "root" .) }}
  {{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}
{{- if .Values.monitoring.prometheus }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "sabar.watched" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sabar.selector" (dict "root" .) | nindent 6 }}
  podMetricsEndpoints:
    - {port: http, path: /metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "sabar.watched" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sabar.watched" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  sabar.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
