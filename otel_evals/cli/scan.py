"""Defines `otel-evals scan`, which finds common faults in traces with no case written."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from otel_evals.cli import console, options
from otel_evals.cli.report_files import ReportPath, remove_reports, write_report
from otel_evals.cli.suggested_commands import reading_arguments, same_traces, shell_words
from otel_evals.evaluate.run_filter import RunFilter
from otel_evals.model.redaction import Redaction
from otel_evals.model.text import counted, printable
from otel_evals.replay import Replay
from otel_evals.reports import json_output
from otel_evals.reports import scan as scan_text
from otel_evals.reports.common import advice
from otel_evals.scan.findings import is_unedited_policy, policy_text
from otel_evals.scan.scanner import NAMED_SPLITS, ScannedRun, Scanner
from otel_evals.scan.summary import Scan, mostly_undecided, sum_up
from otel_evals.telemetry.losses import merge_losses
from otel_evals.trajectory.reading import Reading

_MOST_FILES_NAMED = 3
_SHORT_ID = 8


@click.command("scan")
@click.argument("traces", nargs=-1, required=True)
@click.option("--by", metavar="model|agent|day|ATTRIBUTE", help="Give the figures for each value of this.")
@click.option(
    "--write-cases",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a case for each kind of finding, for `check` or `run` to gate on.",
)
@options.filter_options
@options.reading_options
@options.format_option
@click.option("--html", type=ReportPath(), help="Also write a self-contained page that draws the examples.")
@options.content_option
@options.jobs_option
def command(
    traces: tuple[str, ...],
    by: str | None,
    write_cases: Path | None,
    run_filter: RunFilter,
    reading: Reading,
    output_format: str,
    html: Path | None,
    redaction: Redaction,
    jobs: int | None,
) -> None:
    """Find loops, untested edits, false claims and other faults, with no case written.

    TRACES are files or folders, in any supported format, or - for standard input.

    It exits 0 whatever it finds. For a gate, give `check` the file from --write-cases.

    \b
    Examples:
      otel-evals scan traces/
      otel-evals scan ~/.claude/projects --since 7d --html scan.html
      otel-evals scan store/ --by model
      otel-evals scan traces/ --write-cases gate/findings.yaml
    """
    _refuse_bad_usage(by, write_cases, redaction)
    remove_reports([html] if html else [])
    with ExitStack() as stack:
        with console.progress() as progress:
            replay = stack.enter_context(Replay(traces, reading, jobs, progress=progress))
            results = replay.map(Scanner(by=by, run_filter=run_filter, redaction=redaction).scan)
        runs = [one for one in results if isinstance(one, ScannedRun)]
        scan = sum_up(runs, by, redaction)
        scan.runs_not_selected = len(results) - len(runs)
        _add_what_was_left_out(scan, replay, redaction, unsure=sum(one is None for one in results))
        hints = _hints(scan, replay, redaction)
        if output_format == "json":
            console.warn([*(f"lost: {loss}" for loss in scan.losses), *scan.warnings])
            console.write(json_output.of_document(scan))
            for hint in hints:
                console.tell(hint)
        else:
            layout = console.layout()
            console.warn(scan.warnings)
            console.write(scan_text.lines(scan, layout, partial(_show_command, traces, replay, runs)))
            if runs and not write_cases:
                hints.append("To gate on these findings, add --write-cases FILE.")
            console.write(line for hint in hints for line in ("", *layout.paragraphs(hint)))
        if html:
            from otel_evals.reports.html.scan import render_scan

            write_report(
                html, render_scan(scan, replay.runs, redaction=redaction, traces=same_traces(traces))
            )
    if write_cases:
        _write_cases(write_cases, scan, traces)


def _refuse_bad_usage(by: str | None, write_cases: Path | None, redaction: Redaction) -> None:
    if by is not None and not by.strip():
        raise click.UsageError("--by needs model, agent, day or an attribute's key.")
    if by and by not in NAMED_SPLITS and redaction.withholds:
        raise click.UsageError(f"--by {by} prints that attribute's values, which --no-content withholds.")
    # People edit the policy, and `--write-cases traces/*` would name a trace file.
    if write_cases and write_cases.is_file() and not is_unedited_policy(write_cases.read_bytes()):
        raise click.UsageError(f"--write-cases {write_cases}: it exists. Remove it, or give another name.")


def _add_what_was_left_out(scan: Scan, replay: Replay, redaction: Redaction, *, unsure: int) -> None:
    """Fills in the losses and warnings. `unsure` counts the runs that the filter could not decide on."""
    warnings = list(replay.warnings)
    if unsure:
        asked = "the time or the attribute that --since, --until or --where asks about"
        warnings.append(f"left out {counted(unsure, 'run')} that did not record {asked}")
    if [group.value for group in scan.groups] == [None]:
        warnings.append(f"--by {scan.by}: no run records it")
    redact = redaction.message
    scan.warnings = list(map(redact, warnings))
    scan.losses = [
        replace(loss, where=redact(loss.where), message=redact(loss.message))
        for loss in merge_losses(replay.losses)
    ]
    scan.traces_without_agent = replay.left_out.traces


def _hints(scan: Scan, replay: Replay, redaction: Redaction) -> list[str]:
    if scan.runs:
        return [advice.without_agent(replay.left_out)] if replay.left_out.traces else []
    if scan.runs_not_selected:
        return [advice.none_selected(scan.runs_not_selected)]
    return [advice.no_agent(replay.left_out, redaction)]


def _show_command(
    traces: Sequence[str], replay: Replay, runs: Sequence[ScannedRun], run_id: str
) -> str | None:
    """Returns a short command that prints the run, or None if it came through a pipe."""
    files = replay.files_of(run_id)
    is_shorter = len(files) <= max(_MOST_FILES_NAMED, len(traces))
    paths = files if is_shorter and all(map(os.path.isfile, files)) else traces
    if not all(os.path.isfile(path) or os.path.isdir(path) for path in paths):
        return None
    short = run_id[:_SHORT_ID]
    if len(run_id) < 4 * _SHORT_ID or sum(run.id.startswith(short) for run in runs) > 1:
        short = run_id
    command = shell_words(["otel-evals", "show", *paths, "--run", short, *reading_arguments()])
    return command if command.isprintable() else None


def _write_cases(path: Path, scan: Scan, traces: Sequence[str]) -> None:
    switched_off = mostly_undecided(scan)
    with suppress(OSError):  # Writing then fails, and names the cause.
        path.parent.mkdir(parents=True, exist_ok=True)
    write_report(path, policy_text(switched_off))
    wrote = f"\nWrote {printable(str(path))}. To gate on it"
    if arguments := same_traces(traces):
        console.tell(f"{wrote}:\n  {shell_words(['otel-evals', 'check', str(path)])} {arguments}")
    else:
        console.tell(f"{wrote}, give it to `otel-evals check` with the same traces.")
    if switched_off:
        console.tell(f"Commented out, as most of these runs leave them undecided: {', '.join(switched_off)}.")
