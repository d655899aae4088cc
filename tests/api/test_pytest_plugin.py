"""The fixture, in a real pytest process."""

import subprocess
import sys

import pytest

from support.process import environment

TESTS = """
import asyncio, json
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from otel_evals.in_process.sdk_logs import logs_module

logs, sdk_logs = logs_module("logs"), logs_module("sdk.logs")
logs.set_logger_provider(sdk_logs.LoggerProvider())
LogRecord = getattr(sdk_logs, "LogRecord", logs.LogRecord)

def act(*tools, tracer=trace.get_tracer("agent")):
    with tracer.start_as_current_span("invoke_agent fixer"):
        for tool in tools:
            with tracer.start_as_current_span(f"execute_tool {tool}") as step:
                step.set_attribute("gen_ai.tool.call.result", "ok")
        with tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
            reply = LogRecord(event_name="gen_ai.choice", body={"message": {"content": "Fixed."}})
            logs.get_logger("agent").emit(reply)

def test_good(trajectory):
    act("edit_file", "run_tests")
    trajectory.assert_rules({"before": ["edit_file", "run_tests"]}, max_steps=2, contains="Fixed")
    trajectory.assert_case("cases.yaml", "fix")

def test_async_on_a_private_provider(trajectory):
    provider = TracerProvider()
    trajectory.watch(provider)
    asyncio.run(asyncio.to_thread(act, "search", tracer=provider.get_tracer("agent")))
    with pytest.warns(UserWarning, match="max_steps"):
        trajectory.assert_rules({"max_steps": 0, "severity": "warn"}, exactly=["search"])
    with pytest.warns(UserWarning, match="Did you mean 'search'"):
        trajectory.assert_rules(never_calls="serch")

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_under_an_async_runner(trajectory, anyio_backend):
    await asyncio.to_thread(act, "search", "edit_file")
    trajectory.assert_rules([{"calls": ["search"]}], max_steps=1, among="edit_*", max_errors=0)
    trajectory.assert_rules(every="edit_*", given={"found": "search"}, require="found.status == 'ok'", turn=1)
    trajectory.assert_rules(calls="deploy", when={"calls": "push"}, because="Pushed work is deployed.")

def test_stale(trajectory):
    act("run_tests", "edit_file")
    trajectory.assert_case("cases.yaml", "fix")

def test_silent(trajectory):
    trajectory.assert_rules(never_calls=["drop"])

def test_misspelt(trajectory):
    trajectory.assert_rules(max_step=3)
"""
CASES = """
cases:
  - {case: fix, trajectory: [tests_before_concluding: true]}
  - {case: other, trajectory: [max_steps: 0]}
"""


def run_pytest(folder, *options):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    return subprocess.run(
        command, cwd=folder, env=environment(), capture_output=True, encoding="utf-8"
    ).stdout


@pytest.mark.parametrize("options", [(), ("-n", "2")], ids=["alone", "xdist"])
def test_failures_are_explained_as_on_the_command_line(tmp_path, options):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_agent.py").write_text(TESTS)
    (tmp_path / "tests/cases.yaml").write_text(CASES)
    printed = run_pytest(tmp_path, *options)
    assert "3 failed, 3 passed" in printed
    assert "after the last test run at step 1" in printed
    assert "▶ 2  edit_file" in printed
    assert "no telemetry arrived" in printed
    assert "trajectory.watch(provider)" in printed
    assert "loader.py" not in printed
    assert "Did you mean 'max_steps'?" in printed


def test_a_project_that_does_not_use_it_loads_nothing(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    ours = {m for m in sys.modules if m.startswith(('otel_evals', 'opentelemetry', 'msgspec'))}\n"
        "    assert ours == {'otel_evals', 'otel_evals.pytest_plugin'}\n"
    )
    assert "1 passed" in run_pytest(tmp_path)
