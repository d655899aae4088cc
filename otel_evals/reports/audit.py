"""Writes what an audit found for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from otel_evals.audit.audit import Audit, CaseAudit
from otel_evals.model.text import counted, printable
from otel_evals.reports.common.layout import SIGNS, Layout

_MOST_LISTED = 24


def audit_lines(audit: Audit, layout: Layout) -> Iterator[str]:
    """Yields what each case catches and misses, then the totals."""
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
