image:
  # Built from deploy/Dockerfile and pushed to your registry.
  repository: sabar
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Has SABAR_MONGO_URL, and what deploy/new-secrets.sh writes. A pod gets only the keys it needs.
existingSecret: sabar

# Where browsers and webhook senders reach Sabar. If empty, the ingress's address.
publicUrl: ""

nats:
  # Several are separated by commas. With tls://, TLS is required.
  url: nats://nats:4222
  # Copies of each stream: 3 on a cluster.
  replicas: 1
  # For KEDA, which runs in another namespace. If empty, nats.NAMESPACE.svc:8222.
  monitoringEndpoint: ""
  account: $G
  tls:
    # A Secret with a private authority's certificate and, for mutual TLS, a client's
    # certificate and key in one PEM file.
    existingSecret: ""
    caKey: ca.crt
    certificateKey: ""

mongodb:
  database: sabar
  tls:
    existingSecret: ""
    caKey: ca.crt
    certificateKey: ""

# An outbound HTTP proxy, for the services that make outgoing calls.
proxy:
  # Its address, with any password, is SABAR_PROXY_URL in existingSecret.
  enabled: false
  # Domains, hosts and IP ranges to reach directly.
  noProxy: []
  # Give it names, and not checked IP addresses. Read docs/operations/security.md first.
  resolves: false

# Files from which connections may take their secrets: the source of any volume, such as
# {secret: {secretName: sabar-connections}} or a CSI driver's. The sandbox pool does not get it.
secretFiles:
  volume: {}

# Certificate authorities to trust beside the system's: a ConfigMap with them in one PEM file.
privateCa:
  existingConfigMap: ""
  key: ca.crt

tracing:
  # An OTLP/HTTP receiver, such as http://jaeger:4318.
  endpoint: ""
  sampleRatio: 1
  # Put prompts and answers on spans.
  content: false
  # For the web app's links, such as https://jaeger.example.com/trace/.
  traceUrl: ""

# How long work in flight may take to finish when a pod stops.
drainSeconds: 25

# Any other setting of docs/reference/cli.md, for every service.
env: {}

# What each service has unless it says otherwise. A service uses one core at most.
defaults:
  # With KEDA, the fewest.
  replicas: 2
  maxReplicas: 10
  # KEDA adds replicas until each has this many of a queue's messages, waiting or in hand.
  messagesPerReplica: 200
  resources:
    requests: {cpu: 250m, memory: 320Mi}
    limits: {memory: 1Gi}
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  runtimeClassName: ""

services:
  api:
    # Reading a table's file may take 2 GiB.
    resources:
      limits: {memory: 3Gi}
  trigger: {}
  orchestrator:
    messagesPerReplica: 50
  model-gateway: {}
  tool-network:
    # Likewise for reading a document.
    resources:
      limits: {memory: 3Gi}
  tool-sandbox:
    # Four sandboxes at once, of 1 GiB each.
    messagesPerReplica: 4
    resources:
      requests: {cpu: "1", memory: 1Gi}
      limits: {memory: 6Gi}
  guardrail:
    messagesPerReplica: 50
  approval: {}

sandbox:
  # Unconfined, or a Localhost profile of yours that lets bubblewrap work.
  seccompProfile: {type: Unconfined}
  appArmorProfile: {type: Unconfined}

keda:
  enabled: false
  # A Prometheus that reads Sabar's metrics. Without it, KEDA sees only what waits in NATS, and a
  # long backlog does not.
  prometheusUrl: ""
  # For api and trigger, which read no queue: the CPU that each replica should use.
  cpuPerReplica: 600m

ingress:
  enabled: false
  className: ""
  host: sabar.example.com
  tlsSecret: ""
  # Answers stream, so the controller must not buffer them. These are ingress-nginx's words for it.
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"

networkPolicy:
  enabled: true
  # Who may reach api, trigger and approval. Narrow it to your ingress controller.
  ingressFrom:
    - namespaceSelector: {}
  # Who may read every service's metrics.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules to DNS, NATS, MongoDB and the trace receiver. Add `to` to narrow them.
  backends:
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
    - ports: [{port: 4222}, {port: 27017}, {port: 4318}]

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus operator.
  prometheus: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # On all three, for the selectors of your Prometheus.
  labels: {}
