apiVersion: v2
name: sabar
description: Durable AI-agent workflows, on your NATS and MongoDB
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
