import gzip
import json

import pytest

from otel_evals import read_runs
from otel_evals.model.order import before
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import read_records
from otel_evals.telemetry.files.sources import TraceFile

from support.process import otel_evals, otel_evals_json
from support.spans import verdict
from support.transcripts import (
    SESSION,
    answered,
    asked,
    claude_line,
    edited,
    gaps,
    outline,
    ran_tests,
    returned,
    run_in,
    said,
    save,
    used,
)

POLICY = "{case: c, match: all, trajectory: [{tests_before_concluding: true}, {never_calls: [WebFetch]}]}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "projects/shop" / f"{SESSION}.jsonl"


def delegation(**details):
    task = asked("task", "Task", {"prompt": "Mend it", "subagent_type": "fixer"})
    side = {"isSidechain": True, "agentId": "a1"}
    child = [said("Mend it", **side), *edited(**side), answered("Mended.", **side)]
    result = returned("task", toolUseResult={"agentId": "a1", "totalToolUseCount": 1} | details)
    return task, child, result


def test_a_reply_split_over_lines_counts_once_with_its_last_usage(path):
    lines = [
        said("Look"),
        answered("I will.", reply="m", output_tokens=1),
        asked("a", "Read", reply="m", output_tokens=1),
        asked("b", "Grep", reply="m", output_tokens=30),
        returned("b"),
        returned("a"),
        answered("Seen."),
    ]
    run = run_in(path, [*lines, lines[2]])
    assert (run.id, run.model_calls, run.input_tokens, run.output_tokens) == (SESSION, 2, 200, 50)
    assert (run.input, run.output, run.gaps) == ("Look", "Seen.", [])
    assert not before(*run.steps)


def test_calls_that_change_things_run_in_order_whatever_the_times_say(path):
    late = [asked("a", "Edit", reply="m"), asked("b", "Bash", reply="m"), returned("a"), returned("b")]
    early = used("Read", timestamp="2020-01-01T00:00:00Z")
    edit, command, read = run_in(path, [said("Go"), *late, *early, answered("Done.")]).steps
    assert before(edit, command)
    assert before(command, read)


def test_only_the_user_s_own_messages_start_turns(path):
    notice = "<task-notification><summary>done</summary></task-notification>"
    lines = [
        said("<command-name>/context</command-name>"),
        said("<local-command-stdout>42k</local-command-stdout>"),
        said(
            [
                {"type": "text", "text": "<system-reminder>x</system-reminder>"},
                {"type": "text", "text": "One"},
            ]
        ),
        *used("Skill"),
        said("Base directory for this skill", isMeta=True),
        claude_line("attachment", attachment={"type": "queued_command", "prompt": "And this"}),
        claude_line("system", subtype="compact_boundary"),
        said("Summary", isCompactSummary=True),
        answered("Waiting."),
        said(notice),
        answered("First."),
        said("Two"),
        said([{"type": "text", "text": "[Request interrupted by user]"}]),
        answered("No response requested.", model="<synthetic>"),
        said("<command-name>/review</command-name><command-args>7</command-args>"),
        said("Review the pull request", isMeta=True),
        answered("Third."),
    ]
    run = run_in(path, lines)
    assert [(turn.input, turn.output) for turn in run.turns] == [
        ("One", "First."),
        ("Two", None),
        ("/review 7", "Third."),
    ]
    assert list(run.turns[0].added_inputs) == ["And this", notice]
    assert (run.model_calls, run.gaps) == (4, [])


def test_failures_keep_their_output_and_a_stub_is_only_part_of_one(path):
    stub = "<persisted-output>\nOutput too large. Preview:\n..."
    lines = [said("Go"), *used("Bash", content="Exit code 2\nboom", error=True), *used("Bash", content=stub)]
    failed, long = run_in(path, [*lines, answered("Done.")]).steps
    assert (failed.status, failed.exit_code, failed.result) == ("error", 2, "Exit code 2\nboom")
    assert (long.status, long.partial_result) == ("ok", True)


def test_an_api_error_ends_the_turn_unless_the_agent_went_on(path):
    error = answered("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    assert run_in(path, [said("Go"), *used("Read"), error]).error == "API Error: 529"
    assert run_in(path, [said("Go"), error, answered("Done.")]).error is None


def test_a_result_may_be_written_before_its_call(path):
    run = run_in(path, [said("Go"), *reversed(used("Read")), answered("Done.")])
    assert (outline(run), run.gaps) == ([(1, "Read", "ok")], [])
    assert "result of a call" in gaps(run_in(path, [said("Go"), returned("x"), answered("Done.")]))[0][1]


@pytest.mark.parametrize(
    ("line", "is_gap"),
    [
        (claude_line("weather", title="sunny"), False),
        (claude_line("echo", toolUseId="known", name="Read", input={}), False),
        (claude_line("action", name="Bash", input={"command": "rm"}), True),
        (claude_line("assistant-v2", rows=[{"type": "tool_use", "id": "x"}]), True),
        (claude_line("call-started", toolUseId="x", name="Bash", input={}), True),
        (claude_line("assistant", message={"content": [{"type": "code_execution_call"}]}), True),
        (claude_line("assistant", message={"content": 7}), True),
        (claude_line("attachment", attachment={"type": "hook_success", "command": "lint"}), False),
        (claude_line("attachment", attachment={"type": "new", "rows": [{"type": "tool_use"}]}), True),
        (claude_line("progress", data={"type": "new", "rows": [{"type": "tool_use"}]}), True),
    ],
)
def test_an_unknown_line_is_a_gap_of_its_turn_if_it_may_hold_a_call(path, line, is_gap):
    first = [said("One"), asked("known", "Read"), returned("known"), line, answered("Done.")]
    run = run_in(path, [*first, said("Two"), answered("Done.")])
    assert [gap.turn for gap in run.gaps] == ([1] if is_gap else [])


@pytest.mark.parametrize("place", ["own folder", "beside", "progress", "both", "inline"])
def test_a_sub_agent_s_calls_are_found_wherever_the_version_keeps_them(path, place):
    task, child, result = delegation()
    progress = [
        claude_line("progress", parentToolUseID="task", data={"agentId": "a1", "message": line})
        for line in child[:-1]
    ]
    if place in ("own folder", "both"):
        save(path.with_suffix("") / "subagents/agent-a1.jsonl", child)
    elif place == "beside":
        save(path.with_name("agent-a1.jsonl"), child)
    inside = {"progress": progress, "both": progress, "inline": child}.get(place, [])
    save(path, [said("Go"), task, *inside, result, answered("Done.")])
    for run in (run_in(path), run_in(path.parent)):
        assert [(step.tool, step.agent) for step in run.steps] == [("Task", "claude-code"), ("Edit", "fixer")]
        assert (run.steps[1].parent.tool, run.output, run.gaps) == ("Task", "Done.", [])


def test_a_sub_agent_whose_calls_are_missing_is_a_gap(path):
    task, child, result = delegation(totalToolUseCount=2)
    lines = [said("Go"), task, result, answered("Done.")]
    assert "neither" in gaps(run_in(path, lines))[0][1]
    save(path.with_suffix("") / "subagents/agent-a1.jsonl", child)
    assert "more calls" in gaps(run_in(path, lines))[0][1]


def test_a_sub_agent_that_no_call_names_still_counts(path):
    lines = [said("Go"), *(child := delegation()[1]), answered("Done.")]
    save(path.with_suffix("") / "subagents/agent-a1.jsonl", child)
    run = run_in(path, [lines[0], lines[-1]])
    assert (outline(run), run.output, len(run.turns)) == ([(1, "Edit", "ok")], "Done.", 1)


def test_printed_stream_json_is_read_without_times(path):
    lines = [{"type": "system", "subtype": "init"}, *used("Read"), answered("Done."), {"type": "result"}]
    keep = ("type", "subtype", "message")
    run = run_in(
        path, [{key: line[key] for key in keep if key in line} | {"session_id": "s"} for line in lines]
    )
    assert (run.id, outline(run), run.output, run.start) == ("s", [(1, "Read", "ok")], "Done.", None)


def test_a_torn_line_is_a_loss_and_a_gap(path):
    save(path, [said("Go"), *used("Read"), answered("Done.")])
    path.write_bytes(path.read_bytes() + b'{"type":"assistant","mess')
    with pytest.warns(UserWarning, match="lost"):
        run = run_in(path)
    assert (len(run.steps), len(run.gaps), [loss.kind for loss in run.losses]) == (1, 1, ["torn_record"])


def test_a_copy_is_the_same_run_however_it_was_saved(path):
    lines = [said("Olá"), *used("Read"), answered("Done.")]
    text = save(path, lines).read_text(encoding="utf-8")
    path.with_name("copy.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    path.with_name("windows.jsonl").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert run_in(path.parent).complete
    path.with_name("array.json").write_text(json.dumps(lines, indent=1), encoding="utf-8")
    assert {(run.input, len(run.steps), run.complete) for run in read_runs(path.parent)} == {("Olá", 1, True)}


def test_the_projects_folder_is_checked_with_all_that_lies_in_it(path, tmp_path):
    task, child, result = delegation()
    picture = {"type": "image", "source": {"data": "A" * 400_000}}
    opening = {"parentUuid": None} | said([picture, {"type": "text", "text": "Go"}])
    save(path, [opening, task, result, *ran_tests(), answered("Done.")])
    own = path.with_suffix("")
    save(own / "subagents/agent-a1.jsonl", child)
    save(own / "subagents/agent-a1.meta.json", {"agentType": "fixer"})
    save(own / "tool-results/toolu_1.txt", {"trace_id": "a" * 32, "span_id": "b" * 16, "attributes": {}})
    save(path.with_name("sessions-index.json"), {"version": 1, "entries": [{"sessionId": SESSION}]})
    save(path.with_name("only-a-title.jsonl"), [{"type": "summary", "summary": "x", "leafUuid": "u"}])
    save(path.with_name("only-commands.jsonl"), [said("<command-name>/exit</command-name>")])
    save(path.with_name("never-answered.jsonl"), [said("Hello?", sessionId="other")])
    path.with_name("empty.jsonl").touch()
    (own.with_name("memory")).mkdir()
    (own.with_name("memory") / "MEMORY.md").write_text("Notes", encoding="utf-8")
    save(own.with_name(SESSION.replace("4", "5")) / "tool-results/toolu_2.json", [said("Cat"), answered("x")])
    (tmp_path / "policy.yaml").write_text(POLICY, encoding="utf-8")
    report = otel_evals_json("check", "policy.yaml", "projects", cwd=tmp_path)
    assert (report["verdict"], [run["id"] for run in report["cases"][0]["runs"]]) == ("pass", [SESSION])


def test_a_session_that_grows_gives_the_same_run_when_it_is_read_again(path):
    lines = [said("Go"), *used("Read"), answered("Done.")]
    source = TraceFile(path.name, str(path), save(path, lines).stat().st_size)
    earlier = [record.batch for record in read_records(source, Notes())]
    save(path, [*lines, said("More"), *edited()])
    assert [record.batch for record in read_records(source, Notes())] == earlier


@pytest.mark.parametrize(
    ("command", "end", "outcome"),
    [
        ("pytest", "completed (exit code 0)", "pass"),
        ("pytest", "failed with exit code 1", "fail"),
        ("pytest | tail", "completed (exit code 0)", "inconclusive"),
    ],
)
def test_a_notice_gives_the_verdict_of_tests_in_the_background(path, command, end, outcome):
    tests = used(
        "Bash", {"command": command}, "Command running in background with ID: b1x. Output is in a file."
    )
    notice = f'<task-notification><task-id>b1x</task-id><summary>Background command "t" {end}</summary>'
    run = run_in(path, [said("Go"), *edited(), *tests, answered("Wait."), said(notice), answered("Done.")])
    assert verdict("tests_before_concluding: true", run) == outcome


def test_lines_that_are_read_apart_are_never_complete(path):
    path = save(path, [said("Go"), *used("Read"), answered("Done.")]).rename(path.with_suffix(".log"))
    path.write_bytes(b"Starting\n" * 40 + path.read_bytes())
    assert {run.complete for run in read_runs(path)} == {False}


def test_the_limit_of_turns_ends_a_session_in_an_error(path):
    limit = claude_line("attachment", attachment={"type": "max_turns_reached"})
    run = run_in(path, [said("Go"), *used("Read"), limit])
    assert ("--max-turns" in run.error, run.gaps) == (True, [])


def test_a_workflow_s_agents_are_its_own_and_a_gap_when_they_are_gone(path):
    lines = [said("Go"), asked("w", "Workflow"), returned("w", toolUseResult={"runId": "wf_1"})]
    assert "sub-agent" in gaps(run_in(path, [*lines, answered("Done.")]))[0][1]
    save(path.with_suffix("") / "subagents/workflows/wf_1/agent-a1.jsonl", delegation()[1])
    run = run_in(path)
    assert (run.steps[1].tool, run.steps[1].parent.tool, run.gaps) == ("Edit", "Workflow", [])


def test_an_export_with_a_type_and_a_session_id_is_no_transcript(tmp_path):
    observation = {"id": "o", "traceId": "t", "type": "TOOL", "name": "pay", "sessionId": "s"}
    observation |= {"startTime": "2026-01-01T00:00:00Z", "parentObservationId": None, "level": "DEFAULT"}
    for name in ("rows.json", "rows.jsonl"):
        assert [step.tool for step in run_in(tmp_path / name, [observation]).steps] == ["pay"]


def test_a_refused_file_is_told_what_it_resembles(tmp_path):
    (tmp_path / "runs.csv").write_text("id,run_type,parent_run_id\n1,tool,\n", encoding="utf-8")
    message = otel_evals("show", "runs.csv", cwd=tmp_path).stderr
    assert "most resembles LangSmith" in message
    assert all(name in message for name in ("OTLP", "ClickHouse", "Codex"))
