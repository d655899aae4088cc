"""What belongs to no trace."""

import pytest

from otel_evals.replay import Replay
from otel_evals.trajectory import Reading

from support.process import otel_evals_json
from support.traces import request, spans, write_traces


def test_a_span_with_no_trace_at_all_keeps_the_round_from_passing(tmp_path):
    (tmp_path / "case.yaml").write_text("case: c\ntrajectory: [never_calls: drop]\n")
    write_traces(tmp_path / "t.jsonl", request(spans(["read"])), request([{"name": "execute_tool drop"}]))
    report = otel_evals_json("check", "case.yaml", "t.jsonl", cwd=tmp_path)
    assert report["verdict"] == "inconclusive"
    assert [(loss["kind"], loss["where"]) for loss in report["losses"]] == [
        ("unreadable_span", "t.jsonl, line 2")
    ]


def test_an_unreadable_span_may_be_the_agent_of_a_trace_that_shows_none(tmp_path):
    (tmp_path / "case.yaml").write_text("case: c\ntrajectory: [never_calls: drop]\n")
    server = {"traceId": "c" * 32, "spanId": "d" * 16, "name": "POST /chat"}
    broken = server | {"spanId": "e" * 16, "endTimeUnixNano": "later"}
    write_traces(tmp_path / "t.jsonl", request(spans(["read"])), request([server, broken]))
    assert otel_evals_json("check", "case.yaml", "t.jsonl", cwd=tmp_path)["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("event", "body", "kinds"),
    [
        ("gen_ai.choice", '{"message": {"tool_calls": [{"function": {"name": "drop"}}]}}', ["untraced_log"]),
        ("gen_ai.tool.message", "dropped", ["untraced_log"]),
        ("gen_ai.evaluation.result", "pass", []),
        ("", "starting the tool_call handler", []),
    ],
)
def test_a_call_in_a_log_record_of_no_trace_is_a_loss(tmp_path, event, body, kinds):
    logs = [{"logRecords": [{"eventName": event, "body": {"stringValue": body}}]}]
    write_traces(tmp_path / "t.jsonl", request(spans(["read"])), {"resourceLogs": [{"scopeLogs": logs}]})
    with Replay([str(tmp_path)], Reading()) as replay:
        replay.map(id)
    assert [loss.kind for loss in replay.losses] == kinds


def test_other_json_with_a_key_of_tempos_is_no_trace(tmp_path):
    write_traces(tmp_path / "t.jsonl", request(spans(["read"])))
    (tmp_path / "settings.json").write_text('{"batches": 32}')
    assert len(otel_evals_json("show", ".", cwd=tmp_path)["runs"]) == 1
