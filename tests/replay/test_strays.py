"""What belongs to no trace."""

import json

import pytest

from otel_evals.replay import Replay
from otel_evals.trajectory import Reading

from support.process import FIXTURES, otel_evals_json
from support.traces import request, spans, wire_attributes, write_traces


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


def losses_beside_a_good_run(folder, *requests):
    write_traces(folder / "t.jsonl", request(spans(["read"])), *requests)
    with Replay([str(folder)], Reading()) as replay:
        replay.map(id)
    return [(loss.kind, loss.count) for loss in replay.losses]


@pytest.mark.parametrize("producer", ["openai-plain", "google-adk", "bedrock-botocore", "openai-openlit"])
def test_a_run_of_which_only_the_logs_arrived_is_a_loss(tmp_path, producer):
    lines = (FIXTURES / "producers" / producer / "good.jsonl").read_text(encoding="utf-8").splitlines()
    logs = [one for one in map(json.loads, lines) if "resourceLogs" in one]
    assert [kind for kind, _ in losses_beside_a_good_run(tmp_path, *logs)] == ["lost_spans"]


@pytest.mark.parametrize(
    ("name", "attributes", "losses"),
    [
        ("ToolCall", {}, [("unknown_convention", 2)]),
        ("step", {"acme.tool_name": "drop"}, [("unknown_convention", 2)]),
        ("GET /tools", {"http.request.method": "GET"}, []),
        ("list tools", {}, []),
    ],
)
def test_a_trace_of_an_unknown_agent_is_a_loss(tmp_path, name, attributes, losses):
    span = {"spanId": "d" * 16, "name": name, "attributes": wire_attributes(attributes)}
    strangers = request([span | {"traceId": letter * 32} for letter in "ce"])
    assert losses_beside_a_good_run(tmp_path, strangers) == losses
