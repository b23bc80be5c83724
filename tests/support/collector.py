"""An OTLP receiver on loopback."""

from dataclasses import dataclass

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.tools import ToolServer


@dataclass
class Span:
    service: str
    name: str
    trace_id: str
    id: str
    parent: str
    attributes: dict
    began: int
    ended: int
    failed: bool


class Collector(ToolServer):
    """Receives OTLP traces over HTTP. `spans` decodes all that has arrived."""

    def __init__(self, **options):
        super().__init__(lambda _: web.Response(), **options)

    def spans(self):
        return [
            Span(
                _values(source.resource.attributes)["service.name"],
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                _values(span.attributes),
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                span.status.code == span.status.STATUS_CODE_ERROR,
            )
            for received in self.received
            for source in ExportTraceServiceRequest.FromString(received.body).resource_spans
            for scope in source.scope_spans
            for span in scope.spans
        ]


def _values(attributes):
    return {each.key: _value(each.value) for each in attributes}


def _value(held):
    value = getattr(held, held.WhichOneof("value"))
    return [*map(_value, value.values)] if held.HasField("array_value") else value
