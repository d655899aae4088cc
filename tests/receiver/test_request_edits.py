import pytest
from msgspec.structs import replace

from otel_evals.receiver import request_edits
from otel_evals.receiver.request import Export

from support.receiving import as_json, as_protobuf, logs_request
from support.traces import request, spans

FIRST, SECOND = spans(["search"], output="é" * 200), spans(["edit", "test"])
each_encoding = pytest.mark.parametrize(
    ("encoding", "encode"), [("json", as_json), ("protobuf", as_protobuf)]
)


@each_encoding
def test_a_mark_overrides_the_senders_and_changes_nothing_else(encoding, encode):
    sent = {
        "resourceSpans": [*request(FIRST, "theirs")["resourceSpans"], {"scopeSpans": [{"spans": SECOND}]}]
    }
    export = Export("traces", encoding, encode(sent))
    marked = request_edits.with_resource_attribute(export, "test.case.name", "ours").decode()
    assert marked.spans == [
        replace(span, resource=span.resource | {"test.case.name": "ours"}) for span in export.decode().spans
    ]


@each_encoding
def test_one_trace_is_taken_from_a_mixed_request(encoding, encode):
    trace_id = SECOND[0]["traceId"]
    export = Export("traces", encoding, encode(request(FIRST + SECOND)))
    assert request_edits.count_records(export) == len(FIRST + SECOND)
    assert request_edits.only_trace(export, trace_id).decode().spans == export.decode().spans[len(FIRST) :]
    logs = logs_request({"traceId": trace_id, "eventName": "ours"}, {"eventName": "nobody's"})
    kept = request_edits.only_trace(Export("logs", encoding, encode(logs)), trace_id).decode()
    assert [log.event_name for log in kept.logs] == ["ours"]


def test_other_spellings_of_json_are_marked_too():
    body = (
        as_json(request(FIRST)).replace(b"resourceSpans", b"resource_spans").replace(b"traceId", b"trace_id")
    )
    export = request_edits.only_trace(Export("traces", "json", body), FIRST[0]["traceId"])
    marked = request_edits.with_resource_attribute(export, "mark", "ours").decode()
    assert [span.resource["mark"] for span in marked.spans] == ["ours"] * len(FIRST)


def test_text_cut_in_mid_character_survives_marking():
    body = as_protobuf(request(spans(["café"]))).replace("é".encode(), b"e\xc3")
    marked = request_edits.with_resource_attribute(
        Export("traces", "protobuf", body), "mark", "ours"
    ).decode()
    assert "execute_tool cafe\ufffd" in [span.name for span in marked.spans]
