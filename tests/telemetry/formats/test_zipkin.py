import pytest

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import KIND_INTERNAL, STATUS_ERROR, STATUS_UNSET, Event


def span(identifier="b2", service="shop", **more):
    endpoint = {"serviceName": service}
    return {
        "traceId": "a1",
        "id": identifier,
        "timestamp": 7,
        "duration": 2,
        "localEndpoint": endpoint,
    } | more


def only_span(**more):
    (read,) = registry.read([span(**more)]).spans
    return read


def test_tags_stay_text():
    read = only_span(
        tags={"tokens": "20", "otel.scope.name": "billing", "otel.dropped_attributes_count": "4"}
    )
    assert (read.attributes, read.scope, read.dropped_attributes) == ({"tokens": "20"}, "billing", 4)
    assert (read.start, read.end, read.kind, read.resource) == (
        7000,
        9000,
        KIND_INTERNAL,
        {"service.name": "shop"},
    )


@pytest.mark.parametrize(
    ("tags", "status", "message"),
    [
        ({"error": ""}, STATUS_ERROR, ""),
        ({"error": "refused", "otel.status_code": "ERROR"}, STATUS_ERROR, "refused"),
        ({"otel.status_code": "STATUS_CODE_ERROR"}, STATUS_ERROR, ""),
        ({"error": "false"}, STATUS_UNSET, ""),
    ],
)
def test_failure(tags, status, message):
    read = only_span(tags=tags)
    assert (read.status, read.status_message) == (status, message)


@pytest.mark.parametrize(
    "value",
    ['"retry":{"n":1}', '"retry": {"n": 1}', '{"retry": {"n": 1}}', 'retry: {"n":1}', 'retry|{"n":1}|0'],
)
def test_each_exporter_s_events(value):
    assert only_span(annotations=[{"timestamp": 8, "value": value}]).events == [
        Event("retry", 8000, {"n": 1})
    ]


@pytest.mark.parametrize("value", ["exception", '"retry":{"n":', "note: {not json}", '{"a": 1}'])
def test_any_other_annotation_is_kept_whole(value):
    assert only_span(annotations=[{"timestamp": 8, "value": value}]).events == [Event(value, 8000, {})]


def test_a_search_returns_a_list_of_traces():
    batch = registry.read([[span()], [span(traceId="a2"), span("b3", traceId="a2")]])
    assert [read.trace_id[-2:] for read in batch.spans] == ["a1", "a2", "a2"]


def test_the_server_half_of_a_shared_span_is_the_client_s_child():
    client, server, inner = registry.read(
        [
            span(parentId="01", kind="CLIENT"),
            span(parentId="01", kind="SERVER", shared=True, service="bank"),
            span("b3", parentId="b2", service="bank"),
        ]
    ).spans
    assert client.parent_id == "01".zfill(16)
    assert server.parent_id == client.span_id != server.span_id == inner.parent_id


def test_a_server_half_on_its_own_keeps_its_ids():
    read = only_span(parentId="01", kind="SERVER", shared=True)
    assert (read.span_id[-2:], read.parent_id[-2:]) == ("b2", "01")


def test_late_tags_join_their_span():
    (read,) = registry.read(
        [{"traceId": "a1", "id": "b2", "tags": {"error": "late"}}, span(tags={"a": "1"})]
    ).spans
    assert (read.attributes, read.status, read.end) == ({"a": "1"}, STATUS_ERROR, 9000)


def test_an_unfinished_span_has_no_end():
    assert only_span(duration=None).end == 0
