"""NATS: queues, the worker loop, and requests between services."""
