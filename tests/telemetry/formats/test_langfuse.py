import json

import pytest

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import STATUS_ERROR

START = 1_790_000_000_123_000_000
KEPT = {"attributes": {"tool.name": "pay"}, "resourceAttributes": {"team": "a"}, "scope": {"name": "billing"}}


def observation(**more):
    times = {"startTime": "2026-09-21T14:13:20.123Z", "endTime": "2026-09-21T14:13:21.123Z"}
    return {"id": "o-1", "traceId": "t-1", "type": "TOOL", "name": "pay"} | times | more


def test_the_ui_s_two_listings_are_one_span():
    outline = observation(input=None, metadata="{}", level="ERROR", statusMessage="no funds")
    full = outline | {"input": '{"cents":5}', "output": "no", "metadata": json.dumps(KEPT | {"mine": 1})}
    trace = {"name": "shop", "input": json.dumps('{"q":1}'), "sessionId": "s", "observations": [outline]}
    (span,) = registry.read({"trace": trace, "observations": [full]}).spans
    assert span.attributes == {
        "tool.name": "pay",
        "langfuse.observation.type": "tool",
        "langfuse.observation.input": '{"cents":5}',
        "langfuse.observation.output": "no",
        "langfuse.observation.metadata": '{"mine": 1}',
        "langfuse.observation.metadata.mine": "1",
        "langfuse.trace.name": "shop",
        "langfuse.trace.input": '{"q":1}',
        "session.id": "s",
    }
    assert (span.start, span.end) == (START, START + 10**9)
    assert (span.resource, span.scope) == ({"team": "a"}, "billing")
    assert (span.status, span.status_message) == (STATUS_ERROR, "no funds")


def test_the_api_s_trace_gives_its_own_keys_to_the_root_alone():
    child = observation(
        id="o-2", parentObservationId="o-1", type="GENERATION", model="m", usageDetails={"input": 3}, input={}
    )
    trace = {"id": "t-1", "output": {"é": 1}, "metadata": KEPT, "observations": [observation(), child]}
    root, inner = registry.read(trace).spans
    assert root.attributes["langfuse.trace.output"] == '{"é": 1}'
    assert (inner.parent_id, inner.resource) == ("o-1", {"team": "a"})
    assert inner.attributes == {
        "langfuse.observation.type": "generation",
        "langfuse.observation.input": "{}",
        "langfuse.observation.model.name": "m",
        "langfuse.observation.usage_details": '{"input": 3}',
    }


def test_a_row_of_a_bulk_export():
    row = {
        "id": "o-2",
        "trace_id": "t-1",
        "parent_observation_id": "o-1",
        "type": "EVENT",
        "start_time": "2026-09-21 14:13:20.123000",
        "input": "",
        "metadata": {"attributes.tool.name": "pay", "resourceAttributes.team": "a", "scope.name": "billing"},
    }
    (span,) = registry.read(row).spans
    assert span.attributes == {"tool.name": "pay", "langfuse.observation.type": "event"}
    assert (span.start, span.end, span.resource, span.scope) == (START, START, {"team": "a"}, "billing")


@pytest.mark.parametrize(
    ("meta", "partial"),
    [
        ({"totalPages": 1}, False),
        ({"cursor": None}, False),
        ({"totalPages": 2}, True),
        ({"cursor": "x"}, True),
    ],
)
def test_one_page_of_several_is_partial(meta, partial):
    batch = registry.read({"data": [observation(), observation(traceId="t-2")], "meta": meta})
    assert len(batch.spans) == 2
    assert [defect.trace_id for defect in batch.defects] == (["t-1", "t-2"] if partial else [])


def test_a_malformed_observation_spares_the_rest():
    batch = registry.read(
        {"observations": [observation(), observation(id="o-2", endTime="soon")], "scores": []}
    )
    assert [span.span_id for span in batch.spans] == ["o-1"]
    assert [defect.trace_id for defect in batch.defects] == ["t-1"]
