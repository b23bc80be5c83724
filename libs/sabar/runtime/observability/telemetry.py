"""Export spans. Each service has its own provider, to keep its name in a shared process."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from sabar.contracts.base import Json
from sabar.contracts.failures import Failure
from sabar.contracts.values import as_text
from sabar.runtime.security.authorities import bundle_of

_PROPAGATOR = TraceContextTextMapPropagator()
_LONGEST_TRACEPARENT = 256
_LONGEST_CONTENT = 65_536
_CONTENT_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CHOSEN_ID: ContextVar[int] = ContextVar("span id", default=0)


class _Ids(RandomIdGenerator):
    def generate_span_id(self) -> int:
        return _CHOSEN_ID.get() or super().generate_span_id()

    def generate_trace_id(self) -> int:
        """Begin with the time, so that the index of runs by trace grows at its end.

        Samplers read only the last 64 bits, which stay random.
        """
        return int(time.time()) << 96 | super().generate_trace_id() >> 32


class Telemetry:
    def __init__(self, ca_file: Path | None = None) -> None:
        self._processor = _exporting_processor(ca_file)
        self.tracer = cache(self._new_tracer)

    def _new_tracer(self, service: str) -> Tracer:
        attributes = {"service.name": f"sabar-{service}", "service.version": version("sabar")}
        provider = TracerProvider(
            # With nowhere to send them, spans are not recorded; runs still get their trace id.
            sampler=None if self._processor else ALWAYS_OFF,
            resource=Resource.create(attributes),
            shutdown_on_exit=False,
            id_generator=_Ids(),
        )
        if self._processor:
            provider.add_span_processor(self._processor)
        return provider.get_tracer("sabar")

    def close(self) -> None:
        if self._processor:
            self._processor.shutdown()


def _exporting_processor(ca_file: Path | None) -> SpanProcessor | None:
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if not any(map(os.getenv, endpoints)) or os.getenv("OTEL_TRACES_EXPORTER") == "none":
        return None
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    # The default queue, of 2,048, overflows at a few hundred runs a second.
    size = None if os.getenv("OTEL_BSP_MAX_QUEUE_SIZE") else 16_384
    own = ("OTEL_EXPORTER_OTLP_CERTIFICATE", "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE")
    bundle = bundle_of(ca_file) if ca_file and not any(map(os.getenv, own)) else None
    return BatchSpanProcessor(OTLPSpanExporter(certificate_file=bundle), max_queue_size=size)


def continuing(traceparent: str | None) -> Context:
    return _extracted(traceparent[:_LONGEST_TRACEPARENT] if traceparent else "")


@lru_cache(maxsize=2048)
def _extracted(traceparent: str) -> Context:
    return _PROPAGATOR.extract({"traceparent": traceparent} if traceparent else {})


def span_of_run(
    tracer: Tracer,
    name: str,
    attributes: Mapping[str, str],
    *,
    parent: Context | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
    began: int | None = None,
) -> AbstractContextManager[Span]:
    """Open a span in a run's trace. A run that was not sampled as it started gets none."""
    above = trace.get_current_span(parent)
    if above.get_span_context().trace_flags.sampled:
        return tracer.start_as_current_span(
            name, parent, kind, attributes, start_time=began, record_exception=False
        )
    if parent is None or parent is context.get_current():
        return nullcontext(above)
    return trace.use_span(above, record_exception=False)


def is_sampled(traceparent: str) -> bool:
    return bool(int(traceparent[-2:], 16) & 1)


def export_span(
    tracer: Tracer,
    name: str,
    attributes: Mapping[str, str],
    *,
    began: float,
    parent: str | None,
    ended: float | None = None,
    own: str | None = None,
    failure: Failure | None = None,
) -> None:
    """Export a span that no process held open. `parent` and `own` are traceparents."""
    token = _CHOSEN_ID.set(int(own.split("-")[2], 16) if own else 0)
    span = tracer.start_span(
        name, continuing(parent), attributes=attributes, start_time=int(began * 1e9)
    )
    _CHOSEN_ID.reset(token)
    if failure:
        mark_failed(span, failure)
    span.end(int(ended * 1e9) if ended else None)


def note_content(attribute: str, content: Callable[[], Json]) -> None:
    """Put what users and models said on the current span, if the operator has asked for it."""
    if os.getenv(_CONTENT_SWITCH, "").lower() in ("true", "span_only", "span_and_event"):
        trace.get_current_span().set_attribute(attribute, as_text(content())[:_LONGEST_CONTENT])


def current_traceparent() -> str:
    span = trace.get_current_span().get_span_context()
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"


def mark_failed(span: Span, failure: Failure) -> None:
    """Mark a span with a failure's code. Its message could quote a user or a tool."""
    span.set_attribute("error.type", failure.code)
    span.set_status(StatusCode.ERROR, failure.code)
