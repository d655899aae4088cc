"""Listens to the OpenTelemetry SDK's providers, and hands each record to the captures that own it."""

import threading
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision, SamplingResult

from otel_evals.errors import OtelEvalsError
from otel_evals.in_process.sdk_logs import logs_module
from otel_evals.telemetry.formats import otlp_proto
from otel_evals.telemetry.records import FLAGS_OF_A_REMOTE_PARENT, Batch, LogRecord

_lock = threading.RLock()
_listened_to: WeakSet[Any] = WeakSet()
_open: list["Recorder"] = []
_open_spans: dict[int, list["_Records"]] = {}
_in_context: ContextVar[tuple["Recorder", ...]] = ContextVar("otel_evals_captures", default=())


class _Records:
    """Holds spans as the SDK made them until they are asked for, and log records."""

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


class Recorder:
    """Collects the records of one capture."""

    def __init__(self, takes_everything: bool) -> None:
        self.takes_everything = takes_everything
        self.thread = threading.get_ident()
        self.own = _Records()
        self.unclaimed = _Records()
        """What other threads did that may be this capture's or another's."""
        self.outer_span = trace.INVALID_SPAN_ID

    def open(self, provider: trace.TracerProvider | None) -> None:
        self.outer_span = trace.get_current_span().get_span_context().span_id
        with _lock:
            listen_to(provider)
            _open.append(self)
        _in_context.set((*_in_context.get(), self))

    def close(self) -> None:
        with _lock:
            _open.remove(self)
        _in_context.set(tuple(recorder for recorder in _in_context.get() if recorder is not self))

    @property
    def has_open_spans(self) -> bool:
        return len(self.own.spans) < len(self.own.started)


def _owners(parent_id: int | None) -> list[_Records]:
    """Returns where a record made here and now belongs: by its parent, its context, or by elimination."""
    with _lock:
        choosing = [recorder for recorder in _open if not recorder.takes_everything]
        owners = [recorder.own for recorder in _open if recorder.takes_everything]
    # A task can outlive its capture's block. What it does under a captured span is still part of that run.
    context = _in_context.get()
    owners += _open_spans.get(parent_id or 0, ())
    owners += [recorder.own for recorder in context if parent_id in recorder.own.started]
    in_context = [recorder.own for recorder in context if recorder in choosing]
    return list(dict.fromkeys(owners + (in_context or _owners_without_context(parent_id, choosing))))


def _owners_without_context(parent_id: int | None, recorders: list[Recorder]) -> list[_Records]:
    owners = []
    if parent_id:
        owners = [one for r in recorders for one in (r.own, r.unclaimed) if parent_id in one.started]
        recorders = [recorder for recorder in recorders if recorder.outer_span == parent_id]
    # A thread starts with no context. A task on the capture's own thread that lacks it is someone else's.
    others = [recorder for recorder in recorders if recorder.thread != threading.get_ident()]
    return owners + [recorder.own if len(recorders) == 1 else recorder.unclaimed for recorder in others]


def _is_capturing() -> bool:
    return bool(_open or _open_spans or _in_context.get())


class _SpanListener(SpanProcessor):
    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if _is_capturing() and (owners := _owners(span.parent.span_id if span.parent else None)):
            _open_spans[span.context.span_id] = owners
            for records in owners:
                records.started.add(span.context.span_id)

    def on_end(self, span: ReadableSpan) -> None:
        for records in _open_spans.pop(span.context.span_id, ()):
            records.spans.append(span)

    def force_flush(self, timeout_millis: int = 0) -> bool:
        # The SDK stops flushing the user's own processors at the first that does not say yes.
        return True


def _record_dropped_spans(sampler: Any) -> None:
    """Has the SDK record the spans that a sampler drops during a capture. Exporters still leave them out.

    Tracers keep the sampler that they were made with, so it is changed in place.
    """
    decide = sampler.should_sample

    def should_sample(
        parent_context: Any,
        trace_id: int,
        name: str,
        kind: Any = None,
        attributes: Any = None,
        *more: Any,
        **named: Any,
    ) -> Any:
        result = decide(parent_context, trace_id, name, kind, attributes, *more, **named)
        if result.decision is Decision.DROP and _is_capturing():
            return SamplingResult(Decision.RECORD_ONLY, attributes, result.trace_state)
        return result

    sampler.should_sample = should_sample


class _LogListener:
    """Exports log records to the captures. It has no base class, since the SDK has renamed that."""

    def export(self, batch: Sequence[Any]) -> None:
        for emitted in batch if _is_capturing() else ():
            for records in _owners(emitted.log_record.span_id):
                records.logs.append(_log_record(emitted))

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
    """Returns the value in plain lists and dicts. The SDK has tuples and mappings of its own."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def listen_to(provider: trace.TracerProvider | None) -> None:
    """Adds our listeners to the providers. The SDK cannot remove one, so they idle between captures."""
    with _lock:
        if provider is None and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider())
        spans: Any = provider or trace.get_tracer_provider()
        if not hasattr(spans, "add_span_processor"):
            raise OtelEvalsError(
                f"capturing needs opentelemetry-sdk's TracerProvider, not {type(spans).__name__}"
            )
        if _is_new(spans):
            spans.add_span_processor(_SpanListener())
        # Logfire's provider stands in front of the SDK's.
        sampler = getattr(getattr(spans, "provider", spans), "sampler", None)
        if sampler and _is_new(sampler):
            _record_dropped_spans(sampler)
        logs = logs_module("logs").get_logger_provider()
        if hasattr(logs, "add_log_record_processor") and _is_new(logs):
            processor = logs_module("sdk.logs.export").SimpleLogRecordProcessor(_LogListener())
            logs.add_log_record_processor(processor)


def _is_new(part: Any) -> bool:
    """Tells whether a part of the SDK is seen for the first time."""
    is_new = part not in _listened_to
    _listened_to.add(part)
    return is_new
