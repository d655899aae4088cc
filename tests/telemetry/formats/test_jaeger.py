import pytest

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import KIND_CLIENT, STATUS_ERROR, STATUS_UNSET, Event, Link, Span

TRACE = "a1".zfill(32)
TRUNCATED = "trace has more than 5 spans, showing first 5 spans only"


def tag(key, value, kind="string"):
    return {"key": key, "type": kind, "value": value}


def span(**more):
    return {"traceID": "a1", "spanID": "b2", "operationName": "op", "startTime": 7, "duration": 2} | more


def trace(*spans, **more):
    processes = {"p1": {"serviceName": "shop", "tags": [tag("test.case.name", "refund")]}}
    return {"traceID": "a1", "spans": list(spans), "processes": processes} | more


def only_span(**more):
    (read,) = registry.read(trace(span(**more))).spans
    return read


def test_a_span_keeps_everything():
    references = [
        {"refType": "FOLLOWS_FROM", "traceID": "a1", "spanID": "c3"},
        {"refType": "CHILD_OF", "traceID": "ff", "spanID": "d4"},
        {"refType": "CHILD_OF", "traceID": "a1", "spanID": "e5"},
    ]
    tags = [
        tag("span.kind", "client"),
        tag("error", True, "bool"),
        tag("otel.status_description", "refused"),
        tag("otel.library.name", "billing"),
        tag("otel.dropped_attributes_count", 3, "int64"),
        tag("order", "17"),
    ]
    logs = [{"timestamp": 8, "fields": [tag("event", "exception"), tag("exception.type", "Refused")]}]
    assert only_span(processID="p1", references=references, tags=tags, logs=logs) == Span(
        TRACE,
        "b2".zfill(16),
        "e5".zfill(16),
        "op",
        7000,
        9000,
        {"order": "17"},
        {"service.name": "shop", "test.case.name": "refund"},
        scope="billing",
        kind=KIND_CLIENT,
        status=STATUS_ERROR,
        status_message="refused",
        dropped_attributes=3,
        events=[Event("exception", 8000, {"exception.type": "Refused"})],
        links=[Link(TRACE, "c3".zfill(16), {}), Link("ff".zfill(32), "d4".zfill(16), {})],
    )


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("int64", "9007199254740993", 9007199254740993),
        ("float64", "0.5", 0.5),
        ("bool", "false", False),
        ("binary", "AAE=", b"\0\1"),
        ("int64", "many", "many"),
        ("string", '["a"]', '["a"]'),
    ],
)
def test_tags_have_their_declared_type(kind, written, value):
    assert only_span(tags=[tag("key", written, kind)]).attributes == {"key": value}


def test_a_false_error_tag_is_no_failure():
    assert only_span(tags=[tag("error", False, "bool")]).status == STATUS_UNSET


def test_a_process_may_be_inline():
    assert only_span(process={"serviceName": "till"}).resource == {"service.name": "till"}


def test_a_malformed_span_costs_only_its_own_trace():
    other = trace(span(traceID="a2"), traceID="a2")
    batch = registry.read({"data": [trace(span(), span(startTime="noon"), None), other]})
    assert len(batch.spans) == 2
    assert [defect.trace_id for defect in batch.defects] == [TRACE, TRACE]
    assert "`startTime`" in batch.defects[0].message


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"data": [trace(span())], "errors": [{"code": 500, "msg": "shard down"}]}, "shard down"),
        (trace(span(warnings=[TRUNCATED])), "partial"),
        (trace(span(), warnings=[TRUNCATED]), "partial"),
    ],
)
def test_an_export_that_admits_a_loss_has_a_defect(document, message):
    (defect,) = registry.read(document).defects
    assert defect.trace_id == TRACE
    assert message in defect.message


def test_a_clock_warning_is_no_loss():
    assert registry.read(trace(span(warnings=["clock skew adjustment disabled"]))).defects == []


def test_a_reply_with_only_an_error_says_so():
    reply = {"data": None, "total": 0, "limit": 0, "offset": 0, "errors": [{"msg": "trace not found"}]}
    (defect,) = registry.read(reply).defects
    assert "trace not found" in defect.message


def v3_chunk(**more):
    wire = {"traceId": TRACE, "spanId": "b2".zfill(16)} | more
    return {"result": {"resourceSpans": [{"scopeSpans": [{"spans": [wire]}]}]}}


def test_v3_reports_truncation_in_an_attribute():
    warnings = {"key": "@jaeger@warnings", "value": {"arrayValue": {"values": [{"stringValue": TRUNCATED}]}}}
    (defect,) = registry.read(v3_chunk(attributes=[warnings])).defects
    assert defect.trace_id == TRACE


def test_a_v3_stream_may_end_in_an_error():
    batch = registry.read([v3_chunk(), {"error": {"grpcCode": 2, "httpCode": 500, "message": "timed out"}}])
    assert len(batch.spans) == 1
    assert [(d.trace_id, d.message) for d in batch.defects] == [
        (TRACE, "Jaeger reported an error: timed out")
    ]
