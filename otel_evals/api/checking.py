"""Reading and checking runs from Python, as the command line does."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from otel_evals.cases import Case, load_cases
from otel_evals.dialects.custom import load_convention
from otel_evals.evaluate import Evaluator
from otel_evals.in_process.capture import Capture
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.replay import Replay
from otel_evals.reports import terminal
from otel_evals.reports.common.layout import Layout
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory import Reading

Place = str | os.PathLike[str]


class Runs(list[Run]):
    """The runs that were read from files, with the evidence in those files that is in none of them."""

    def __init__(self, runs: Iterable[Run], losses: Iterable[Loss]) -> None:
        super().__init__(runs)
        self.losses = list(losses)


def read_runs(
    traces: Place | Iterable[Place], *, group_by: str | None = None, conventions: Place | Iterable[Place] = ()
) -> Runs:
    """The runs in trace files or folders, in order of start. What was skipped or damaged is a warning."""
    own = tuple(load_convention(Path(path)) for path in _paths(conventions))
    with Replay(_paths(traces), Reading(group_by=group_by, conventions=own), jobs=1) as replay:
        runs = replay.map(lambda run: run)
    for warning in replay.warnings:
        warnings.warn(warning, stacklevel=2)
    return Runs(runs, replay.losses)


def check(
    cases: Case | Iterable[Case] | Place,
    runs: Run | Iterable[Run] | Capture | Place,
    *,
    case: str | None = None,
    holdout: bool = False,
    allow_loss: bool = False,
) -> Report:
    """Judge runs. `case` binds them all to that one case; `holdout` brings in the held-out cases."""
    if isinstance(cases, str | os.PathLike):
        cases = load_cases(cases)
    cases = [cases] if isinstance(cases, Case) else list(cases)
    chosen = [one for one in cases if holdout or not one.holdout]
    evaluator = Evaluator(chosen, only=case, left_out=[one for one in cases if one.holdout and not holdout])
    found = _runs(runs)
    losses = found.losses if isinstance(found, Runs) else ()
    return evaluator.report(map(evaluator.judge, found), losses=losses, allow_loss=allow_loss)


def explain(report: Report) -> str:
    """The report as `otel-evals check` prints it, in plain text."""
    return "\n".join(terminal.render(report, Layout(), report.warnings))


def _runs(given: Run | Iterable[Run] | Capture | Place) -> Iterable[Run]:
    if isinstance(given, str | os.PathLike):
        return read_runs(given)
    if isinstance(given, Capture):
        return [given.run]
    return [given] if isinstance(given, Run) else given


def _paths(places: Place | Iterable[Place]) -> list[str]:
    return [os.fspath(place) for place in ([places] if isinstance(places, str | os.PathLike) else places)]
