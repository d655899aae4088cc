"""Shapes that Claude Code and Codex give to long values and to MCP tools."""

import json

import pytest

from otel_evals import read_runs
from otel_evals.dialects.builtin.codex import exit_code_in
from otel_evals.telemetry.records import Event

from support.process import FIXTURES
from support.spans import agent, log, run, span, tool, tools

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


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "opencode"])
def test_a_command_that_exits_with_1_is_an_error_for_every_agent(name):
    (recorded,) = read_runs(FIXTURES / "producers" / name / "red-tests.jsonl")
    assert [step.status for step in recorded.steps].count("error") == 1
    assert recorded.steps[-1].status == "error"


def test_an_exit_code_in_a_commands_own_output_is_not_the_commands():
    header = "Chunk ID: a\nWall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n"
    assert exit_code_in(f"{header}Process exited with code 1\n") is None


def test_a_step_has_the_profile_of_its_dialect_or_else_of_the_outermost_agent():
    assert claude_step("Bash", {}, {}).profile == "claude-code"
    spans = agent("a", None, 0, 9, "codex"), agent("b", "a", 1, 8, "helper"), tool("c", "b", 2, 3, "Bash")
    assert run(*spans).steps[0].profile == "codex"


@pytest.mark.parametrize(
    ("details", "expected"),
    [({"mcp_server_name": "db", "mcp_tool_name": "drop"}, "mcp__db__drop"), ({}, "(unnamed)")],
)
def test_claude_code_names_an_mcp_tool_in_its_parameters(details, expected):
    values = {"tool_name": "mcp_tool", "tool_parameters": json.dumps(details)}
    turn = span("a", None, 0, 9, name="claude_code.interaction", scope=CLAUDE)
    assert tools(run(turn, log("tool_result", "a", 2, values, scope=CLAUDE))) == [expected]
