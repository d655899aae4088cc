"""What backends and their servers do to the spans that they store."""

import json

import pytest

from otel_evals.telemetry.formats import registry
from otel_evals.telemetry.records import STATUS_ERROR
from otel_evals.trajectory import build_runs

from support import exports, traces
from support.process import FIXTURES, otel_evals

SPANS = traces.spans(["find", {"tool": "pay", "args": {"cents": 5}}])


def run_in(document):
    (run,) = build_runs(registry.read(document))
    return run


@pytest.mark.parametrize("folder", sorted((FIXTURES / "exports").iterdir()), ids=lambda folder: folder.name)
def test_a_stored_export_gets_its_verdict(folder, tmp_path):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    done = otel_evals("check", folder / "case.yaml", folder / "traces", cwd=tmp_path)
    assert done.returncode in expected["exit"], done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("phoenix.json", {"next_cursor": "abc"}),
        ("mlflow-reply.json", {"next_page_token": "abc"}),
        ("cloudwatch.json", {"nextToken": "abc"}),
        ("clickhouse.json", {"rows_before_limit_at_least": 99}),
    ],
)
def test_one_page_of_several_is_not_whole(name, sign):
    page = json.loads(exports.DOCUMENTS[name](SPANS, {}))
    assert run_in(page).gaps == []
    assert "one page of several" in run_in(page | sign).gaps[0].message


def test_an_mlflow_trace_in_progress_or_without_spans_is_not_whole():
    (trace,) = json.loads(exports.mlflow_reply(SPANS, {}))["traces"]
    empty = run_in({"trace": {"trace_info": trace["trace_info"]}})
    assert (empty.id, len(empty.gaps)) == (SPANS[0]["traceId"], 1)
    trace["trace_info"]["state"] = "IN_PROGRESS"
    assert "in progress" in run_in({"trace": trace}).gaps[0].message


def test_langsmith_runs_may_be_nested_or_unfinished():
    *children, root = exports.langsmith_runs(SPANS, {})
    nested = root | {"child_runs": [child | {"trace_id": None, "parent_run_id": None} for child in children]}
    run = run_in(nested)
    assert ([step.arguments for step in run.steps], run.gaps) == ([{}, {"cents": 5}], [])
    assert "in progress" in run_in(nested | {"end_time": None}).gaps[0].message


def test_hidden_langsmith_inputs_are_not_empty_arguments():
    runs = [run | {"inputs": {}, "outputs": {}} for run in exports.langsmith_runs(SPANS, {})]
    assert [step.arguments for step in run_in(runs).steps] == [None, None]


def test_a_dataframe_s_nested_cells_become_dotted_keys():
    row = {"context.trace_id": "a" * 32, "context.span_id": "b" * 16, "name": "x", "span_kind": "LLM"}
    cells = {
        "attributes.llm.output_messages": [{"message.role": "assistant", "message.content": "hi"}],
        "attributes.gen_ai": {"request": {"model": "m"}},
        "attributes.metadata": {"a": 1},
        "attributes.tool.name": float("nan"),
    }
    assert registry.read(row | cells).spans[0].attributes == {
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "hi",
        "gen_ai.request.model": "m",
        "metadata": {"a": 1},
        "openinference.span.kind": "LLM",
    }


def test_clickhouse_events_are_read_and_a_missing_status_column_is_refused():
    row = json.loads(exports.clickhouse(SPANS, {}))["data"][0]
    events = {
        "Events.Name": ["exception"],
        "Events.Timestamp": "[datetime(…)]",
        "Events.Attributes": [{"a": "b"}],
    }
    (event,) = registry.read(row | events).spans[0].events
    assert (event.name, event.attributes) == ("exception", {"a": "b"})
    del row["StatusCode"]
    assert "StatusCode" in registry.read(row).defects[0].message


def test_clickhouse_s_json_columns_and_compact_rows_are_read():
    reply = json.loads(exports.clickhouse(SPANS, {}))
    for row in reply["data"]:
        row["SpanAttributes"] = {
            "gen_ai": {key.removeprefix("gen_ai."): value for key, value in row["SpanAttributes"].items()}
        }
    meta = [{"name": name, "type": "String"} for name in reply["data"][0]]
    compact = {"meta": meta, "data": [list(row.values()) for row in reply["data"]]}
    for document in (reply, compact):
        assert [step.arguments for step in run_in(document).steps] == [{}, {"cents": 5}]


def test_a_dataframe_is_read_by_columns_too():
    rows = json.loads(exports.phoenix_dataframe(SPANS, {}))
    columns = list({column for row in rows for column in row})
    by_column = {column: {row["context.span_id"]: row.get(column) for row in rows} for column in columns}
    split = {"columns": columns, "data": [list(map(row.get, columns)) for row in rows]}
    for document in (by_column, split):
        assert [step.arguments for step in run_in(document).steps] == [{}, {"cents": 5}]


def test_a_langsmith_run_whose_listed_child_is_missing_is_not_whole():
    *children, root = exports.langsmith_runs(SPANS, {})
    root["child_run_ids"] = [child["id"] for child in children]
    assert run_in([root, *children]).gaps == []
    assert "lists children" in run_in([root, *children[1:]]).gaps[0].message


@pytest.mark.parametrize(("status", "more"), [("Running", 0), ("Complete", 1), ("Complete", 0)])
def test_a_cloudwatch_query_is_whole_once_it_has_given_every_match(status, more):
    reply = json.loads(exports.cloudwatch_query(SPANS, {}))
    reply |= {"status": status, "statistics": {"recordsMatched": float(len(reply["results"]) + more)}}
    assert run_in(reply).complete is (status == "Complete" and not more)


def test_a_cloudwatch_event_may_hold_otlp():
    lines = exports.otlp_lines(SPANS, {}).decode().splitlines()
    run = run_in({"events": [{"logStreamName": "s", "message": line} for line in lines]})
    assert [step.tool for step in run.steps] == ["find", "pay"]


def test_go_log_records_keep_nested_bodies():
    body = {
        "Type": "Map",
        "Value": [{"Key": "n", "Value": {"Type": "Slice", "Value": [{"Type": "Int64", "Value": 1}]}}],
    }
    record = {"Timestamp": "0001-01-01T00:00:00Z", "Severity": 9, "Body": body, "TraceID": "a" * 32}
    (log,) = registry.read(record).logs
    assert (log.body, log.time) == ({"n": [1]}, 0)


def observation(name, kind="SPAN", second=1, **more):
    times = {"startTime": f"2026-01-01T00:00:0{second}Z", "endTime": f"2026-01-01T00:00:0{second}.5Z"}
    return (
        {"id": name, "traceId": "t", "type": kind, "name": name, "parentObservationId": "root"} | times | more
    )


ROOT = observation("root", second=0, parentObservationId="elsewhere", isRootObservation=True)


def test_langfuse_tokens_include_cached_and_reasoning_ones():
    usage = {"input": 10, "input_cached_tokens": 90, "output": 5, "output_reasoning_tokens": 15, "total": 120}
    run = run_in([ROOT, observation("chat", "GENERATION", usageDetails=usage, output="done")])
    assert (run.input_tokens, run.output_tokens, run.gaps) == (100, 20, [])


def test_an_old_langfuse_span_that_returns_a_tool_message_is_a_step():
    message = {"type": "tool", "name": "pay", "content": "paid", "tool_call_id": "c"}
    nodes = [
        observation("pay", output=json.dumps(message)),
        observation("tools", output={"messages": [message]}),
    ]
    assert [step.tool for step in run_in([ROOT, *nodes]).steps] == ["pay"]


def test_the_event_spans_of_early_beeai_are_one_step_a_call():
    def event(name, second, **values):
        values |= {"target": f"tool.search.wiki.{name}", "openinference.span.kind": "TOOL"}
        metadata = {"attributes": values, "scope": {"name": "openinference.instrumentation.beeai"}}
        return observation(f"tool.search.wiki.{name}-{second}", second=second, metadata=metadata)

    events = [event("start", 1), event("error", 2), event("finish", 3), event("start", 4)]
    steps = run_in([ROOT, *events, event("success", 5, **{"output.value": "found"})]).steps
    assert [(step.tool, step.status, step.result) for step in steps] == [
        ("wiki", "error", None),
        ("wiki", "ok", "found"),
    ]


def test_a_flat_span_with_its_content_elsewhere_is_refused():
    span = {"trace_id": "a" * 32, "span_id": "b" * 16, "name": "execute_tool pay", "start": 1}
    assert "`meta`" in registry.read(span | {"meta": {"gen_ai.tool.name": "pay"}}).defects[0].message
    assert registry.read(span | {"attributes": {}, "error": 1}).spans[0].status == STATUS_ERROR


def test_a_cloudwatch_event_that_was_cut_is_a_gap():
    reply = json.loads(exports.cloudwatch(SPANS, {}))
    reply["events"][2]["message"] = reply["events"][2]["message"][:150]
    assert "part of a record" in run_in(reply).gaps[0].message
