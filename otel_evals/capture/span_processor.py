"""One listener on each OpenTelemetry SDK provider, which hands records to the captures that own them."""

import threading
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider

from otel_evals.capture.sdk_logs import logs_module
from otel_evals.errors import OtelEvalsError
from otel_evals.telemetry.formats import otlp_proto
from otel_evals.telemetry.records import FLAGS_OF_A_REMOTE_PARENT, Batch, LogRecord

_lock = threading.RLock()
_tapped: WeakSet[Any] = WeakSet()
_open: list["Basket"] = []
_in_context: ContextVar[tuple["Basket", ...]] = ContextVar("otel_evals_captures", default=())


class _Pile:
    """Spans stay as the SDK made them until someone looks."""

    def __init__(self) -> None:
        self.started: set[int] = set()
        self.spans: list[ReadableSpan] = []
        self.logs: list[LogRecord] = []

    def batch(self) -> Batch:
        batch = otlp_proto.decode(encode_spans(self.spans[:]).SerializeToString(), "traces")
        batch.logs += self.logs
        started = {f"{span_id:016x}" for span_id in self.started.copy()}
        for span in batch.spans:
            # A span that was open around the capture is not lost.
            if span.parent_id and span.parent_id not in started:
                span.flags |= FLAGS_OF_A_REMOTE_PARENT
        return batch


class Basket:
    """What one capture has collected."""

    def __init__(self, takes_everything: bool) -> None:
        self.takes_everything = takes_everything
        self.thread = threading.get_ident()
        self.own, self.doubtful = _Pile(), _Pile()

    def open(self, provider: trace.TracerProvider | None) -> None:
        with _lock:
            listen_to(provider)
            _open.append(self)
        _in_context.set((*_in_context.get(), self))

    def close(self) -> None:
        with _lock:
            _open.remove(self)
        _in_context.set(tuple(basket for basket in _in_context.get() if basket is not self))

    def batch(self) -> Batch:
        return self.own.batch()

    def unclaimed(self) -> Batch:
        """What other threads did that may be this capture's or another's."""
        return self.doubtful.batch()

    @property
    def has_open_spans(self) -> bool:
        return len(self.own.spans) < len(self.own.started)


def _piles(parent_id: int | None) -> list[_Pile]:
    """Where a record made here and now belongs: by context, else by its parent span, else by elimination."""
    with _lock:
        baskets = [basket for basket in _open if not basket.takes_everything]
        piles = [basket.own for basket in _open if basket.takes_everything]
    if context := [basket for basket in _in_context.get() if not basket.takes_everything]:
        return piles + [basket.own for basket in context if basket in baskets]
    if parent_id:
        return piles + [pile for b in baskets for pile in (b.own, b.doubtful) if parent_id in pile.started]
    # A thread starts with no context. A task on the capture's own thread that lacks it is someone else's.
    others = [basket for basket in baskets if basket.thread != threading.get_ident()]
    return piles + [basket.own if len(baskets) == 1 else basket.doubtful for basket in others]


class _SpanTap(SpanProcessor):
    def __init__(self) -> None:
        self._owners: dict[int, list[_Pile]] = {}

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if _open and (piles := _piles(span.parent.span_id if span.parent else None)):
            self._owners[span.context.span_id] = piles
            for pile in piles:
                pile.started.add(span.context.span_id)

    def on_end(self, span: ReadableSpan) -> None:
        for pile in self._owners.pop(span.context.span_id, ()):
            pile.spans.append(span)

    def force_flush(self, timeout_millis: int = 0) -> bool:
        # The SDK stops flushing the user's own processors at the first that does not say yes.
        return True


class _LogTap:
    """An exporter in all but its base class, which the SDK has renamed between releases."""

    def export(self, batch: Sequence[Any]) -> None:
        for emitted in batch if _open else ():
            for pile in _piles(emitted.log_record.span_id):
                pile.logs.append(_log_record(emitted))

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return True

    def shutdown(self, *_: object, **__: object) -> None:
        pass


def _log_record(emitted: Any) -> LogRecord:
    record, scope = emitted.log_record, emitted.instrumentation_scope
    return LogRecord(
        f"{record.trace_id:032x}" if record.trace_id else "",
        f"{record.span_id:016x}" if record.span_id else "",
        record.event_name or "",
        record.timestamp or record.observed_timestamp,
        _plain(record.body),
        _plain(record.attributes or {}),
        {},
        scope.name if scope else "",
    )


def _plain(value: Any) -> Any:
    """The SDK freezes lists into tuples, and has mappings of its own."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def listen_to(provider: trace.TracerProvider | None) -> None:
    """The SDK cannot remove a processor, so each provider gets one for good, idle between captures."""
    with _lock:
        if provider is None and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider())
        spans: Any = provider or trace.get_tracer_provider()
        if not hasattr(spans, "add_span_processor"):
            raise OtelEvalsError(
                f"capturing needs opentelemetry-sdk's TracerProvider, not {type(spans).__name__}"
            )
        if spans not in _tapped:
            spans.add_span_processor(_SpanTap())
            _tapped.add(spans)
        logs = logs_module("logs").get_logger_provider()
        if hasattr(logs, "add_log_record_processor") and logs not in _tapped:
            logs.add_log_record_processor(logs_module("sdk.logs.export").SimpleLogRecordProcessor(_LogTap()))
            _tapped.add(logs)
