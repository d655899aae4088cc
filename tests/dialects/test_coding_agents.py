"""Shapes that Claude Code and Codex give to long values and to MCP tools."""

import json

import pytest

from otel_evals.telemetry.records import Event

from support.spans import log, run, span, tools

CLAUDE = "com.anthropic.claude_code"
LONG = "x = 1\n" * 200
SHORTENED = f"{LONG[:128]}…[{len(LONG)} chars]"


def claude_step(name, logged, output):
    call = {"tool_name": name, "tool_use_id": "u1"}
    logged = {key: json.dumps(value) for key, value in logged.items()}
    (step,) = run(
        span("a", None, 0, 9, name="claude_code.interaction", scope=CLAUDE),
        span(
            "b",
            "a",
            1,
            2,
            call,
            name="claude_code.tool",
            scope=CLAUDE,
            events=[Event("tool.output", 0, output)],
        ),
        log("tool_result", "a", 2, call | logged, scope=CLAUDE),
    ).steps
    return step


def test_a_long_command_is_whole():
    logged = {"tool_input": {"command": SHORTENED, "timeout": 9}, "tool_parameters": {"full_command": LONG}}
    step = claude_step("Bash", logged, {"output": ""})
    assert (step.arguments, step.partial_arguments) == ({"command": LONG, "timeout": 9}, False)


@pytest.mark.parametrize("cut", [{}, {"content_truncated": True}])
def test_a_long_file_is_whole_unless_its_span_cut_it(cut):
    logged = {"tool_input": {"file_path": "a.py", "content": SHORTENED}}
    step = claude_step("Write", logged, {"file_path": "a.py", "content": LONG} | cut)
    assert (step.arguments.get("content"), step.partial_arguments) == ((None, True) if cut else (LONG, False))


def codex_call(span_id, start, end, name, namespace="functions"):
    values = {"tool_name": namespace.removeprefix("functions") + name, "call_id": span_id, "aborted": False}
    ready = Event("codex.tool_result_ready", 0, {"tool_name": name, "tool_namespace": namespace})
    return span(span_id, "a", start, end, values, scope="codex", events=[ready])


def codex_run(*spans):
    return run(span("a", None, 0, 99, name="session_task.turn", scope="codex"), *spans)


@pytest.mark.parametrize(
    ("namespace", "name", "expected"),
    [
        ("mcp__ci", "run_tests", "mcp__ci__run_tests"),
        ("mcp__ci__", "run_tests", "mcp__ci__run_tests"),
        ("multi_agent_v1", "wait_agent", "wait_agent"),
        ("functions", "exec_command", "exec_command"),
    ],
)
def test_codex_names_a_tool_apart_from_its_namespace(namespace, name, expected):
    assert tools(codex_run(codex_call("b", 1, 2, name, namespace))) == [expected]
