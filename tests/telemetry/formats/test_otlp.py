import json
import math
import pickle
import re

import pytest
from msgspec.structs import replace

from otel_evals.errors import TraceError
from otel_evals.telemetry.formats import otlp_json, otlp_json_typed, otlp_proto
from otel_evals.telemetry.limits import MAX_NESTING
from otel_evals.telemetry.records import Batch, Deferred, Event, Link, LogRecord, Span, decoded

from support.wire import as_json, as_protobuf, rewritten, with_base64_ids

TRACE, OTHER_TRACE = "5b8efff798038103d269b633813fc60c", "0af7651916cd43dd8448eb211c80319c"
SPAN, PARENT = "eee19b7ec3c1b174", "eee19b7ec3c1b173"
START, END = 1_790_000_000_000_000_001, 1_790_000_001_000_000_003


def pairs(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


WIRE_VALUES = pairs(
    text={"stringValue": "ação"},
    blank={"stringValue": ""},
    big={"intValue": str(2**63 - 1)},
    zero={"intValue": "0"},
    no={"boolValue": False},
    half={"doubleValue": 0.5},
    raw={"bytesValue": "AP8="},
    nothing={},
    none={"arrayValue": {}},
    nested={"arrayValue": {"values": [{"kvlistValue": {"values": pairs(n={"intValue": "-1"})}}, {}]}},
)
VALUES = {
    "text": "ação",
    "blank": "",
    "big": 2**63 - 1,
    "zero": 0,
    "no": False,
    "half": 0.5,
    "raw": b"\0\xff",
    "nothing": None,
    "none": [],
    "nested": [{"n": -1}, None],
}
RESOURCE = {"attributes": pairs(service={"stringValue": "shop"})}


def wire_span(**changes):
    return {
        "traceId": TRACE,
        "spanId": SPAN,
        "parentSpanId": PARENT,
        "name": "refund",
        "kind": 3,
        "flags": 768,
        "startTimeUnixNano": str(START),
        "endTimeUnixNano": str(END),
        "attributes": WIRE_VALUES,
        "droppedAttributesCount": 2,
        "events": [{"name": "retry", "timeUnixNano": "7", "attributes": pairs(n={"intValue": "1"})}],
        "links": [{"traceId": OTHER_TRACE, "spanId": PARENT}],
        "status": {"code": 2, "message": "declined"},
    } | changes


def traces(*spans):
    scoped = {"scope": {"name": "agents", "version": "1"}, "spans": list(spans)}
    return {"resourceSpans": [{"resource": RESOURCE, "scopeSpans": [scoped]}]}


def logs(*records):
    scoped = {"scope": {"name": "agents"}, "logRecords": list(records)}
    return {"resourceLogs": [{"resource": RESOURCE, "scopeLogs": [scoped]}]}


EXPECTED = Span(
    trace_id=TRACE,
    span_id=SPAN,
    parent_id=PARENT,
    name="refund",
    start=START,
    end=END,
    attributes=VALUES,
    resource={"service": "shop"},
    scope="agents",
    kind=3,
    status=2,
    status_message="declined",
    flags=768,
    dropped_attributes=2,
    events=[Event("retry", 7, {"n": 1})],
    links=[Link(OTHER_TRACE, PARENT, {})],
)

JSON_READERS = {
    "json": lambda request: otlp_json.decode(as_json(request)),
    "parsed": otlp_json.read,
}
READERS = JSON_READERS | {"protobuf": lambda request: otlp_proto.decode(as_protobuf(request))}
each_json_reader = pytest.mark.parametrize("read", JSON_READERS.values(), ids=JSON_READERS)
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


def only_span(batch):
    assert not batch.defects
    (span,) = batch.spans
    return replace(span, attributes={key: decoded(value) for key, value in span.attributes.items()})


@each_reader
def test_a_span_is_read_without_loss_and_survives_pickling(read):
    span = only_span(pickle.loads(pickle.dumps(read(traces(wire_span())))))
    assert span == EXPECTED
    assert list(map(type, span.attributes.values())) == list(map(type, VALUES.values()))


@each_reader
def test_a_resent_span_equals_its_first_copy_in_any_encoding(read):
    request = traces(wire_span())
    assert [read(request) == other(request) for other in READERS.values()] == [True] * len(READERS)


@each_reader
def test_a_log_record_is_read_and_falls_back_on_its_observed_time(read):
    record = {
        "observedTimeUnixNano": "9",
        "severityNumber": "SEVERITY_NUMBER_WARN2",
        "eventName": "gen_ai.choice",
        "body": {"kvlistValue": {"values": pairs(index={"intValue": "0"})}},
        "traceId": TRACE,
        "spanId": "0" * 16,
    }
    (log,) = read(logs(record)).logs
    assert replace(log, body=decoded(log.body)) == LogRecord(
        TRACE, "", "gen_ai.choice", 9, {"index": 0}, {}, {"service": "shop"}, "agents", 14
    )


def test_the_usual_spelling_takes_the_typed_path_which_defers_nested_values_and_shares_the_resource():
    first, second = otlp_json_typed.decode(as_json(traces(wire_span(), wire_span()))).spans
    assert isinstance(first.attributes["nested"], Deferred)
    assert first.resource is second.resource


def renamed(**names):
    return lambda request: rewritten(request, lambda key, value: (names.get(key, key), value))


def revalued(**changes):
    return lambda request: rewritten(request, lambda k, v: (k, changes[k](v) if k in changes else v))


SPELLINGS = {
    "upper-case ids": revalued(traceId=str.upper, spanId=str.upper, parentSpanId=str.upper),
    "base64 ids": with_base64_ids,
    "enum names": revalued(kind=lambda _: "SPAN_KIND_CLIENT", code=lambda _: "STATUS_CODE_ERROR"),
    "numbers": revalued(startTimeUnixNano=int, endTimeUnixNano=int, intValue=int),
    "snake case": lambda r: rewritten(r, lambda k, v: (re.sub("[A-Z]", r"_\g<0>", k).lower(), v)),
    "snake case in values alone": renamed(stringValue="string_value", intValue="int_value"),
    "snake case in the parent alone": renamed(parentSpanId="parent_span_id"),
    "before 0.15": renamed(scopeSpans="instrumentationLibrarySpans", scope="instrumentationLibrary"),
    "unknown keys": revalued(status=lambda status: status | {"future": [1]}),
    "nulls": revalued(links=lambda links: [link | {"attributes": None} for link in links]),
}


@each_json_reader
@pytest.mark.parametrize("respell", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_span(read, respell):
    assert only_span(read(respell(traces(wire_span())))) == EXPECTED


@each_json_reader
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("0" * 16, ""),
        ("AAAAAAAAAAA=", ""),
        (None, ""),
        ("Tool-Span-1", "Tool-Span-1"),
        ("Root-Span-Of-Run", "Root-Span-Of-Run"),
        ("1234567890123456", "1234567890123456"),
        ("-_-_-_-_-_8=", "fbffbffbffbffbff"),
    ],
)
def test_parent_ids(read, written, expected):
    assert only_span(read(traces(wire_span(parentSpanId=written)))).parent_id == expected


@each_json_reader
@pytest.mark.parametrize("written", [1.79e18, "1.79e18", 1_790_000_000_000_000_000])
def test_rounded_times(read, written):
    assert only_span(read(traces(wire_span(startTimeUnixNano=written)))).start == 1_790_000_000 * 10**9


@each_json_reader
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"doubleValue": None}, None),
        ({"doubleValue": "NaN"}, math.nan),
        ({"doubleValue": math.nan}, math.nan),
        ({"doubleValue": "-Infinity"}, -math.inf),
        ({"doubleValue": 1}, 1.0),
        ({"intValue": 1e21}, 10**21),
        ({"intValue": "1e3"}, 1000),
        ({"intValue": "1.0"}, 1),
        ({"intValue": "null"}, None),
        ({"intValue": "many"}, "many"),
        ({"arrayValue": None}, None),
        ({"boolValue": "true"}, True),
        ("bare", "bare"),
        (None, None),
    ],
)
def test_odd_values(read, written, expected):
    value = only_span(read(traces(wire_span(attributes=pairs(odd=written))))).attributes["odd"]
    assert repr(value) == repr(expected)


@each_json_reader
@pytest.mark.parametrize("body", [None, "null", "bare text"])
def test_a_log_body_that_is_no_typed_value_is_kept(read, body):
    assert read(logs({"body": body})).logs[0].body == body


def test_attributes_may_be_a_plain_mapping():
    span = only_span(otlp_json.read(traces(wire_span(attributes={"a": {"b": 1}, "c": {"intValue": "2"}}))))
    assert span.attributes == {"a": {"b": 1}, "c": 2}


@pytest.mark.parametrize("nest", [lambda v: v, lambda v: {"arrayValue": {"values": [v]}}])
@pytest.mark.parametrize(
    ("written", "expected"),
    [(rb"\ud83d", "a\ufffd"), (b"\xc3", "a\ufffd"), (rb"\ud83d\ude00\\ud83d\udc00", "a😀\\ud83d\ufffd")],
)
def test_half_a_character_costs_only_that_character_in_json(nest, written, expected):
    data = as_json(traces(wire_span(attributes=pairs(cut=nest({"stringValue": "aCUT"})))))
    value = only_span(otlp_json.decode(data.replace(b"CUT", written))).attributes["cut"]
    assert value in (expected, [expected])


def test_half_a_character_costs_only_that_character_in_protobuf():
    values = pairs(flat={"stringValue": "a#"}, deep={"arrayValue": {"values": [{"stringValue": "a#"}]}})
    data = as_protobuf(traces(wire_span(name="a#", attributes=values))).replace(b"a#", b"a\xc3")
    span = only_span(otlp_proto.decode(data))
    assert (span.name, span.attributes) == ("a\ufffd", {"flat": "a\ufffd", "deep": ["a\ufffd"]})


@each_json_reader
@pytest.mark.parametrize(
    "flaw",
    [
        {"startTimeUnixNano": "soon"},
        {"endTimeUnixNano": -1},
        {"endTimeUnixNano": 2**64},
        {"kind": 2**64},
        {"attributes": 5},
        {"attributes": ["a"]},
        {"name": ["a"]},
        {"status": "bad"},
        {"events": [None]},
        {"spanId": ""},
        {"spanId": "0" * 16},
        {"parentSpanId": 7},
    ],
    ids=json.dumps,
)
def test_a_malformed_span_is_a_defect_of_its_trace_and_the_others_survive(read, flaw):
    batch = read(traces(wire_span(traceId=OTHER_TRACE, **flaw), wire_span()))
    assert [span.trace_id for span in batch.spans] == [TRACE]
    assert [defect.trace_id for defect in batch.defects] == [OTHER_TRACE]


@each_reader
def test_a_span_of_no_known_trace_is_charged_to_every_trace_of_its_request(read):
    batch = read(traces(wire_span(), wire_span(traceId=""), wire_span(traceId=OTHER_TRACE)))
    assert [defect.trace_id for defect in batch.defects] == [TRACE, OTHER_TRACE]
    assert batch.defects[0].message == f"span {SPAN} could not be read: it has no trace id"


def test_a_malformed_group_is_a_defect():
    request = traces(wire_span())
    request["resourceSpans"].append({"scopeSpans": "lost"})
    assert [defect.trace_id for defect in otlp_json.decode(as_json(request)).defects] == [TRACE]


@pytest.mark.parametrize("data", [b"", b"[]", b"7", b'{"spans": []}', b'{"resourceSpans": 1}', b"[" * 10**5])
def test_what_is_no_json_request_is_refused(data):
    with pytest.raises(TraceError):
        otlp_json.decode(data)


@pytest.mark.parametrize("data", [b"{}", b'{"resourceSpans": []}', b'{"resourceMetrics": [{}]}'])
def test_an_empty_request_is_no_error(data):
    assert otlp_json.decode(data) == Batch()


@pytest.mark.parametrize("signal", [None, "traces"])
@pytest.mark.parametrize("data", [b"\n\x05ab", b"hi", b'{"resourceSpans": []}'])
def test_what_is_no_protobuf_request_is_refused(data, signal):
    with pytest.raises(TraceError):
        otlp_proto.decode(data, signal)


@pytest.mark.parametrize(
    ("request_", "counts"),
    [
        (traces({"traceId": TRACE, "spanId": SPAN, "name": "bare"}), (1, 0)),
        (logs({"body": {"stringValue": "bare"}}), (0, 1)),
        (logs({}, {"eventName": "bare"}), (0, 2)),
        (logs({"traceId": TRACE, "spanId": SPAN}), (0, 1)),
        (logs({"timeUnixNano": "1", "severityText": "INFO"}), (0, 1)),
        ({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "x" * 16, "gauge": {}}]}]}]}, (0, 0)),
        ({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "x", "sum": {}}]}]}]}, (0, 0)),
    ],
)
def test_the_signal_of_a_protobuf_message_is_told_from_its_records(request_, counts):
    batch = otlp_proto.decode(as_protobuf(request_))
    assert (len(batch.spans), len(batch.logs), batch.defects) == (*counts, [])


def wrapped(number, data):
    size = bytes([len(data)] if len(data) < 128 else [len(data) & 127 | 128, len(data) >> 7])
    return bytes([number << 3 | 2]) + size + data


@pytest.mark.parametrize("depth", [MAX_NESTING, MAX_NESTING + 1])
def test_a_value_nested_past_the_limit_counts_as_not_recorded(depth):
    in_json, in_protobuf, expected = {"stringValue": "x"}, wrapped(1, b"x"), "x"
    for _ in range(depth):
        in_json = {"arrayValue": {"values": [in_json]}}
        in_protobuf, expected = wrapped(5, wrapped(1, in_protobuf)), [expected]
    batches = [read(logs({"body": in_json})) for read in JSON_READERS.values()]
    batches.append(otlp_proto.decode(wrapped(1, wrapped(2, wrapped(2, wrapped(5, in_protobuf))))))
    assert [decoded(batch.logs[0].body) for batch in batches] == [
        expected if depth == MAX_NESTING else None
    ] * 3
