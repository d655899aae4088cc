"""Defines `otel-evals audit`, which damages passing runs to see what the cases catch."""

import sys

import click

from otel_evals.audit.audit import Auditor
from otel_evals.cli import console, options
from otel_evals.model.results import EXIT_CODES
from otel_evals.replay import Replay
from otel_evals.reports.audit import audit_lines
from otel_evals.reports.json_output import of_document
from otel_evals.trajectory.reading import Reading


@click.command("audit")
@click.argument("cases")
@click.argument("traces", nargs=-1, required=True)
@options.case_option
@options.selection_options
@options.reading_options
@options.format_option
@options.jobs_option
def command(
    cases: str,
    traces: tuple[str, ...],
    only: str | None,
    selection: options.Selection,
    reading: Reading,
    output_format: str,
    jobs: int | None,
) -> None:
    """Damage passing runs to see what the cases catch.

    It drops, swaps, repeats and fails steps, spoils the answer, and aims a counterexample at each rule. It
    lists the rules that never fire, and says why. The judge is never asked.

    It exits 1 when a case catches nothing or holds a misspelt name or an impossible regular expression,
    and 3 when a case could not be tried.

    \b
    Example:
      otel-evals audit cases/ traces/
    """
    chosen = options.load_evaluator(cases, selection, only=only)
    auditor = Auditor(chosen.cases, only=only, left_out=chosen.left_out if only is None else ())
    with Replay(traces, reading, jobs) as replay:
        audit = auditor.audit(replay.map(auditor.sight), replay.runs)
        console.warn(replay.remarks)
    console.write(of_document(audit) if output_format == "json" else audit_lines(audit, console.layout()))
    sys.exit(EXIT_CODES[audit.verdict])
