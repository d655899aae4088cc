import json

import pytest

from support.spans import verdict
from support.transcripts import gaps, now, outline, run_in

OWN_ID = "019f5500-c2a3-7ab3-b156-31d8a92b0204"


def line(kind, **payload):
    return {"timestamp": now(), "type": kind, "payload": payload}


def item(kind, **fields):
    return line("response_item", type=kind, **fields)


def event(kind, **fields):
    return line("event_msg", type=kind, **fields)


def message(role, text):
    return item("message", role=role, content=[{"type": "output_text", "text": text}])


def prompt(text):
    context = message("user", "<environment_context>x</environment_context>")
    return [event("task_started"), context, message("user", text), event("user_message", message=text)]


def called(name, output, *between, call_id="c", **fields):
    call = item("function_call", name=name, arguments='{"cmd": "make"}', call_id=call_id, **fields)
    return [call, *between, item("function_call_output", call_id=call_id, output=output)]


def ending(text):
    return [event("agent_message", message=text), message("assistant", text), event("task_complete")]


def tokens(total):
    usage = {"input_tokens": 100, "cached_input_tokens": 80, "output_tokens": 20}
    return event(
        "token_count", info={"total_token_usage": {"total_tokens": total}, "last_token_usage": usage}
    )


@pytest.fixture
def read(tmp_path):
    return lambda *lines, **session: run_in(
        tmp_path / "rollout.jsonl", [line("session_meta", id=OWN_ID, **session), *lines]
    )


def test_what_is_recorded_twice_counts_once(read):
    history = line("compacted", replacement_history=[called("exec_command", "")[0]["payload"]])
    run = read(
        *prompt("One"),
        *called("apply_patch", "Done", event("patch_apply_end", call_id="c", success=True)),
        *(event("token_count", info=None), tokens(120), tokens(120), history),
        *ending("First."),
        tokens(240),
        line("session_meta", id="resumed"),
        *prompt("Two"),
        tokens(360),
        *ending("Second."),
    )
    assert [(turn.input, turn.output) for turn in run.turns] == [("One", "First."), ("Two", "Second.")]
    assert (run.id, outline(run), run.gaps) == (OWN_ID, [(1, "apply_patch", "ok")], [])
    assert [(call.input_tokens, call.cached_tokens) for call in run.model_call_list] == [(100, 80)] * 3


@pytest.mark.parametrize(
    ("output", "status", "exit_code"),
    [
        ("Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\n", "error", 2),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nthe build failed: twice", "ok", 0),
        (json.dumps({"output": "boom", "metadata": {"exit_code": 1}}), "error", 1),
        (
            [{"type": "input_text", "text": "Script completed\n"}, {"type": "input_text", "text": "x"}],
            "ok",
            None,
        ),
        ("apply_patch verification failed: no such file", "error", None),
        ("aborted by user after 3s", "error", None),
    ],
)
def test_the_outcome_is_read_from_the_output(read, output, status, exit_code):
    (step,) = read(*prompt("Go"), *called("exec_command", output), *ending("Done.")).steps
    assert (step.status, step.exit_code) == (status, exit_code)


def test_hosted_mcp_and_scripted_tools_are_steps(read):
    invocation = {"server": "db", "tool": "drop", "arguments": {}}
    nested = event("mcp_tool_call_end", call_id="exec-1", invocation=invocation, result={"Err": "no"})
    run = read(
        *prompt("Go"),
        event("web_search_end", call_id="ws_1", query="q"),
        item("web_search_call", status="completed", action={"query": "q"}),
        *called("run", "ok", namespace="mcp__ci"),
        *called("exec", "Script completed", nested, call_id="d"),
        *ending("Done."),
    )
    assert [step[1:] for step in outline(run)] == [
        ("web_search", "ok"),
        ("mcp__ci__run", "ok"),
        ("exec", "ok"),
        ("mcp__db__drop", "error"),
    ]


def test_a_fork_leaves_out_its_parent_s_turn_and_knows_that_it_had_one(read, tmp_path):
    session = line("session_meta", id=OWN_ID, forked_from_id="parent")
    started = event("task_started", turn_id="019f5500-1c5a-7d92-8003-0144abefe502")
    copied = [started, *prompt("Old")[1:], *called("old", "ok"), tokens(120)]
    copied.append(event("task_started", turn_id="019f5500-c31b-7583-b814-ee8d04adda7a"))
    restamped = [one | {"timestamp": session["timestamp"]} for one in copied]
    own = [*prompt("New")[1:], *called("new", "ok"), tokens(240), *ending("Done.")]
    run = run_in(tmp_path / "fork.jsonl", [session, *restamped, *own])
    assert (run.input, outline(run), run.input_tokens) == ("New", [(1, "new", "ok")], 100)
    assert run.memory.partial


def test_an_aborted_turn_is_over_and_an_unknown_item_is_a_gap(read):
    run = read(*prompt("Go"), called("exec_command", "")[0], event("turn_aborted"))
    assert (outline(run), run.gaps) == ([(1, "exec_command", "requested")], [])
    assert "`tool_batch`" in gaps(read(*prompt("Go"), item("tool_batch"), *ending("Done.")))[0][1]


def test_a_tool_that_code_mode_calls_is_not_taken_for_unused(read):
    code = "const r = await tools.mcp__shop__refund({id: 1}); text(r)"
    run = read(
        *prompt("Refund it"),
        item("custom_tool_call", name="exec", input=code, call_id="c"),
        item("custom_tool_call_output", call_id="c", output="done"),
        *ending("Done."),
    )
    assert verdict("never_calls: mcp__shop__refund", run) == "inconclusive"
    assert verdict("never_calls: mcp__shop__cancel", run) == "pass"


@pytest.mark.parametrize(
    ("told", "is_gap"),
    [
        (event("exec_command_end", call_id="x", command=["rm"]), True),
        (event("item_completed", item={"type": "FileChange", "id": "x"}), True),
        (event("browser_action", name="click", arguments={}), True),
        (event("exec_command_end", call_id="c", command=["make"]), False),
        (event("exec_command_end", call_id="x", command=["ls"], source="user_shell"), False),
        (event("item_completed", item={"type": "Reasoning", "id": "x"}), False),
        (event("context_compacted"), False),
    ],
)
def test_a_call_that_only_an_event_shows_is_a_gap(read, told, is_gap):
    assert bool(read(*prompt("Go"), *called("exec_command", ""), told, *ending("Done.")).gaps) is is_gap
