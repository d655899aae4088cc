import pytest

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import KIND_INTERNAL, Batch, LogRecord

CONTEXT = {"traceId": "a" * 32, "spanId": "b" * 16, "traceFlags": 1}
RESOURCE = {"_rawAttributes": [["service.name", "mine"], ["host", None], ["service.name", "unknown"]]}
COMMON = {"name": "pay", "kind": 0, "attributes": {}, "status": {"code": 0}}
READABLE = COMMON | {"_spanContext": CONTEXT, "startTime": [1_790_000_000, 1000], "_duration": [1, 0]}
VERSION_2 = READABLE | {
    "endTime": [1_790_000_001, 1000],
    "parentSpanContext": CONTEXT | {"spanId": "c" * 16},
    "resource": RESOURCE,
    "instrumentationScope": {"name": "billing"},
}
VERSION_1 = {
    "resource": {"_attributes": {"service.name": "mine"}, "asyncAttributesPending": False},
    "instrumentationLibrary": {"name": "billing"},
    "parentSpanId": "c" * 16,
}
SUMMARY = {"traceId": "a" * 32, "id": "b" * 16, "timestamp": 1_790_000_000_000_001, "duration": 1e6}


@pytest.mark.parametrize(
    "record",
    [
        VERSION_2,
        VERSION_2 | {"endTime": "[Circular]", "links": [{"context": "[Circular]"}]},
        READABLE | VERSION_1 | {"endTime": [1_790_000_001, 1000]},
        COMMON | VERSION_1 | SUMMARY,
    ],
)
def test_a_span(record):
    (span,) = registry.read(record).spans
    assert (span.trace_id, span.span_id, span.parent_id) == ("a" * 32, "b" * 16, "c" * 16)
    assert (span.start, span.end) == (1_790_000_000_000_001_000, 1_790_000_001_000_001_000)
    assert (span.kind, span.scope, span.links) == (KIND_INTERNAL, "billing", [])
    assert span.resource == {"service.name": "mine"}


@pytest.mark.parametrize("private", ["_", ""])
def test_a_log_record(private):
    own = {
        "hrTime": [5, 6],
        "hrTimeObserved": "[Circular]",
        "spanContext": CONTEXT,
        "body": "hi",
        "eventName": "e",
    }
    record = {private + key: value for key, value in own.items()} | {
        "resource": RESOURCE,
        "attributes": {"n": 1},
    }
    assert registry.read(record).logs == [
        LogRecord("a" * 32, "b" * 16, "e", 5_000_000_006, "hi", {"n": 1}, {"service.name": "mine"})
    ]


def test_metrics_are_known_and_empty():
    assert registry.read({"resource": RESOURCE, "scopeMetrics": [{"metrics": []}]}) == Batch()
