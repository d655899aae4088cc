"""Goes from traces to a verdict, with every report on the way. `check`, `run` and `serve` end here."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
from msgspec import Struct, field

from otel_evals.cli import console
from otel_evals.cli.options import Publishing
from otel_evals.cli.report_files import removed_on_error, write_report
from otel_evals.cli.suggested_commands import same_traces
from otel_evals.evaluate import Evaluator
from otel_evals.evaluate.run_filter import ALL_RUNS, RunFilter
from otel_evals.history.baseline import apply_baseline, baseline_for
from otel_evals.history.recording import git_commit, record_round
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.model.variants import Variant, label_of, merge_variants
from otel_evals.replay import Replay
from otel_evals.reports import otlp_events
from otel_evals.reports.common import advice
from otel_evals.reports.common.losses import lines as loss_lines
from otel_evals.reports.context import ReportContext
from otel_evals.reports.registry import reporters_to
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory.reading import Reading


class Traces(Struct, frozen=True):
    """Names the traces of one round, with what is already known about them."""

    paths: Sequence[str]
    losses: Sequence[Loss] = ()
    warnings: Sequence[str] = ()
    values: dict[str, str] = field(default_factory=dict)
    """The round's variant of a matrix."""


def check_and_publish(
    evaluator: Evaluator,
    rounds: Sequence[Traces],
    reading: Reading,
    publishing: Publishing,
    *,
    kept_in: Sequence[str | Path],
    run_filter: RunFilter = ALL_RUNS,
    jobs: int | None = None,
    cluster: str | None = None,
    to_export: Callable[[Report], Report] = lambda report: report,
) -> Report:
    """Checks one round, or each round of a matrix, and writes every report that was asked for.

    `kept_in` names the files and folders in which the traces can be read afterwards.
    """
    with removed_on_error(publishing.files.values()), ExitStack() as stack:
        replays, variants = [], []
        for traces in rounds:
            with console.progress() as progress:
                replays.append(stack.enter_context(Replay(traces.paths, reading, jobs, cluster, progress)))
                report = _check(evaluator, replays[-1], traces, run_filter, allow_loss=publishing.allow_loss)
            report = against_baseline(report, evaluator, publishing, traces.values)
            label = _label(publishing, traces.values)
            if publishing.history and (warning := record_round(report, publishing.history, label=label)):
                report.warnings.append(warning)
            variants.append(Variant(traces.values, report))
        is_matrix = bool(rounds[0].values)
        report = merge_variants(variants) if is_matrix else variants[0].report
        context = ReportContext(
            layout=console.layout(),
            hints=advice.for_report(report, replays[0].left_out, publishing.redaction),
            runs=partial(_runs_in, replays),
            redaction=evaluator.redaction,
            history=publishing.history,
            traces=same_traces(kept_in),
            variants=variants if is_matrix else (),
        )
        _print(report, context, publishing.output_format)
        for name, path in publishing.files.items():
            write_report(path, reporters_to("file")[name].render(report, context))
        for variant in variants if publishing.export_results else ():
            label = _label(publishing, variant.values)
            console.warn(
                otlp_events.export(to_export(variant.report), commit=git_commit(), label=label).warnings
            )
    return report


def against_baseline(
    report: Report, evaluator: Evaluator, publishing: Publishing, values: Mapping[str, str] | None = None
) -> Report:
    """Returns the report with the comparison and the verdicts that `--baseline` gives, if there is one."""
    if publishing.baseline is None:
        return report
    left_out = {case.name for case in evaluator.left_out} - {case.name for case in evaluator.cases}
    return apply_baseline(
        report,
        baseline_for(publishing.baseline, values or {}),
        only_regressions=publishing.only_regressions,
        left_out=left_out,
        drift_tolerance=publishing.drift_tolerance,
    )


def _check(
    evaluator: Evaluator, replay: Replay, traces: Traces, run_filter: RunFilter, *, allow_loss: bool
) -> Report:
    judge = partial(evaluator.judge_selected, run_filter) if run_filter else evaluator.judge_all
    tally = evaluator.tally(replay.stream(judge))
    return evaluator.report_on(
        tally,
        losses=[*traces.losses, *replay.losses],
        allow_loss=allow_loss,
        warnings=[*advice.on_unsure_selection(tally.maybe_selected), *traces.warnings, *replay.warnings],
        traces_without_agent=replay.left_out.traces,
    )


def _label(publishing: Publishing, values: Mapping[str, str]) -> str | None:
    return " ".join(filter(None, (publishing.label, label_of(values)))) or None


def _runs_in(replays: Sequence[Replay], ids: Iterable[str]) -> Iterator[Run]:
    wanted = list(ids)
    return (run for replay in replays for run in replay.runs(wanted))


def _print(report: Report, context: ReportContext, output_format: str) -> None:
    for_people = output_format == "text"
    # Notes go to standard error before the report, and must not bury a loss.
    if report.warnings or not for_people:
        for line in loss_lines(report):
            console.tell(line, click.style("lost: ", fg="yellow", bold=True))
    console.warn(report.warnings)
    rendered = reporters_to("stdout")[output_format].render(report, context)
    console.write([rendered.removesuffix("\n")] if isinstance(rendered, str) else rendered)
    for hint in () if for_people else context.hints:
        console.tell(hint)
    # A CI runner reads commands from both streams, and standard output may be JSON or a file.
    for variable, reporter in reporters_to("ci_log").items():
        if os.environ.get(variable) == "true":
            rendered = reporter.render(report, context)
            console.write_aside(rendered if isinstance(rendered, str) else b"".join(rendered).decode())
