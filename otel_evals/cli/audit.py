"""`otel-evals audit`: damage passing runs to see what the cases catch."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

import click

from otel_evals.audit.audit import Audit, Auditor, CaseAudit
from otel_evals.cli import console, options
from otel_evals.model.results import EXIT_CODES
from otel_evals.model.text import counted, printable
from otel_evals.replay import Replay
from otel_evals.reports.common.layout import SIGNS, Layout
from otel_evals.reports.json_output import of_document
from otel_evals.trajectory.reading import Reading

_MOST_LISTED = 24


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

    It drops, swaps, repeats and fails steps, edits after the tests, adds tools and spoils the answer. It
    also lists the rules that never fire, and names that match no tool. The judge is never asked.

    It exits 1 when a case catches nothing, and 3 when a case has no passing run to damage.

    \b
    Example:
      otel-evals audit cases/ traces/
    """
    chosen = options.load_evaluator(cases, selection, only=only)
    auditor = Auditor(chosen.cases, only=only, left_out=chosen.left_out if only is None else ())
    with Replay(traces, reading, jobs) as replay:
        audit = auditor.audit(replay.map(auditor.sight), replay.runs)
        console.warn(replay.remarks)
    console.write(of_document(audit) if output_format == "json" else _text(audit, console.layout()))
    sys.exit(EXIT_CODES[audit.verdict])


def _text(audit: Audit, layout: Layout) -> Iterator[str]:
    for case in audit.cases:
        yield from layout.paragraph(
            printable(f"{SIGNS[case.verdict]} {case.case}: {_summary(case)}"), 0, case.verdict
        )
        for line in _findings(case):
            yield from layout.paragraph(printable(line), 2)
        yield ""
    verdicts = Counter(case.verdict for case in audit.cases)
    tally = {
        "can fail": verdicts["pass"],
        "caught nothing": verdicts["fail"],
        "not tried": verdicts["inconclusive"],
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in tally.items() if count)
    yield f"{counted(len(audit.cases), 'case')}: {parts}"


def _summary(case: CaseAudit) -> str:
    if not case.damaged_runs:
        return (
            "no passing run to damage"
            if case.runs
            else "no run belongs to it (--case NAME gives it every run)"
        )
    caught = sum(trial.caught > 0 and not trial.missed for trial in case.trials)
    failing = f", and fails {counted(case.failing_runs, 'recorded run')}" if case.failing_runs else ""
    if case.verdict == "fail":
        return f"catches nothing, of {len(case.trials)} kinds of damage"
    runs = counted(case.damaged_runs, "run")
    return f"catches {caught} of {len(case.trials)} kinds of damage to {runs}{failing}"


def _findings(case: CaseAudit) -> Iterator[str]:
    groups: dict[str, list[str]] = defaultdict(list)
    for trial in sorted(case.trials, key=lambda trial: (trial.missed > 0, not trial.caught)):
        if trial.missed:
            heading = "sometimes missed" if trial.caught else "only warned about" if trial.rules else "missed"
        else:
            heading = f"caught by {', '.join(trial.rules)}" if trial.caught else "undecided"
        groups[heading].append(printable(trial.damage, 100))
    for heading, damages in groups.items():
        more = [f"{len(damages) - _MOST_LISTED} more"] if len(damages) > _MOST_LISTED else []
        yield f"{heading}: {'; '.join(damages[:_MOST_LISTED] + more)}"
    for info in case.never_fired:
        yield f"never fired: {printable(info.text, 100)} ({case.file}:{info.line})"
    for info in case.not_tried:
        yield f"not tried: {printable(info.text, 100)} ({case.file}:{info.line})"
    for unknown in case.unknown_tools:
        nearest = f". Did you mean {unknown.nearest}?" if unknown.nearest else ""
        yield f"no tool seen or offered matches {unknown.name} ({case.file}:{unknown.line}){nearest}"
