"""Runs made directly, for rules that read the answer, and rules made by the real loader."""

from pathlib import Path

from otel_evals.cases import parse_cases
from otel_evals.model.run import Gap, Run, Step

LOST = Gap("lost_parent", "a step's parent span is missing")
NEVER_RAN = {"status": "requested", "doubt": "was asked for but never seen to run", "result": None}


def step(tool, arguments=None, **more):
    return {"tool": tool, "arguments": arguments or {}, "result": "ok", "status": "ok", **more}


def answered(output, *steps, **more):
    made = [
        Step(number=n, agent="main", span_id=f"{n:016x}", start=n, end=n, opened=n, closed=n, **fields)
        for n, fields in enumerate(steps, 1)
    ]
    return Run(id="run", output=output, steps=made, **more)


def rule(entry, folder=Path(), **case):
    (loaded,) = parse_cases({"case": "c", "assertions": [entry], **case}, folder)
    return loaded.checks[0].rule


def finding(entry, run, **options):
    return rule(entry, **options).check(run if isinstance(run, Run) else answered(run))


def outcome(entry, run, **options):
    return finding(entry, run, **options).outcome
