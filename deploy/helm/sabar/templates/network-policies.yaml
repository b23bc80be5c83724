{{- with $policy := .Values.networkPolicy }}
{{- if .enabled }}
{{- range $service := include "sabar.services" $ | fromYaml }}
{{- $at := dict "root" $ "service" $service }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sabar.metadata" $at | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sabar.selector" $at | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      from: {{ concat $policy.metricsFrom (ternary $policy.ingressFrom list (hasKey . "paths")) | toJson }}
  egress:
    {{- toYaml $policy.backends | nindent 4 }}
    {{- if .callsOut }}
    # Sabar's own egress policy decides among these. Clouds serve credentials at link-local addresses.
    - to:
        - namespaceSelector: {}
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
        - ipBlock: {cidr: "::/0", except: ["fe80::/10"]}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
