"""Reads and checks runs from Python, as the command line does."""

import os
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from otel_evals.cases import Case, load_cases
from otel_evals.dialects.custom import load_convention
from otel_evals.evaluate import Evaluator
from otel_evals.in_process.capture import Capture
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.model.variants import Variant, merge_variants
from otel_evals.replay import Replay
from otel_evals.reports import terminal
from otel_evals.reports.context import ReportContext
from otel_evals.runner.matrix import stored_variants
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory import Reading

FilePath = str | os.PathLike[str]


def read_runs(
    traces: FilePath | Iterable[FilePath],
    *,
    group_by: str | None = None,
    conventions: FilePath | Iterable[FilePath] = (),
) -> list[Run]:
    """Returns the runs in trace files or folders, in order of start.

    What was skipped or lost is a warning. Each run also carries the losses, so that `check` counts them
    however the list is filtered.
    """
    own = tuple(load_convention(Path(path)) for path in _paths(conventions))
    runs, losses = _read(traces, Reading(group_by=group_by, conventions=own))
    for run in runs:
        run.losses = losses
    return runs


def _read(traces: FilePath | Iterable[FilePath], reading: Reading) -> tuple[list[Run], list[Loss]]:
    with Replay(_paths(traces), reading, jobs=1, pause_gc=False) as replay:
        runs = replay.map(lambda run: run)
    for remark in replay.remarks:
        warnings.warn(remark, stacklevel=3)
    return runs, replay.losses


def check(
    cases: Case | Iterable[Case] | FilePath,
    runs: Run | Iterable[Run] | Capture | FilePath,
    *,
    case: str | None = None,
    holdout: bool = False,
    allow_loss: bool = False,
) -> Report:
    """Checks runs against cases. The keywords are `--case`, `--holdout` and `--allow-loss`."""
    if isinstance(cases, str | os.PathLike):
        cases = load_cases(cases)
    cases = [cases] if isinstance(cases, Case) else list(cases)
    chosen = [one for one in cases if holdout or not one.holdout]
    evaluator = Evaluator(chosen, only=case, left_out=[one for one in cases if one.holdout and not holdout])
    losses: list[Loss] = []
    if isinstance(runs, str | os.PathLike):
        if variants := stored_variants(_paths(runs)):
            check_one = partial(check, cases, case=case, holdout=holdout, allow_loss=allow_loss)
            return merge_variants([Variant(values, check_one(folder)) for folder, values in variants.items()])
        runs, losses = _read(runs, Reading())
    elif isinstance(runs, Capture | Run):
        runs = [runs.run if isinstance(runs, Capture) else runs]
    judged, carried = [], {}
    for run in runs:
        judged.append(evaluator.judge(run))
        carried[id(run.losses)] = run.losses  # The runs of one reading share one list.
    losses += dict.fromkeys(loss for shared in carried.values() for loss in shared)
    return evaluator.report(judged, losses=losses, allow_loss=allow_loss)


def explain(report: Report) -> str:
    """Returns the report as `otel-evals check` prints it, in plain text."""
    return terminal.render(report, ReportContext(hints=report.warnings)).rstrip("\n")


def _paths(paths: FilePath | Iterable[FilePath]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
