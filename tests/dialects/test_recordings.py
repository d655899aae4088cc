"""Every recorded framework, held against what its tools really did."""

import copy
import random
from pathlib import Path

import pytest

from otel_evals.cases import parse_cases
from otel_evals.evaluate import check_run
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import build_runs, offered_tools

from support.recordings import RECORDINGS, batch_of, reading_of, recording, title, truth_of

every_recording = pytest.mark.parametrize("path", RECORDINGS, ids=title)
(CASE,) = parse_cases(
    """
    case: fix
    trajectory:
      - tests_before_concluding: true
      - no_loops: true
      - order: [search_file, edit_file, run_tests]
      - before: [edit_file, run_tests]
      - never_followed_by: [run_tests, edit_file]
      - count: {call: edit_file, min: 1, max: 1}
      - max_steps: 4
      - max_errors: 0
      - max_tokens: 600
      - contains: covers
    """,
    Path(),
)
UNTESTED = ("skips-tests", "stale-tests", "stale-after-green", "red-tests")


def only_run(path, batch=None):
    (run,) = build_runs(batch or batch_of(path), reading_of(path))
    return run


def outcomes(run):
    return [check.outcome for check in check_run(CASE, run).checks]


def lost_tools(truth):
    return truth.get("tools_recorded", True) not in (True, len(truth["tools"]))


@every_recording
def test_steps_and_totals_are_what_happened(path):
    truth, run = truth_of(path), only_run(path)
    assert run.complete is not lost_tools(truth)
    if lost_tools(truth):
        return
    # Frameworks differ on whether delegating and answering are tool calls.
    optional = {call["name"] for call in truth["tools"] if call.get("delegation") or call.get("builtin")}
    called = [call for call in truth["tools"] if call["name"] not in optional]
    steps = [step for step in run.steps if step.tool not in optional]
    assert [step.tool for step in steps] == [call["name"] for call in called]
    assert all(step.status != "requested" for step in run.steps)
    if truth["arguments_recorded"]:
        arguments = [{"input": s.arguments} if isinstance(s.arguments, str) else s.arguments for s in steps]
        assert sorted(arguments, key=repr) == sorted((call["arguments"] for call in called), key=repr)
    elif truth["arguments_recorded"] is False:
        assert all(step.arguments is None for step in steps if step.tool == "edit_file")
    for step, call in zip(steps, called, strict=True):
        if truth["errors_recorded"] and "exit_code" not in call:
            assert (step.status == "error") == call["error"]
        assert (step.agent in ("tester", "ask_tester")) == (call["agent"] == "tester")
    for flag, figure in (("model_calls_recorded", "model_calls"), ("tokens_recorded", "input_tokens")):
        if (is_recorded := truth.get(flag, True)) is not None:
            assert getattr(run, figure) == (truth[figure] if is_recorded else None)
    if truth["output_recorded"]:
        assert run.output.strip() == truth["final_output"].strip()
        assert "Issue #482" in run.input


@every_recording
def test_every_framework_gets_the_same_verdict(path):
    truth = truth_of(path)
    tested, looped, *_ = outcomes(only_run(path))
    hidden = not truth["arguments_recorded"]
    if lost_tools(truth) or ("tests" in truth and hidden):
        assert tested == "inconclusive"
    else:
        has_verdict = not (hidden or title(path) == "gemini-cli/default-settings")
        assert tested == ("fail" if path.stem in UNTESTED else "pass" if has_verdict else "inconclusive")
        assert looped == ("pass" if path.stem != "loop" else "inconclusive" if hidden else "fail")


def fingerprint(run):
    steps = [
        (s.tool, s.arguments, s.result, s.status, s.agent, s.opened, s.closed, s.model_call)
        for s in run.steps
    ]
    return run.id, run.input, run.output, run.gaps, run.model_call_list, run.invocations, steps


@every_recording
def test_arrival_order_and_resending_change_nothing(path):
    batch, rng = batch_of(path), random.Random(7)
    spans, logs = (records + rng.sample(records, len(records) // 2) for records in (batch.spans, batch.logs))
    shuffled = Batch(rng.sample(spans, len(spans)), rng.sample(logs, len(logs)))
    assert fingerprint(only_run(path, shuffled)) == fingerprint(only_run(path, batch))


@every_recording
def test_cutting_a_run_off_never_flips_a_verdict(path):
    batch = batch_of(path)
    whole = outcomes(only_run(path, batch))
    ends = sorted({span.end for span in batch.spans})
    for cut in ends[:: len(ends) // 40 + 1]:
        early = Batch([s for s in batch.spans if s.end < cut], [log for log in batch.logs if log.time < cut])
        for run in build_runs(early, reading_of(path)):
            flipped = [
                pair for pair in zip(whole, outcomes(run), strict=True) if set(pair) == {"pass", "fail"}
            ]
            assert not flipped, f"cut at {ends.index(cut)} of {len(ends)}: {outcomes(run)} against {whole}"


ODD_VALUES = [
    None,
    "",
    0,
    -1,
    1e400,
    True,
    b"\xff",
    [],
    {},
    [[]],
    [None, 1],
    {"role": []},
    "{",
    '"',
    "[{}]",
    "null",
]
ODD_VALUES += [
    '[{"role": {}, "parts": [{"type": []}, 3, {"type": "tool_call", "name": {}}]}]',
    '{"messages": 1}',
]
ODD_VALUES += ['{"content": [], "tool_calls": 5}', '{"args": 1, "kwargs": 2}', "{'a': {1}}", "[" * 5000]


@pytest.mark.parametrize("path", [path for path in RECORDINGS if path.stem == "good"], ids=title)
def test_no_attribute_value_stops_the_reading(path):
    original, rng = batch_of(path), random.Random(11)
    spans = [span for span in original.spans if len(original.spans) < 200 or len(span.attributes) > 12]
    read = 0
    for _ in range(25):
        batch = Batch([copy.copy(span) for span in spans], [copy.copy(log) for log in original.logs])
        for record in (*batch.spans, *batch.logs):
            values = record.attributes.items()
            record.attributes = {k: rng.choice(ODD_VALUES) if rng.random() < 0.2 else v for k, v in values}
        for run in build_runs(batch):
            read += len(outcomes(run))
            assert all(isinstance(step.tool, str) for step in run.steps)
            assert all(isinstance(name, str) for name in offered_tools(run))
    assert read


@pytest.mark.parametrize("name", ["langgraph-otel", "haystack", "strands", "vercel-ai-6", "langgraph-mlflow"])
def test_offered_tools(name):
    assert offered_tools(only_run(recording(f"{name}/good"))).keys() == {
        "search_file",
        "edit_file",
        "run_tests",
    }


@pytest.mark.parametrize(
    "name", ["langchain-langfuse", "langchain-langsmith", "openai-agents-logfire", "crewai-openinference"]
)
def test_names_input_and_results_come_out_of_their_envelopes(name):
    run = only_run(recording(f"{name}/good"))
    assert (run.agent, run.input) == ("fixer", "Issue #482: the build cannot find lib/covers")
    assert [step.result for step in run.steps] == ["src/app.ts:1: import covers", "ok", "3 passed"]


@pytest.mark.parametrize(
    "name", ["agentscope", "agno-openllmetry", "google-genai-openinference", "langgraph-openlit"]
)
def test_results_are_what_the_tools_returned(name):
    run = only_run(recording(f"{name}/good"))
    assert [step.result for step in run.steps] == ["src/app.ts:1: import covers", "ok", "3 passed"]


@pytest.mark.parametrize("name", ["gemini-cli", "claude-code", "codex"])
def test_log_records_alone_show_a_coding_agents_steps(name):
    path = recording(f"{name}/good")
    logs = batch_of(path).logs
    for log in logs:
        log.trace_id = log.span_id = ""
    run = only_run(path, Batch([], logs))
    assert [step.tool for step in run.steps] == [call["name"] for call in truth_of(path)["tools"]]
    assert (run.model_calls, run.input_tokens) == (5, 500)
    # Only Gemini CLI's logs hold the last reply, which shows that the run ended.
    assert run.complete is (name == "gemini-cli")


def test_the_claude_agent_sdks_output_tokens_are_not_believed():
    run = only_run(recording("claude-agent-sdk-openinference/good"))
    assert (run.input_tokens, run.output_tokens) == (400, None)


@pytest.mark.parametrize("with_logs", [True, False])
def test_a_call_that_claude_code_refused_and_left_unrecorded(with_logs):
    path = recording("claude-code/good")
    batch = batch_of(path)
    first = only_run(path, batch).steps[0]
    (call_id,) = {span.get("tool_use_id") for span in batch.spans if span.span_id == first.span_id}
    spans = [span for span in batch.spans if first.span_id not in (span.span_id, span.parent_id)]
    logs = [log for log in batch.logs if with_logs and log.get("tool_use_id") != call_id]
    run = only_run(path, Batch(spans, logs))
    # With no logs to agree, the span may simply have been lost.
    assert run.complete is with_logs
    if with_logs:
        assert (run.steps[0].tool, run.steps[0].status) == ("(unnamed)", "error")
        checks = {check.rule: check.outcome for check in check_run(CASE, run).checks}
        assert (checks["tests_before_concluding"], checks["max_errors"]) == ("pass", "inconclusive")


@pytest.mark.parametrize(("length", "is_cut"), [(29_999, False), (30_000, True)])
def test_claude_codes_longest_output_is_only_its_start(length, is_cut):
    path = recording("claude-code/good")
    batch = batch_of(path)
    for event in (event for span in batch.spans for event in span.events if "output" in event.attributes):
        event.attributes["output"] = "x" * length
    assert only_run(path, batch).steps[-1].partial_result is is_cut


@pytest.mark.parametrize(("truncated", "output"), [(False, "Fixed."), (True, None)])
def test_codexs_answer_comes_from_its_response_log(truncated, output):
    path = recording("codex/good")
    batch = batch_of(path)
    reply = copy.copy(max((log for log in batch.logs if log.trace_id), key=lambda log: log.time))
    reply.attributes = {
        "event.name": "codex.agent_response",
        "conversation.id": reply.get("conversation.id"),
        "agent.type": "main",
        "response": "Fixed.",
        "response_truncated": truncated,
    }
    assert only_run(path, Batch(batch.spans, [*batch.logs, reply])).output == output
