{{- $tls := dict "nats" .Values.nats.tls.existingSecret "mongo" .Values.mongodb.tls.existingSecret }}
{{- range $service := include "sabar.services" . | fromYaml }}
{{- $at := dict "root" $ "service" $service }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sabar.metadata" $at | nindent 2 }}
spec:
  {{- if not (and $.Values.keda.enabled .replicas) }}
  replicas: {{ .replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "sabar.selector" $at | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sabar.selector" $at | nindent 8 }}
      annotations: {{ toJson .podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # They would add SABAR_* variables of their own.
      enableServiceLinks: false
      # The pause before SIGTERM, then requests drain, then messages.
      terminationGracePeriodSeconds: {{ add 10 (mul 2 $.Values.drainSeconds) }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        {{- if .sandbox }}
        {{- toYaml $.Values.sandbox | nindent 8 }}
        {{- else }}
        seccompProfile: {type: RuntimeDefault}
        {{- end }}
      {{- if .sandbox }}
      hostUsers: false
      {{- end }}
      {{- with .runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      affinity: {{ toJson .affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sabar.selector" $at | nindent 14 }}
      containers:
        - name: sabar
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{ prepend .args "serve" | toJson }}
          env:
            {{- include "sabar.env" $at | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # It does not ask NATS or MongoDB, so that their outage restarts no pod.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          # A serving pod stays in rotation while NATS is down: it still accepts runs.
          readinessProbe:
            httpGet: {path: {{ if .paths }}"/readyz?serving=true"{{ else }}/readyz{{ end }}, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if .paths }}
          # Time for the ingress to stop sending requests here.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            {{- if .sandbox }}
            procMount: Unmasked
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if and $.Values.secretFiles.volume (not .sandbox) }}
            - {name: secret-files, mountPath: /etc/sabar/secrets, readOnly: true}
            {{- end }}
            {{- range $name, $secret := $tls }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/sabar/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if $.Values.privateCa.existingConfigMap }}
            - {name: ca, mountPath: /etc/sabar/ca, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if and $.Values.secretFiles.volume (not .sandbox) }}
        - {{ merge (dict "name" "secret-files") $.Values.secretFiles.volume | toJson }}
        {{- end }}
        {{- range $name, $secret := $tls }}
        {{- if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
        {{- with $.Values.privateCa.existingConfigMap }}
        - {name: ca, configMap: {name: {{ quote . }}}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sabar.metadata" $at | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sabar.selector" $at | nindent 6 }}
{{- end }}
