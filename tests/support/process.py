"""The command line as users meet it: a process."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
COMMAND = [sys.executable, "-m", "otel_evals"]


def environment(**more):
    """The machine's own OpenTelemetry, CI and terminal settings would change what the command does."""
    inherited = ("OTEL_", "GITHUB_", "OPENAI_", "FORCE_COLOR", "NO_COLOR", "COLUMNS")
    return {key: value for key, value in os.environ.items() if not key.startswith(inherited)} | more


def otel_evals(*arguments, cwd, env=None, **options):
    """Run the command in `cwd`, which receives its history."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=environment(**(env or {})),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )


def otel_evals_json(*arguments, cwd, **options):
    done = otel_evals(arguments[0], "--format", "json", *arguments[1:], cwd=cwd, **options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)
