{{- $services := include "sabar.services" . | fromYaml }}
{{- range $service := $services }}
{{- if .paths }}
{{- $at := dict "root" $ "service" $service }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sabar.metadata" $at | nindent 2 }}
spec:
  selector:
    {{- include "sabar.selector" $at | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "sabar.metadata" (dict "root" $) | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $service := $services }}
          {{- range .paths }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service: {name: {{ $service.fullname }}, port: {name: http}}
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
