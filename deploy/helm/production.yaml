# A starting point with everything on. It needs KEDA, the Prometheus operator and an ingress controller.
image:
  repository: registry.example.com/sabar
nats:
  url: tls://nats.nats.svc:4222
  replicas: 3
  monitoringEndpoint: nats-headless.nats.svc:8222
  tls: {existingSecret: nats-tls}
mongodb:
  tls: {existingSecret: mongodb-tls}
tracing:
  endpoint: http://jaeger.monitoring.svc:4318
  sampleRatio: 0.1
  traceUrl: https://jaeger.example.com/trace/
keda:
  enabled: true
  prometheusUrl: http://prometheus-operated.monitoring.svc:9090
ingress:
  enabled: true
  className: nginx
  host: sabar.example.com
  tlsSecret: sabar-tls
networkPolicy:
  ingressFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: ingress-nginx}
monitoring:
  prometheus: true
  dashboard: true
