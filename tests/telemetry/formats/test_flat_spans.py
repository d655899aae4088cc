import pytest

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import KIND_CLIENT, STATUS_ERROR, Event

TRACE, SPAN, PARENT = "a" * 32, "b" * 16, "c" * 16
START, END = 1_790_000_000_000_000_001, 1_790_000_000_000_000_002
COMMON = {"name": "pay", "attributes": {"cents": 5}}
SNAKE = COMMON | {"trace_id": TRACE, "span_id": SPAN, "start_time": START, "end_time": END}

SPELLINGS = {
    "strands-evals": SNAKE
    | {
        "parent_span_id": PARENT,
        "kind": "CLIENT",
        "status": {"code": "ERROR"},
        "span_events": [{"event_name": "retry", "timestamp": END, "attributes": {}}],
    },
    "any-agent": COMMON
    | {
        "context": {"trace_id": int(TRACE, 16), "span_id": int(SPAN, 16)},
        "parent": {"trace_id": int(TRACE, 16), "span_id": int(PARENT, 16)},
        "start_time": START,
        "end_time": END,
        "kind": "client",
        "status": {"status_code": "error", "description": None},
        "events": [{"name": "retry", "timestamp": END, "attributes": None}],
    },
    "protocol names": COMMON
    | {
        "traceId": TRACE,
        "spanId": SPAN,
        "parentSpanId": PARENT,
        "startTimeUnixNano": str(START),
        "endTimeUnixNano": str(END),
        "kind": 3,
        "status": {"code": 2},
        "events": [{"name": "retry", "timeUnixNano": END}],
    },
    "enum values": SNAKE
    | {
        "parent_id": PARENT,
        "kind": 2,
        "status": "StatusCode.ERROR",
        "events": [{"name": "retry", "time": END}],
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("wrap", [lambda s: s, lambda s: [s], lambda s: {"spans": [s]}])
def test_every_spelling_is_the_same_span(spelling, wrap):
    (span,) = registry.read(wrap(SPELLINGS[spelling])).spans
    assert (span.trace_id, span.span_id, span.parent_id, span.name) == (TRACE, SPAN, PARENT, "pay")
    assert (span.start, span.end, span.kind, span.status) == (START, END, KIND_CLIENT, STATUS_ERROR)
    assert (span.attributes, span.events) == ({"cents": 5}, [Event("retry", END, {})])


@pytest.mark.parametrize("parent", [None, "", "None", 0, "0" * 16, {"trace_id": None, "span_id": None}])
def test_ways_to_have_no_parent(parent):
    assert registry.read(SNAKE | {"parent": parent}).spans[0].parent_id == ""


def test_a_remote_parent_is_flagged():
    assert registry.read(SNAKE | {"parent": {"span_id": PARENT, "is_remote": True}}).spans[0].flags == 0x300


def test_spans_take_the_trace_id_and_resource_of_their_wrapper():
    bare = COMMON | {"span_id": SPAN, "start_time": START}
    (span,) = registry.read({"trace_id": TRACE, "resource": {"team": "pay"}, "spans": [bare]}).spans
    assert (span.trace_id, span.resource, span.end) == (TRACE, {"team": "pay"}, 0)


def test_protocol_spans_without_their_envelope():
    pairs = [{"key": "cents", "value": {"intValue": "5"}}]
    (span,) = registry.read([SPELLINGS["protocol names"] | {"attributes": pairs}]).spans
    assert span.attributes == {"cents": 5}


@pytest.mark.parametrize(
    "damage", [{"span_id": None}, {"start_time": "noon"}, {"attributes": 5}, {"name": 5}]
)
def test_a_damaged_span_on_its_own_is_a_defect_of_its_trace(damage):
    batch = registry.read(SNAKE | damage)
    assert (batch.spans, [defect.trace_id for defect in batch.defects]) == ([], [TRACE])
