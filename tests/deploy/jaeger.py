"""A real Jaeger. conda-forge's predates OTLP, so spans are passed on in Zipkin's form."""

import httpx

from sabar.cli.local.programs import ensure_program
from tests.deploy.containers import answers

_SERVERS = (
    *("admin.http", "collector.grpc-server", "collector.http-server", "collector.zipkin"),
    *("query.grpc-server", "query.http-server", "http-server"),
    *(
        f"processor.{each}.server-"
        for each in ("jaeger-binary", "jaeger-compact", "zipkin-compact")
    ),
)


class Jaeger:
    def __init__(self, machine):
        at = {name: machine.address(f"jaeger-{name}") for name in _SERVERS}
        self.url = f"http://{at['query.http-server']}"
        self._zipkin = f"http://{at['collector.zipkin']}/api/v2/spans"
        flags = (f"--{name}.host-port={each}".replace("-.", "-") for name, each in at.items())
        command = [ensure_program("jaeger-all-in-one"), *flags]
        self.process = machine.program("jaeger", command, lambda: answers(self.url))

    def receive(self, spans):
        httpx.post(self._zipkin, json=[*map(_zipkin, spans)], trust_env=False).raise_for_status()

    def spans(self, trace_id):
        found = httpx.get(f"{self.url}/api/traces/{trace_id}", trust_env=False).json()["data"]
        return [
            span | {"service": trace["processes"][span["processID"]]["serviceName"]}
            for trace in found or ()
            for span in trace["spans"]
        ]


def _zipkin(span):
    return {
        "traceId": span.trace_id,
        "id": span.id,
        **({"parentId": span.parent} if span.parent else {}),
        "name": span.name,
        "timestamp": span.began // 1000,
        "duration": (span.ended - span.began) // 1000,
        "localEndpoint": {"serviceName": span.service},
        "tags": {name: str(value) for name, value in span.attributes.items()},
    }
