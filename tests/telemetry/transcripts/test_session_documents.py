"""OpenCode, Gemini CLI and ATIF."""

import json
import sqlite3
from contextlib import closing

import pytest

from otel_evals import read_runs
from otel_evals.model.order import before

from support.process import otel_evals
from support.transcripts import SESSION, gaps, now, outline, run_in, save


def opencode(session_id, *messages, **info):
    return {"info": {"id": session_id, **info}, "messages": list(messages)}


def opencode_message(role, second, *parts, **info):
    time = {"created": second * 1000, "completed": second * 1000 + 900}
    return {"info": {"role": role, "time": time, **info}, "parts": list(parts)}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def tool(name, **metadata):
    state = {"status": "completed", "input": {}, "output": "out", "metadata": metadata}
    return {"type": "tool", "tool": name, "callID": name, "state": state}


def test_opencode_s_exit_codes_tokens_and_compaction(tmp_path):
    tokens = {"input": 20, "output": 5, "reasoning": 3, "cache": {"read": 80, "write": 0}}
    session = opencode(
        "ses_1",
        opencode_message("user", 1, text("Go"), text("file content", synthetic=True)),
        opencode_message(
            "assistant", 2, tool("bash", exit=1), {"type": "step-finish", "tokens": tokens}, tokens=tokens
        ),
        opencode_message("user", 3, {"type": "compaction"}),
        opencode_message("assistant", 4, text("Summary"), summary=True),
        opencode_message("user", 5, text("Continue", synthetic=True)),
        opencode_message("assistant", 6, text("Done."), finish="stop"),
    )
    run = run_in(tmp_path / "export.json", session)
    assert [(turn.input, turn.output) for turn in run.turns] == [("Go", "Done.")]
    assert (outline(run), run.input_tokens, run.output_tokens, run.gaps) == (
        [(1, "bash", "error")],
        100,
        8,
        [],
    )


@pytest.mark.parametrize("per_second", [1000, 1, 1.0])
def test_opencode_s_times_may_be_in_seconds(tmp_path, per_second):
    messages = [opencode_message("user", 0, text("Go")), opencode_message("assistant", 0, text("Done."))]
    for second, message in zip((1_800_000_000, 1_800_000_007), messages, strict=True):
        message["info"]["time"] = dict.fromkeys(("created", "completed"), second * per_second)
    run = run_in(tmp_path / "export.json", opencode("ses_1", *messages))
    assert (run.start // 10**9, run.duration // 10**9) == (1_800_000_000, 7)


def test_opencode_s_child_session_is_a_gap_until_it_is_exported_too(tmp_path):
    def session(own_id, call, **info):
        turn = opencode_message("user", 1, text("Go")), opencode_message("assistant", 2, call)
        return opencode(own_id, *turn, opencode_message("assistant", 3, text("Done.")), **info)

    save(tmp_path / "ses_1.json", session("ses_1", tool("task", sessionId="ses_2")))
    assert "sub-agent" in gaps(run_in(tmp_path))[0][1]
    save(tmp_path / "ses_2.json", session("ses_2", tool("edit"), parentID="ses_1"))
    run = run_in(tmp_path)
    assert ([step.tool for step in run.steps], run.gaps) == (["task", "edit"], [])


def test_opencode_s_folder_is_read_from_its_database_while_it_is_open(tmp_path):
    def insert(session_id, parent_id, call):
        database.execute("INSERT INTO session VALUES (?, ?)", (session_id, parent_id))
        for second, (role, part) in enumerate(
            [("user", text("Go")), ("assistant", call), ("assistant", end)]
        ):
            key, info = f"{session_id}{second}", opencode_message(role, second + 1)["info"]
            database.execute("INSERT INTO message VALUES (?, ?, 0, ?)", (key, session_id, json.dumps(info)))
            database.execute("INSERT INTO part VALUES (?, ?, ?)", (key, key, json.dumps(part)))

    end, tmp_path = text("Done."), tmp_path / "opencode"
    save(tmp_path / "tool-output/tool_1", opencode("ses_9", opencode_message("assistant", 1, tool("cat"))))
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as database:
        database.executescript(
            """PRAGMA journal_mode = wal; CREATE TABLE session (id, parent_id);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, data)"""
        )
        insert("ses_1", None, tool("task", sessionId="ses_2"))
        insert("ses_2", "ses_1", tool("edit"))
        insert("ses_3", None, tool("bash", exit=1))
        assert {run.id: (outline(run), run.gaps) for run in read_runs(tmp_path)} == {
            "ses_1": ([(1, "task", "ok"), (1, "edit", "ok")], []),
            "ses_3": ([(1, "bash", "error")], []),
        }
        assert otel_evals("show", ".", cwd=tmp_path).stderr == ""
        database.execute("DROP TABLE part")
        assert "database cannot be read" in otel_evals("show", "opencode.db", cwd=tmp_path).stderr


def test_opencode_goes_on_after_a_failed_call_unless_the_user_refused_it(tmp_path):
    for error, complete in (("File not found", False), ("The user rejected permission", True)):
        call = tool("read") | {"state": {"status": "error", "input": {}, "error": error}}
        turn = (
            opencode_message("user", 1, text("Go")),
            opencode_message("assistant", 2, call, finish="tool-calls"),
        )
        assert run_in(tmp_path / "export.json", opencode("ses_1", *turn)).complete is complete


def gemini_message(own_id, kind, content, *calls):
    tokens = {"input": 100, "cached": 80, "output": 5, "thoughts": 15}
    return {
        "id": own_id,
        "timestamp": now(),
        "type": kind,
        "content": content,
        "toolCalls": calls,
        "tokens": tokens,
    }


def gemini_call(name, output, status="success", **fields):
    result = [{"functionResponse": {"id": name, "response": {"output": output}}}]
    return {
        "id": name,
        "name": name,
        "args": {},
        "status": status,
        "result": result,
        "timestamp": now(),
        **fields,
    }


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_gemini_s_two_formats_agree(tmp_path, suffix):
    calls = gemini_call("replace", "ok"), gemini_call("run_shell_command", "Output: F\nExit Code: 1")
    messages = [
        gemini_message("0", "info", "An update is there."),
        gemini_message("1", "user", [{"text": "Go"}]),
        gemini_message("2", "gemini", "I will.", *calls, gemini_call("write_file", "no", "cancelled")),
        gemini_message("3", "user", calls[0]["result"]),
        gemini_message("4", "gemini", "Done."),
    ]
    header = {"sessionId": SESSION, "projectHash": "h"}
    updates = [
        *messages[:2],
        messages[2] | {"toolCalls": []},
        {"$set": {"lastUpdated": now()}},
        *messages[2:],
    ]
    records = header | {"messages": messages} if suffix == "json" else [header, *updates, {"$rewindTo": "2"}]
    run = run_in(tmp_path / f"session.{suffix}", records)
    assert outline(run) == [
        (1, "replace", "ok"),
        (1, "run_shell_command", "error"),
        (1, "write_file", "error"),
    ]
    assert before(*run.steps[:2])
    assert (len(run.turns), run.output, run.input_tokens, run.output_tokens, run.gaps) == (
        1,
        "Done.",
        200,
        40,
        [],
    )


def test_what_an_agent_s_side_files_are_called_is_read_in_any_other_folder(tmp_path):
    names = ("chats/a.json", "logs.json", "memory/b.json", f"{SESSION}.jsonl")
    for name in names:
        document = atif(atif_step("a"), session_id=name)
        save(tmp_path / name, [document] if name.endswith(".jsonl") else document)
    assert {run.id for run in read_runs(tmp_path)} == set(names)


def test_gemini_s_sub_agent_is_read_from_its_folder(tmp_path):
    tmp_path /= ".gemini/tmp/shop"

    def session(own_id, call):
        turn = gemini_message("1", "user", "Go"), gemini_message("2", "gemini", "", call)
        return [{"sessionId": own_id, "projectHash": "h"}, *turn, gemini_message("3", "gemini", "Done.")]

    main = session(SESSION, gemini_call("invoke_agent", "ok", agentId="child"))
    save(tmp_path / f"chats/session-2026-01-01T10-00-{SESSION[:8]}.jsonl", main)
    assert not run_in(tmp_path).complete
    save(tmp_path / f"chats/{SESSION}/child.jsonl", session("child", gemini_call("complete_task", "ok"))[:-1])
    save(tmp_path / "tool-outputs/session-1/cat.txt", main[0] | {"sessionId": "other", "messages": main[1:]})
    run = run_in(tmp_path)
    assert ([step.tool for step in run.steps], run.gaps) == (["invoke_agent", "complete_task"], [])


def test_gemini_s_reply_that_has_no_calls_yet_is_no_end(tmp_path):
    lines = [gemini_message("1", "user", "Go"), gemini_message("2", "gemini", "")]
    assert not run_in(tmp_path / "s.jsonl", [{"sessionId": SESSION, "projectHash": "h"}, *lines]).complete


def atif(*steps, **fields):
    opening = {"source": "user", "message": "Go"}
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "a"}, "steps": [opening, *steps], **fields}


def atif_step(name, **result):
    observation = {"results": [{"source_call_id": name, "content": "ok", **result}]}
    call = {"tool_call_id": name, "function_name": name, "arguments": {}}
    return {"source": "agent", "message": "", "tool_calls": [call], "observation": observation}


def test_atif_has_an_order_and_no_durations(tmp_path):
    finish = {
        "source": "agent",
        "tool_calls": [{"function_name": "finish", "arguments": {"message": "Done."}}],
    }
    run = run_in(tmp_path / "trajectory.json", atif(atif_step("a"), atif_step("b"), finish))
    assert before(*run.steps[:2])
    assert (run.output, run.start, run.end, run.gaps) == ("Done.", None, None, [])


def test_actions_in_text_are_read_if_they_are_keystrokes_and_are_otherwise_a_gap(tmp_path):
    screen = {"source": "agent", "observation": {"results": [{"content": "$ ls"}]}}
    plan = json.dumps({"commands": [{"keystrokes": "cd /\n"}, {"keystrokes": "ls\n"}]})
    run = run_in(tmp_path / "t.json", atif(screen | {"message": plan}))
    assert [(step.arguments["keystrokes"], step.result) for step in run.steps] == [
        ("cd /\n", None),
        ("ls\n", "$ ls"),
    ]
    assert run.complete
    assert not run_in(tmp_path / "t.json", atif(screen | {"message": "```bash\nls\n```"})).complete


def test_atif_s_continuations_and_sub_agents_are_joined(tmp_path):
    reference = [{"trajectory_path": "trajectory.subagent-1.json"}]
    first = atif_step("delegate", subagent_trajectory_ref=reference)
    save(tmp_path / "trajectory.json", atif(first, continued_trajectory_ref="trajectory.cont-1.json"))
    assert len(run_in(tmp_path).gaps) == 2
    save(tmp_path / "trajectory.subagent-1.json", atif(atif_step("inner")))
    save(tmp_path / "trajectory.cont-1.json", atif(first | {"is_copied_context": True}, atif_step("later")))
    run = run_in(tmp_path)
    assert (outline(run), run.gaps) == ([(1, name, "ok") for name in ("delegate", "inner", "later")], [])
    assert before(*run.steps[1:])


def test_a_sign_of_a_call_that_is_not_shown_is_a_gap(tmp_path):
    asking = opencode_message("assistant", 2, finish="tool-calls")
    contents = (
        ("user", "Go"),
        ("gemini", ""),
        ("user", gemini_call("replace", "ok")["result"]),
        ("gemini", "Done."),
    )
    messages = [gemini_message(str(number), *one) for number, one in enumerate(contents)]
    for session in (
        opencode("ses_1", opencode_message("user", 1, text("Go")), asking, opencode_message("assistant", 3)),
        {"sessionId": SESSION, "messages": messages},
        atif(atif_step("a"), atif_step("b") | {"source": "user"}),
    ):
        ((_, message),) = gaps(run_in(tmp_path / "session.json", session))
        assert "call" in message
