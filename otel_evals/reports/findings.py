"""What went wrong in a case, with the runs that went wrong in the same way put together."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from otel_evals.model.results import CaseResult, CheckResult, RunResult, StepLine
from otel_evals.model.text import printable

Kind = Literal["fail", "inconclusive", "tolerated", "warn", "review"]
"""`tolerated` is a blocking check that did not pass, in a case that passed all the same."""

_KINDS: tuple[Kind, ...] = ("fail", "inconclusive", "tolerated", "warn", "review")
_PARTICULARS = re.compile(r"\b[0-9a-f]{16,32}\b|\d[\d,.]*")
_STEPS_BEFORE, _STEPS_AFTER = 2, 1


class Way(Struct):
    """Runs whose messages differ only in figures and ids, and the first of them."""

    run: RunResult
    check: CheckResult
    runs: int = 0


class Problem(Struct):
    """One rule with one outcome, over a case's runs."""

    case: CaseResult
    kind: Kind
    line: int | None
    ways: list[Way]
    """The commonest first."""

    @property
    def check(self) -> CheckResult:
        return self.ways[0].check

    @property
    def runs(self) -> int:
        return sum(way.runs for way in self.ways)

    @property
    def place(self) -> str:
        return place(self.case.file, self.line)


def place(file: str | None, line: int | None) -> str:
    return printable(f"{file}:{line}" if file and line else file or "")


def unpassed(run: RunResult) -> Iterator[tuple[int | None, CheckResult]]:
    """Each check that did not pass, with its index. A crashed agent counts as one, with no index."""
    if run.failure:
        yield None, CheckResult("agent", "block", "fail", run.failure, ())
    for index, check in enumerate(run.checks):
        if check.outcome != "pass":
            yield index, check


def problems(case: CaseResult, runs: Iterable[RunResult] | None = None) -> list[Problem]:
    """The gravest first, then in the case file's order."""
    grouped: dict[tuple[int | None, str], dict[str, Way]] = {}
    shapes: dict[str, str] = {}
    for run in case.runs if runs is None else runs:
        for index, check in unpassed(run):
            if (shape := shapes.get(check.message)) is None:
                shape = shapes[check.message] = _PARTICULARS.sub("#", check.message)
            grouped.setdefault((index, check.outcome), {}).setdefault(shape, Way(run, check)).runs += 1
    found = []
    for index, outcome in sorted(grouped, key=lambda key: -1 if key[0] is None else key[0]):
        ways = sorted(grouped[index, outcome].values(), key=lambda way: -way.runs)
        line = case.rules[index].line if index is not None and case.rules else case.line
        found.append(Problem(case, _kind(case, ways[0].check), line, ways))
    return sorted(found, key=lambda problem: _KINDS.index(problem.kind))


def _kind(case: CaseResult, check: CheckResult) -> Kind:
    if check.severity != "block":
        return check.severity
    if case.verdict == "pass":
        return "tolerated"
    return "fail" if check.outcome == "fail" else "inconclusive"


def steps_around(way: Way) -> list[StepLine]:
    """The part of the run's excerpt that belongs to this check."""
    near = {step + offset for step in way.check.steps for offset in range(-_STEPS_BEFORE, _STEPS_AFTER + 1)}
    return [line for line in way.run.excerpt if line.number in near]
