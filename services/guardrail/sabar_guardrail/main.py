from sabar.runtime.hosting.platform import Platform, Service
from sabar_guardrail.server import Guardrail


def build(platform: Platform) -> Service:
    return Service(prepare=[platform.masks.prepare], loops=[Guardrail(platform).worker.run])
