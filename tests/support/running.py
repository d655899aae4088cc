"""Runs `otel-evals run` as a process, and reads its report."""

import sys
from pathlib import Path

from support.process import otel_evals_json

WORKING_AGENT = [sys.executable, str(Path(__file__).with_name("working_agent.py")), "{input}"]


def python(code):
    return [sys.executable, "-c", code]


def run(folder, cases, *arguments, **options):
    (folder / "cases.yaml").write_text(cases, encoding="utf-8")
    return otel_evals_json("run", "cases.yaml", *arguments, cwd=folder, **options)


def verdicts(report):
    return {case["case"]: sorted(run["verdict"] for run in case["runs"]) for case in report["cases"]}


def replayed(folder, store="store"):
    """Returns the report that `check` makes of a round's store."""
    return otel_evals_json("check", "cases.yaml", store, cwd=folder)
