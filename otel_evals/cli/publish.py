"""From traces to an exit code, with every report on the way. `check`, `run` and `serve` end here."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from otel_evals.cli import console
from otel_evals.cli.options import Publishing
from otel_evals.cli.report_files import write_report
from otel_evals.evaluate import Evaluator
from otel_evals.model.results import EXIT_CODES, Report
from otel_evals.replay import Replay
from otel_evals.reports import json_output, terminal
from otel_evals.reports.common import advice
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory.reading import Reading

_ROUNDS_IN_TREND = 30


def check_and_publish(
    evaluator: Evaluator,
    traces: Sequence[str],
    reading: Reading,
    publishing: Publishing,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    losses: Sequence[Loss] = (),
    warnings: Sequence[str] = (),
) -> int:
    with ExitStack() as stack:
        with console.progress() as progress:
            replay = stack.enter_context(Replay(traces, reading, jobs, cluster, progress))
            judged = replay.map(evaluator.judge)
        report = evaluator.report(
            judged,
            losses=[*losses, *replay.losses],
            allow_loss=publishing.allow_loss,
            warnings=[*warnings, *replay.warnings],
            traces_without_agent=replay.left_out.traces,
        )
        report = _against_baseline(report, evaluator, publishing)
        _record(report, publishing)
        _print(report, publishing, advice.for_report(report, replay.left_out, publishing.redaction))
        _write_summaries(report, publishing)
        if publishing.html:
            _write_page(publishing.html, report, replay, publishing, evaluator)
    if publishing.export_results:
        _export(report, publishing.label)
    return EXIT_CODES[report.verdict]


def _against_baseline(report: Report, evaluator: Evaluator, publishing: Publishing) -> Report:
    if publishing.baseline is None:
        return report
    from otel_evals.history.baseline import apply_baseline

    left_out = {case.name for case in evaluator.left_out} - {case.name for case in evaluator.cases}
    return apply_baseline(
        report,
        publishing.baseline,
        only_regressions=publishing.only_regressions,
        left_out=left_out,
        drift_tolerance=publishing.drift_tolerance,
    )


def _record(report: Report, publishing: Publishing) -> None:
    if publishing.history:
        from otel_evals.history import record_round

        if warning := record_round(report, publishing.history, label=publishing.label):
            report.warnings.append(warning)


def _print(report: Report, publishing: Publishing, hints: Sequence[str]) -> None:
    console.warn(report.warnings)
    if publishing.output_format == "json":
        console.write(json_output.of_report(report))
        for hint in hints:
            console.tell(hint)
    else:
        console.write(terminal.render(report, console.layout(), hints))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from otel_evals.reports.github import annotations

        # The runner reads commands from both streams, and standard output may be JSON or a file.
        console.write_aside("".join(annotations(report, Path(os.environ.get("GITHUB_WORKSPACE", ".")))))


def _write_summaries(report: Report, publishing: Publishing) -> None:
    if publishing.junit:
        from otel_evals.reports import junit

        write_report(publishing.junit, [junit.render(report)])
    if publishing.markdown:
        from otel_evals.reports import markdown

        write_report(publishing.markdown, [markdown.render(report)])


def _write_page(
    path: Path, report: Report, replay: Replay, publishing: Publishing, evaluator: Evaluator
) -> None:
    from otel_evals.history import trends
    from otel_evals.reports.html import render_report

    names = [case.case for case in report.cases]
    past = trends(publishing.history, names, _ROUNDS_IN_TREND) if publishing.history else {}
    write_report(path, [render_report(report, replay.runs, trends=past, redaction=evaluator.redaction)])


def _export(report: Report, label: str | None) -> None:
    from otel_evals.history.recording import git_commit
    from otel_evals.reports.otlp_events import export

    if warning := export(report, commit=git_commit(), label=label):
        console.warn([warning])
