{{/* By name: each service's facts, its values over the defaults, and its objects' name. */}}
{{- define "sabar.services" -}}
{{- $all := .Files.Get "files/services.yaml" | fromYaml -}}
{{- range $name, $facts := $all -}}
{{- $chosen := mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services $name | default dict) -}}
{{- $names := dict "name" $name "fullname" (printf "%s-%s" ($.Release.Name | trunc 40 | trimSuffix "-") $name) -}}
{{- $_ := mergeOverwrite $facts $chosen $names -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{- define "sabar.selector" -}}
app.kubernetes.io/name: sabar
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .service }}
app.kubernetes.io/component: {{ .name }}
{{- end }}
{{- end -}}

{{- define "sabar.metadata" -}}
name: {{ if .service }}{{ .service.fullname }}{{ else }}{{ .root.Release.Name }}{{ end }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- include "sabar.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end -}}

{{- define "sabar.publicUrl" -}}
{{- if .Values.publicUrl -}}
{{ .Values.publicUrl }}
{{- else if .Values.ingress.enabled -}}
http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}
{{- end -}}
{{- end -}}

{{- define "sabar.env" -}}
{{- $values := .root.Values -}}
{{- $url := include "sabar.publicUrl" .root -}}
{{- $plain := dict
  "SABAR_NATS_URL" $values.nats.url
  "SABAR_NATS_USER" .service.name
  "SABAR_NATS_REPLICAS" $values.nats.replicas
  "SABAR_MONGO_DATABASE" $values.mongodb.database
  "SABAR_PUBLIC_URL" $url
  "SABAR_TRIGGER_URL" $url
  "SABAR_TRACE_URL" $values.tracing.traceUrl
  "SABAR_DRAIN_SECONDS" $values.drainSeconds
  "OTEL_EXPORTER_OTLP_ENDPOINT" $values.tracing.endpoint
  "OTEL_TRACES_SAMPLER" "parentbased_traceidratio"
  "OTEL_TRACES_SAMPLER_ARG" $values.tracing.sampleRatio
  "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" $values.tracing.content -}}
{{- range $server, $tls := dict "NATS" $values.nats.tls "MONGO" $values.mongodb.tls -}}
{{- range $use, $key := dict "CA" $tls.caKey "CERTIFICATE" $tls.certificateKey -}}
{{- if and $tls.existingSecret $key -}}
{{- $_ := set $plain (printf "SABAR_%s_%s_FILE" $server $use) (printf "/etc/sabar/%s/%s" (lower $server) $key) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $secret := dict
  "SABAR_MONGO_URL" "SABAR_MONGO_URL"
  "SABAR_NATS_PASSWORD" (printf "NATS_PASSWORD_%s" (.service.name | upper | replace "-" "_")) -}}
{{- if .service.keys }}{{ $_ := set $secret "SABAR_ENCRYPTION_KEYS" "SABAR_ENCRYPTION_KEYS" }}{{ end -}}
{{- if and .service.callsOut $values.proxy.enabled -}}
{{- $_ := set $secret "SABAR_PROXY_URL" "SABAR_PROXY_URL" -}}
{{- $_ := set $plain "SABAR_NO_PROXY" (join "," $values.proxy.noProxy) -}}
{{- $_ := set $plain "SABAR_PROXY_RESOLVES" $values.proxy.resolves -}}
{{- end -}}
{{- if $values.secretFiles.volume -}}
{{- $_ := set $plain "SABAR_SECRETS_DIR" "/etc/sabar/secrets" -}}
{{- end -}}
{{- if $values.privateCa.existingConfigMap -}}
{{- $_ := set $plain "SABAR_CA_FILE" (printf "/etc/sabar/ca/%s" $values.privateCa.key) -}}
{{- end -}}
{{- if eq .service.name "api" -}}
{{- /* The last two are for `kubectl exec`. */ -}}
{{- $_ := set $secret "SABAR_ADMIN_KEY" "SABAR_ADMIN_KEY" -}}
{{- $_ := set $secret "SABAR_API_KEY" "SABAR_ADMIN_KEY" -}}
{{- $_ := set $plain "SABAR_URL" "http://127.0.0.1:8080" -}}
{{- end -}}
{{- range $name, $value := mergeOverwrite $plain $values.env .service.env }}
{{- /* As JSON, or a large number would get an exponent. */ -}}
{{- with ternary (toString $value) (toJson $value) (kindIs "string" $value) }}
- name: {{ $name }}
  value: {{ quote . }}
{{- end }}
{{- end }}
{{- range $name, $key := $secret }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ quote $values.existingSecret }}, key: {{ $key }}}
{{- end }}
{{- end -}}
