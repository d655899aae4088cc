"""Goes from traces to an exit code, with every report on the way. `check`, `run` and `serve` end here."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import click

from otel_evals.cli import console
from otel_evals.cli.options import Publishing
from otel_evals.cli.report_files import removed_on_error, write_report
from otel_evals.evaluate import Evaluator
from otel_evals.evaluate.run_filter import ALL_RUNS, RunFilter
from otel_evals.history.baseline import apply_baseline
from otel_evals.history.recording import git_commit, record_round
from otel_evals.model.results import EXIT_CODES, Report
from otel_evals.replay import Replay
from otel_evals.reports import otlp_events
from otel_evals.reports.common import advice
from otel_evals.reports.common.losses import lines as loss_lines
from otel_evals.reports.context import ReportContext
from otel_evals.reports.registry import reporters_to
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory.reading import Reading


def check_and_publish(
    evaluator: Evaluator,
    traces: Sequence[str],
    reading: Reading,
    publishing: Publishing,
    *,
    run_filter: RunFilter = ALL_RUNS,
    jobs: int | None = None,
    cluster: str | None = None,
    losses: Sequence[Loss] = (),
    warnings: Sequence[str] = (),
    to_export: Callable[[Report], Report] = lambda report: report,
) -> int:
    """Checks the traces, writes every report that was asked for, and returns the exit code."""
    with removed_on_error(publishing.files.values()), ExitStack() as stack:
        with console.progress() as progress:
            replay = stack.enter_context(Replay(traces, reading, jobs, cluster, progress))
            found = replay.map(
                partial(evaluator.judge_selected, run_filter) if run_filter else evaluator.judge
            )
        judged = [run for run in found if run is not None]
        unsure = sum(run.maybe_selected for run in judged)
        report = evaluator.report(
            judged,
            losses=[*losses, *replay.losses],
            allow_loss=publishing.allow_loss,
            warnings=[*advice.on_unsure_selection(unsure), *warnings, *replay.warnings],
            traces_without_agent=replay.left_out.traces,
        )
        report.summary.runs_not_selected = len(found) - len(judged)
        report = against_baseline(report, evaluator, publishing)
        if publishing.history and (
            warning := record_round(report, publishing.history, label=publishing.label)
        ):
            report.warnings.append(warning)
        context = ReportContext(
            layout=console.layout(),
            hints=advice.for_report(report, replay.left_out, publishing.redaction),
            runs=replay.runs,
            redaction=evaluator.redaction,
            history=publishing.history,
        )
        _print(report, context, publishing.output_format)
        for name, path in publishing.files.items():
            write_report(path, reporters_to("file")[name].render(report, context))
        if publishing.export_results:
            delivery = otlp_events.export(to_export(report), commit=git_commit(), label=publishing.label)
            console.warn(delivery.warnings)
    return EXIT_CODES[report.verdict]


def against_baseline(report: Report, evaluator: Evaluator, publishing: Publishing) -> Report:
    """Returns the report with the comparison and the verdicts that `--baseline` gives, if there is one."""
    if publishing.baseline is None:
        return report
    left_out = {case.name for case in evaluator.left_out} - {case.name for case in evaluator.cases}
    return apply_baseline(
        report,
        publishing.baseline,
        only_regressions=publishing.only_regressions,
        left_out=left_out,
        drift_tolerance=publishing.drift_tolerance,
    )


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
