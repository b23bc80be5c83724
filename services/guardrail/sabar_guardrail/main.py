"""The guardrail service: wires the server of the `guardrails` queue."""

from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.hosting.wiring import call_queues
from sabar_guardrail.server import Guardrail


def build(platform: Platform) -> Service:
    tracer = platform.telemetry.tracer("guardrail")
    server = Guardrail(call_queues(platform), tracer, platform.masks, platform.settings)
    return Service(prepare=[platform.masks.prepare], loops=[server.worker.run])
