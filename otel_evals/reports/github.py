"""Writes GitHub Actions annotations, each on its rule's line in the case file."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from otel_evals.model.results import CaseResult, Report
from otel_evals.model.text import printable
from otel_evals.reports.common import figures, losses
from otel_evals.reports.common.explanation import block
from otel_evals.reports.common.layout import Layout, inert
from otel_evals.reports.common.problems import CaseStatus, Problem, case_statuses, gravest_first
from otel_evals.reports.context import NO_CONTEXT, ReportContext

_MOST_OF_A_LEVEL = 10  # GitHub drops any more from one step.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report, _context: ReportContext = NO_CONTEXT) -> str:
    """Returns the annotations for the job that this process runs in."""
    return "".join(annotations(report, Path(os.environ.get("GITHUB_WORKSPACE", "."))))


def annotations(report: Report, workspace: Path) -> Iterator[str]:
    """Yields workflow commands, one a line. GitHub wants paths from `workspace`, the root of the checkout."""
    found = gravest_first(case_statuses(report))
    errors: Iterator[str] = (line for status in found for line in _errors(status, workspace))
    warnings: Iterator[str] = (
        _of_problem("warning", status.case, problem, workspace)
        for status in found
        for problem in status.of_kind("warn")
    )
    if report.losses and report.losses_allowed:
        warnings = chain([_of_losses("warning", report)], warnings)
    elif report.losses:
        errors = chain([_of_losses("error", report)], errors)
    yield from islice(errors, _MOST_OF_A_LEVEL)
    yield from islice(warnings, _MOST_OF_A_LEVEL)


def _of_losses(level: str, report: Report) -> str:
    return _command(level, {"title": losses.heading(report)}, "\n".join(losses.lines(report)))


def _errors(status: CaseStatus, workspace: Path) -> Iterator[str]:
    case = status.case
    problems = status.of_kind("fail", "inconclusive")
    for problem in problems:
        yield _of_problem("error", case, problem, workspace)
    if status.verdict != "pass" and not problems:
        yield _on_line("error", case, case.line, status.verdict, figures.reason(status), workspace)


def _of_problem(level: str, case: CaseResult, problem: Problem, workspace: Path) -> str:
    _, *lines = block(case, [problem], Layout(), set())
    outcome = "failed" if problem.check.outcome == "fail" else "is inconclusive"
    message = "\n".join(line.removeprefix("  ") for line in lines)
    return _on_line(level, case, problem.line, f"{problem.check.rule} {outcome}", message, workspace)


def _on_line(
    level: str, case: CaseResult, line: int | None, title: str, message: str, workspace: Path
) -> str:
    properties = {
        "file": case.file and _from_workspace(Path(case.file), workspace),
        "line": line,
        "title": f"{printable(case.case, 150)}: {title}",
    }
    return _command(level, properties, message)


def _command(level: str, properties: Mapping[str, object], message: str) -> str:
    listed = ",".join(
        f"{key}={inert(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items() if value
    )
    return f"::{level} {listed}::{inert(message).translate(_IN_MESSAGE)}\n"


def _from_workspace(file: Path, workspace: Path) -> str:
    file, workspace = file.resolve(), workspace.resolve()
    return printable((file.relative_to(workspace) if file.is_relative_to(workspace) else file).as_posix())
