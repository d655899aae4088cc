"""GitHub Actions annotations, each on its rule's line in the case file."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from otel_evals.model.results import CaseResult, Report
from otel_evals.model.text import printable
from otel_evals.reports.common import figures
from otel_evals.reports.common.explanation import block
from otel_evals.reports.common.findings import Account, Problem, accounts, gravest_first
from otel_evals.reports.common.layout import Layout, inert

_MOST_OF_A_LEVEL = 10  # GitHub drops any more from one step.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report, workspace: Path) -> Iterator[str]:
    """Workflow commands, one a line. GitHub wants paths from `workspace`, the root of the checkout."""
    found = gravest_first(accounts(report))
    errors = (line for account in found for line in _errors(account, workspace))
    warnings = (
        _of_problem("warning", account.case, problem, workspace)
        for account in found
        for problem in account.of_kind("warn")
    )
    yield from islice(errors, _MOST_OF_A_LEVEL)
    yield from islice(warnings, _MOST_OF_A_LEVEL)


def _errors(account: Account, workspace: Path) -> Iterator[str]:
    case = account.case
    problems = account.of_kind("fail", "inconclusive")
    for problem in problems:
        yield _of_problem("error", case, problem, workspace)
    if account.verdict != "pass" and not problems:
        yield _command("error", case, case.line, account.verdict, figures.reason(account), workspace)


def _of_problem(level: str, case: CaseResult, problem: Problem, workspace: Path) -> str:
    _, *lines = block(case, [problem], Layout(), set())
    outcome = "failed" if problem.check.outcome == "fail" else "is inconclusive"
    message = "\n".join(line.removeprefix("  ") for line in lines)
    return _command(level, case, problem.line, f"{problem.check.rule} {outcome}", message, workspace)


def _command(
    level: str, case: CaseResult, line: int | None, title: str, message: str, workspace: Path
) -> str:
    properties = {
        "file": case.file and _from_workspace(Path(case.file), workspace),
        "line": line,
        "title": f"{printable(case.case, 150)}: {title}",
    }
    listed = ",".join(
        f"{key}={inert(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items() if value
    )
    return f"::{level} {listed}::{inert(message).translate(_IN_MESSAGE)}\n"


def _from_workspace(file: Path, workspace: Path) -> str:
    file, workspace = file.resolve(), workspace.resolve()
    return printable((file.relative_to(workspace) if file.is_relative_to(workspace) else file).as_posix())
