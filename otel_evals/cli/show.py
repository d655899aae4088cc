"""Defines `otel-evals show`, which prints what otel-evals reads in some traces."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
from msgspec import Struct

from otel_evals.cli import console, options
from otel_evals.cli.report_files import ReportPath, remove_reports, write_report
from otel_evals.cli.suggested_commands import same_traces
from otel_evals.errors import OtelEvalsError
from otel_evals.evaluate.run_filter import RunFilter
from otel_evals.model.redaction import NO_CONTENT, SHOW_ALL, Redaction
from otel_evals.model.run import Run
from otel_evals.replay import Replay
from otel_evals.reports import show_json, tree
from otel_evals.reports.common import advice
from otel_evals.reports.common.diagnosis import Lack, lacks, summary
from otel_evals.reports.common.layout import Layout
from otel_evals.trajectory.reading import Reading


class _PrintedRun(Struct, frozen=True, gc=False):
    """A run as it comes back from a worker: only what will be printed."""

    id: str
    packed: bytes
    """Compressed, since nothing can be printed until the last run has been read and they are in order."""
    lacks: Sequence[Lack] = ()


@click.command("show")
@click.argument("traces", nargs=-1, required=True)
@click.option(
    "--run", "prefix", default="", metavar="ID", help="Show only the run whose id is ID, or starts with it."
)
@options.filter_options
@options.reading_options
@options.format_option
@click.option("--html", type=ReportPath(), help="Also write a self-contained page that draws each run.")
@options.content_option
@options.jobs_option
def command(
    traces: tuple[str, ...],
    prefix: str,
    run_filter: RunFilter,
    reading: Reading,
    output_format: str,
    html: Path | None,
    redaction: Redaction,
    jobs: int | None,
) -> None:
    """Print each run as a tree, with what its telemetry lacks.

    TRACES are files or folders, in any supported format, or - for standard input.

    Start here with a new agent: it names the convention it found, the rules that the telemetry cannot
    decide, and the settings that record more.

    \b
    Examples:
      otel-evals show traces/
      otel-evals show traces/ --run 4bf92f35
      otel-evals show store/ --since 1h --where user.id=42
    """
    remove_reports([html] if html else [])
    # Only `show` prints secrets, and only to its standard output.
    printed = redaction if redaction.withholds else SHOW_ALL
    layout = None if output_format == "json" else console.layout()
    with ExitStack() as stack:
        with console.progress() as progress:
            replay = stack.enter_context(Replay(traces, reading, jobs, progress=progress))
            drawn = replay.map(
                partial(_draw, prefix=prefix, run_filter=run_filter, layout=layout, redaction=printed)
            )
        runs = [run for run in drawn if run]
        runs = [run for run in runs if run.id == prefix] or runs
        console.warn(replay.remarks)
        if drawn and not runs:
            problem = f"--run {prefix}: no{' selected' if run_filter else ''} run's id starts like that"
            raise OtelEvalsError(problem if prefix else advice.none_selected(len(drawn)))
        if layout is None:
            head = show_json.Shown(
                traces_without_agent=replay.left_out.traces, losses=replay.losses, warnings=replay.warnings
            )
            console.write(show_json.document(head, (zlib.decompress(run.packed) for run in runs)))
            if not runs:
                console.tell(advice.no_agent(replay.left_out, printed))
        else:
            console.write(_text(runs, replay, layout, printed))
        if html:
            from otel_evals.reports.html import render_runs

            again = replay.runs(run.id for run in runs)
            page = render_runs(
                again,
                redaction=redaction,
                traces=same_traces(traces),
                lost=replay.losses,
                warnings=replay.warnings,
            )
            write_report(html, page)


def _draw(
    run: Run, *, prefix: str, run_filter: RunFilter, layout: Layout | None, redaction: Redaction
) -> _PrintedRun | None:
    """Returns a run as text or, with no layout, as JSON. `--run` also takes the id that a report gave it."""
    if not (run.id.startswith(prefix) or (prefix and NO_CONTENT.run_id(run).startswith(prefix))):
        return None
    if run_filter and run_filter.selects(run) is False:
        return None
    run = redaction.run(run)
    if layout is None:
        return _PrintedRun(run.id, zlib.compress(show_json.as_json(run), 1))
    text = tree.render(run, layout=layout)
    return _PrintedRun(run.id, zlib.compress(text.encode(), 1), lacks(run))


def _text(runs: Sequence[_PrintedRun], replay: Replay, layout: Layout, redaction: Redaction) -> Iterator[str]:
    if not runs:
        yield from layout.paragraphs(advice.no_agent(replay.left_out, redaction))
        return
    for run in runs:
        yield f"{zlib.decompress(run.packed).decode()}\n"
    yield from summary([run.lacks for run in runs], layout)
    if replay.left_out.traces:
        yield from layout.paragraph(advice.without_agent(replay.left_out))
