import json

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import KIND_CLIENT, STATUS_ERROR, Batch, Event, Link, LogRecord, Span

START = 1_790_000_000_123_456_000
LOG = {
    "body": {"content": "hi"},
    "severity_number": 9,
    "severity_text": None,
    "attributes": None,
    "timestamp": None,
    "observed_timestamp": "2026-09-21T14:13:20.123456Z",
    "trace_id": "0x" + "a" * 32,
    "span_id": "0x" + "b" * 16,
    "resource": {"attributes": {"service.name": "shop"}, "schema_url": ""},
    "event_name": "gen_ai.user.message",
}


def test_a_span_as_the_sdk_prints_it():
    parent = trace.SpanContext(int("a" * 32, 16), int("b" * 16, 16), True, trace.TraceFlags(1))
    provider = TracerProvider(resource=Resource({"service.name": "shop"}), shutdown_on_exit=False)
    span = provider.get_tracer("billing").start_span(
        "pay",
        trace.set_span_in_context(trace.NonRecordingSpan(parent)),
        trace.SpanKind.CLIENT,
        {"cents": 5, "coins": ["a", "é"]},
        [trace.Link(parent, {"why": "retry"})],
        START,
    )
    span.add_event("refused", {"code": 7}, START + 1000)
    span.set_status(trace.StatusCode.ERROR, "no funds")
    span.end(START + 2000)
    assert registry.read(json.loads(span.to_json())).spans == [
        Span(
            "a" * 32,
            f"{span.context.span_id:016x}",
            "b" * 16,
            "pay",
            START,
            START + 2000,
            {"cents": 5, "coins": ["a", "é"]},
            {"service.name": "shop"},
            kind=KIND_CLIENT,
            status=STATUS_ERROR,
            status_message="no funds",
            events=[Event("refused", START + 1000, {"code": 7})],
            links=[Link("a" * 32, "b" * 16, {"why": "retry"})],
        )
    ]


def test_a_log_record():
    resource = {"service.name": "shop"}
    assert registry.read(LOG).logs == [
        LogRecord(
            "a" * 32, "b" * 16, "gen_ai.user.message", START, {"content": "hi"}, {}, resource, severity=9
        )
    ]


def test_a_log_record_of_an_old_sdk_outside_any_span():
    old = {"severity_number": "<SeverityNumber.INFO2: 10>", "resource": "BoundedAttributes({})"}
    (log,) = registry.read([LOG | old | {"trace_id": "0x" + "0" * 32, "span_id": ""}]).logs
    assert (log.trace_id, log.span_id, log.severity, log.resource) == ("", "", 10, {})


def test_metrics_are_known_and_empty():
    assert registry.read({"resource_metrics": []}) == Batch()
