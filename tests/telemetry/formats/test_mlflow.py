import pytest

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import STATUS_ERROR, Event

TRACE = "ab".zfill(32)
COMMON = {
    "name": "pay",
    "attributes": {"mlflow.traceRequestId": '"tr-1"', "mlflow.spanType": '"TOOL"', "id": '"7"', "size": "1"},
}
VERSION_2 = COMMON | {
    "context": {"trace_id": f"0x{TRACE}", "span_id": "0x00000000000000ab"},
    "parent_id": None,
    "start_time": 5,
    "end_time": 7,
    "status_code": "ERROR",
    "status_message": "no funds",
    "events": [{"name": "exception", "timestamp": 6, "attributes": {}}],
}
VERSION_3 = COMMON | {
    "trace_id": "AAAAAAAAAAAAAAAAAAAAqw==",
    "span_id": "AAAAAAAAAKs=",
    "parent_span_id": "",
    "start_time_unix_nano": 5,
    "end_time_unix_nano": 7,
    "status": {"code": "STATUS_CODE_ERROR", "message": "no funds"},
    "events": [{"name": "exception", "time_unix_nano": 6}],
}


def download(span, **info):
    return {"info": {"trace_id": "tr-1"} | info, "data": {"spans": [span]}}


@pytest.mark.parametrize(
    "document",
    [
        {"info": {"request_id": "1", "status": "ERROR"}, "data": {"spans": [VERSION_2], "request": "{}"}},
        download(VERSION_3),
        {"spans": [VERSION_2]},
        {"spans": [VERSION_3]},
    ],
)
def test_both_versions_give_the_same_span(document):
    (span,) = registry.read(document).spans
    assert (span.trace_id, span.span_id, span.parent_id) == (TRACE, "00000000000000ab", "")
    assert (span.start, span.end, span.status, span.status_message) == (5, 7, STATUS_ERROR, "no funds")
    assert span.attributes == {
        "mlflow.traceRequestId": '"tr-1"',
        "mlflow.spanType": '"TOOL"',
        "id": "7",
        "size": 1,
    }
    assert span.events == [Event("exception", 6, {})]


def test_a_trace_s_tags_can_label_it():
    (span,) = registry.read(download(VERSION_3, tags={"test.case.name": "refund"})).spans
    assert span.resource == {"test.case.name": "refund"}


@pytest.mark.parametrize(
    "info", [{"state": "IN_PROGRESS"}, {"trace_metadata": {"mlflow.trace.sizeStats": '{"num_spans": 2}'}}]
)
def test_a_partial_trace_has_a_defect(info):
    (defect,) = registry.read(download(VERSION_3, **info)).defects
    assert defect.trace_id == TRACE
    assert "partial" in defect.message


def names_read(*names, attributes=None):
    values = COMMON["attributes"] | (attributes or {})
    spans = [
        VERSION_3 | {"name": name, "span_id": n, "attributes": values} for n, name in enumerate(names, 1)
    ]
    return [span.name for span in registry.read({"spans": spans}).spans]


def test_repeats_that_mlflow_numbered_get_their_name_back():
    assert names_read("agent", "pay_2", "pay_1", "s3_1") == ["agent", "pay", "pay", "s3_1"]


@pytest.mark.parametrize(
    ("names", "more"),
    [
        (["step_1", "step_3"], {}),
        (["step", "step_1", "step_2"], {}),
        (["chat", "chat", "step_1", "step_2"], {}),
        (["step_1", "step_2"], {"attributes": {"mlflow.spanFunctionName": '"step_1"'}}),
    ],
)
def test_numbers_that_the_user_chose_stay(names, more):
    assert names_read(*names, **more) == names
