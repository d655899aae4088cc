import copy
import json
import pickle
import random

import pytest

from otel_evals.telemetry.formats import otlp_json, registry
from otel_evals.telemetry.records import STATUS_ERROR

from support import exports, traces

RESOURCE = {"service.name": "shop", "test.case.name": "refund"}
SPANS = traces.spans(["find", {"tool": "pay", "args": {"cents": 5}, "error": True}], asked="Refund José")
IDS = {"trace_id": "a" * 32, "span_id": "b" * 16}


def document(name):
    return json.loads(exports.DOCUMENTS[name](SPANS, RESOURCE))


@pytest.mark.parametrize("name", exports.DOCUMENTS)
def test_each_format_gives_the_spans_that_otlp_does(name):
    batch = registry.read(document(name))
    assert batch.defects == []
    for got, sent in zip(batch.spans, otlp_json.read(traces.request(SPANS)).spans, strict=True):
        for field in ("trace_id", "span_id", "parent_id", "name", "start", "end", "status_message"):
            assert getattr(got, field) == getattr(sent, field)
        assert (got.status == STATUS_ERROR) == (sent.status == STATUS_ERROR)
        for key, value in (sent.attributes | RESOURCE).items():
            assert str(got.get(key)) == str(value)


@pytest.mark.parametrize(
    "value",
    [
        None,
        "text",
        [],
        {},
        [[], [1]],
        {"name": "shop", "version": "1.0.0", "scripts": {"start": "node ."}},
        {"version": 1, "runs": [{"id": "a", "trace_ids": ["a"], "steps": [{"tool": "pay", "span_id": "b"}]}]},
        {"data": [{"id": 1, "name": "row", "attributes": {}}], "errors": None},
        {"spans": [{"start": 0, "end": 4, "name": "PERSON", "parent": None, "attributes": {}}]},
        {"batches": [{"size": 32}]},
        {"result": {"ok": True}},
        {"error": {"code": 500, "message": "oops"}},
        {"info": {"title": "API"}, "data": {"spans": []}},
        {"observations": [{"id": 1, "type": "EVENT"}]},
        IDS | {"name": "shop.api", "message": "paid", "timestamp": 5, "attributes": {}},
        [{"id": "s", "traceId": "t", "name": "toxicity", "timestamp": "2026-01-01T00:00:00Z", "value": 1}],
        {"traces": [{"traceID": "a1", "rootServiceName": "shop", "spanSets": []}]},
    ],
)
def test_other_json_is_not_claimed(value):
    assert registry.read(value) is None


def test_deep_nesting_is_not_followed():
    value = []
    for _ in range(5000):
        value = [value]
    assert registry.read(value) is None


def test_a_stranger_among_spans_is_charged_to_every_trace():
    span = IDS | {"name": "pay", "start_time": 1}
    batch = registry.read([span, None, span | {"trace_id": "c" * 32}])
    assert len(batch.spans) == 2
    assert [defect.trace_id for defect in batch.defects] == ["a" * 32, "c" * 32]


def test_an_array_may_mix_formats():
    batch = registry.read([document("jaeger.json"), document("zipkin.json"), document("mlflow.json")])
    assert (len(batch.spans), batch.defects) == (3 * len(SPANS), [])


def places(value):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield value, key
        yield from places(child)


# A CloudWatch message that junk has replaced looks like the program's own output.
@pytest.mark.parametrize("name", [name for name in exports.DOCUMENTS if "cloudwatch" not in name])
def test_damage_never_crashes_or_loses_a_span_in_silence(name):
    chance, clean = random.Random(name), document(name)
    junk = [True, -1, 1.5, float("nan"), 10**40, "x", "²", [1], [[1, 2]], {"a": {}}, [{"a": []}]]
    for _ in range(300):
        damaged = copy.deepcopy(clean)
        holder, key = chance.choice(list(places(damaged)))
        holder[key] = chance.choice(junk)
        batch = registry.read(damaged)
        if batch is not None:
            assert len(batch.spans) >= len(SPANS) or batch.defects, (key, holder[key])
            assert len(pickle.loads(pickle.dumps(batch)).spans) == len(batch.spans)
