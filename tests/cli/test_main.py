import os
import re
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from support.process import COMMAND, environment, otel_evals
from support.traces import request, spans, write_traces

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, signals or terminals")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "cases.yaml").write_text("case: café\ntrajectory:\n  - never_calls: [b]\n", encoding="utf-8")
    write_traces(tmp_path / "bad.jsonl", request(spans(["a", {"tool": "b", "args": {"q": "日本"}}])))
    write_traces(tmp_path / "good.jsonl", request(spans(["a"])))
    return tmp_path


def command_after(code):
    """The command line, in a process that first runs `code`."""
    return [sys.executable, "-c", f"{code}\nfrom otel_evals.cli import main\nmain()"]


def main_after(code, *arguments, cwd):
    command = [*command_after(code), *arguments]
    return subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, encoding="utf-8")


def test_help_and_version(tmp_path):
    assert otel_evals("--version", cwd=tmp_path).stdout == f"otel-evals {version('otel-evals')}\n"
    done = otel_evals("-h", cwd=tmp_path)
    assert done.returncode == 0
    assert "Check recorded traces against cases." in done.stdout


def test_a_mistyped_command_is_bad_usage(tmp_path):
    done = otel_evals("chek", cwd=tmp_path)
    assert done.returncode == 2
    assert "Did you mean 'check'?" in done.stderr


@pytest.mark.parametrize("error", ["KeyError", "EOFError"])
def test_a_crash_exits_4(folder, error):
    sabotage = (
        f"import otel_evals.cases\ndef fail(_): raise {error}('boom')\notel_evals.cases.load_cases = fail"
    )
    done = main_after(sabotage, "check", "cases.yaml", "good.jsonl", cwd=folder)
    assert done.returncode == 4
    assert f"{error}: " in done.stderr
    assert "not a verdict" in done.stderr


def test_plain_check_imports_no_heavy_library(folder):
    listing = "import atexit, sys\natexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = main_after(listing, "check", "cases.yaml", "bad.jsonl", cwd=folder)
    assert done.returncode == 1
    imported = {name.partition(".")[0] for name in done.stderr.split()}
    assert "click" in imported
    assert not imported & {"jinja2", "networkx", "aiohttp", "grpc", "jsonschema", "opentelemetry", "requests"}
    assert "rich.console" not in done.stderr.split()


def test_a_console_that_is_not_utf8(folder):
    done = otel_evals("check", "cases.yaml", "bad.jsonl", cwd=folder, env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1
    assert done.stdout.startswith("x caf\\xe9")
    assert "  > 2  b" in done.stdout


def on_a_terminal(*arguments, cwd, command=COMMAND, **env):
    import pty

    ours, theirs = pty.openpty()
    env = environment(TERM="xterm", **env)
    subprocess.run([*command, *arguments], cwd=cwd, env=env, stdout=theirs, stderr=theirs)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return shown


@posix_only
def test_colour_only_on_a_terminal_that_wants_it(folder):
    arguments = "check", "cases.yaml", "bad.jsonl"
    assert "\x1b[31m✗" in on_a_terminal(*arguments, cwd=folder)
    assert "\x1b" not in on_a_terminal(*arguments, cwd=folder, NO_COLOR="1")
    assert "\x1b" not in otel_evals(*arguments, cwd=folder).stdout


@posix_only
def test_progress_is_drawn_only_on_a_terminal_and_then_wiped(folder):
    at_once = "from otel_evals.cli import console\nconsole._PROGRESS_DELAY = 0"
    arguments = "check", "cases.yaml", "good.jsonl"
    shown = on_a_terminal(*arguments, cwd=folder, command=command_after(at_once), NO_COLOR="1")
    assert re.search(r"Reading \d+ MB of traces .*%.*\x1b\[2K✓ café", shown, re.DOTALL)
    assert main_after(at_once, *arguments, cwd=folder).stderr == ""


@posix_only
@pytest.mark.parametrize("output_format", ["text", "json"])
def test_a_closed_pipe_changes_neither_verdict_nor_reports(folder, output_format):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "check", "cases.yaml", "good.jsonl", "--junit", "j.xml", "--format", output_format]
    done = subprocess.run(command, cwd=folder, env=environment(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert 'tests="1"' in (folder / "j.xml").read_text(encoding="utf-8")


@posix_only
def test_closed_streams_do_not_change_the_verdict(folder):
    command = ["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *COMMAND, "check", "cases.yaml", "good.jsonl"]
    assert subprocess.run(command, cwd=folder, env=environment()).returncode == 0


@posix_only
def test_ctrl_c_is_no_verdict(folder):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*COMMAND, "check", "cases.yaml", "-"], cwd=folder, env=environment(), **pipes
    ) as process:
        # More than a pipe holds, so the write returns only once the command is reading.
        process.stdin.write(b"\n" * 2**21)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=60)
    assert (process.returncode, said.strip()) == (130, b"Interrupted.")
