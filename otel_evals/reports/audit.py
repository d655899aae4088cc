"""Writes what an audit found for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from otel_evals.audit.results import UNTRIED, Audit, CaseAudit, Silence, UnknownName
from otel_evals.model.text import counted, printable
from otel_evals.reports.common.layout import SIGNS, Layout

_MOST_LISTED = 24
_REASONS: dict[Silence, str] = {
    "when_never_held": "Its `when` holds in no run",
    "no_step": "No run has a step that it is about",
    "misspelt": "A name in it looks misspelt",
    "impossible_regex": "No text can match it",
    "not_offered": "The recorded tool definitions lack a name in it",
    "survived": "It passed the damage that was aimed at it",
    "unseen_name": "No run has a name in it, and no tool definition tells whether one could",
    "undecided": "It is undecided wherever it applies: see `otel-evals check`",
    "no_counterexample": "No run that breaks it could be made up",
    "judge": "The judge is never asked",
}


def audit_lines(audit: Audit, layout: Layout) -> Iterator[str]:
    """Yields what each case catches and misses, then the totals."""
    for case in audit.cases:
        yield from layout.paragraph(
            printable(f"{SIGNS[case.verdict]} {case.case}: {_summary(case)}"), 0, case.verdict
        )
        for line in (*_doubts(case), *_trials(case)):
            yield from layout.paragraph(printable(line), 2)
        yield ""
    verdicts = Counter("slips" if case.slips else case.verdict for case in audit.cases)
    tally = {
        "can fail": verdicts["pass"],
        "caught nothing": verdicts["fail"],
        "with a slip": verdicts["slips"],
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
    slips = f", but holds {counted(case.slips, 'slip')}" if case.slips else ""
    idle = f"; {counted(len(case.never_fired), 'rule')} never fired" if case.never_fired else ""
    if case.verdict == "fail" and not any(trial.caught for trial in case.trials) and not case.failing_runs:
        return f"catches nothing, of {len(case.trials)} kinds of damage"
    runs = counted(case.damaged_runs, "run")
    return f"catches {caught} of {len(case.trials)} kinds of damage to {runs}{failing}{slips}{idle}"


def _trials(case: CaseAudit) -> Iterator[str]:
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


def _doubts(case: CaseAudit) -> Iterator[str]:
    for silent in case.silent_rules:
        heading = "not tried" if silent.reason in UNTRIED else "never fired"
        rule = f"{printable(silent.rule.text, 100)} ({case.file}:{silent.rule.line})"
        yield f"{heading}: {rule}. {_REASONS[silent.reason]}"
    for name in case.unknown_tools:
        yield f"no tool seen or offered matches {_unknown(name, case)}"
    for name in case.unknown_arguments:
        yield f"no call or tool definition has the argument {_unknown(name, case)}"
    for one in case.impossible_regexes:
        yield f"no text matches /{printable(one.regex, 100)}/ ({case.file}:{one.line})"


def _unknown(name: UnknownName, case: CaseAudit) -> str:
    nearest = f". Did you mean {name.nearest}?" if name.nearest else ""
    return f"{name.name} ({case.file}:{name.line}){nearest}"
