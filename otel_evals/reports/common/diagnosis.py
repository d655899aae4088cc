"""Says what a run's telemetry lacks, which rules that can leave undecided, and how to record it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import Struct

from otel_evals.model.run import UNNAMED_TOOL, Evidence, Run, Step
from otel_evals.model.text import counted, listed, printable
from otel_evals.reports.common.layout import Layout
from otel_evals.rules.registry import RULES

# What people call each kind of evidence, and what needs it besides the rules that declare it.
_EVIDENCE: dict[Evidence, tuple[str, ...]] = {
    "tools": ("tool calls", "every rule on steps, unless those that were seen decide it"),
    "end": ("part of the run", "every rule that one more step could change, such as never_calls"),
    "arguments": ("tool arguments", "args", "same"),
    "results": ("tool results", "result"),
    "input": ("the user's input", "binding to a case by its input"),
    "output": ("the final answer",),
    "model_calls": ("model calls",),
    "tokens": ("token usage",),
}
_NO_KNOWN_SETTING = (
    "docs/reference/frameworks.md in the otel-evals repository says what each framework can record."
)


class Lack(Struct, frozen=True, gc=False):
    """Evidence that a run's telemetry does not hold."""

    evidence: Evidence
    message: str
    affects: str
    """What may be inconclusive for want of it."""
    setting: str | None
    """How the run's producer is made to record it, where that is known."""


def lacks(run: Run) -> list[Lack]:
    """Returns each kind of evidence that the run's telemetry does not hold."""
    return [
        Lack(evidence, _EVIDENCE[evidence][0] + extent, _rules_needing(evidence), run.settings.get(evidence))
        for evidence, extent in (*_missing_steps(run), *_missing_words(run), *_missing_usage(run))
    ]


def summary(lacking: Sequence[Sequence[Lack]], layout: Layout) -> Iterator[str]:
    """Yields what the runs lack, once for all of them. `lacking` has one entry a run."""
    by_setting: dict[str | None, Counter[Evidence]] = defaultdict(Counter)
    for missing in lacking:
        for lack in missing:
            by_setting[lack.setting][lack.evidence] += 1
    if not by_setting:
        yield layout.paint("The telemetry holds everything that rules read.", "pass")
        return
    yield layout.paint("Not recorded, and what that can leave undecided", "strong")
    for setting in sorted(by_setting, key=lambda setting: setting is None):
        for evidence, runs in by_setting[setting].items():
            name, affects = _EVIDENCE[evidence][0], _rules_needing(evidence)
            share = f" (in {runs:,} of {len(lacking):,} runs)" if len(lacking) > 1 else ""
            yield from layout.paragraph(f"{name}{share}: {affects}", 2)
        if setting:
            yield from layout.paragraph(f"To record it: {printable(setting)}", 4, "inconclusive")
        else:
            yield from layout.paragraph(_NO_KNOWN_SETTING, 4, "faint")


@cache
def _rules_needing(evidence: Evidence) -> str:
    return listed(
        [*_EVIDENCE[evidence][1:], *(name for name, rule in RULES.items() if evidence in rule.needs)]
    )


def _missing_steps(run: Run) -> Iterator[tuple[Evidence, str]]:
    """Yields the evidence on steps that is missing, with how much of it where that is not all."""
    hidden = [gap.kind in ("hidden_tools", "no_telemetry") for gap in run.gaps]
    if any(hidden):
        yield "tools", ""
    if not all(hidden):
        yield "end", ""
    named = (step for step in run.steps if step.tool != UNNAMED_TOOL)
    if steps := [step for step in named if step.arguments is None or step.partial_arguments]:
        yield "arguments", _extent(steps, run, cut_short=any(step.partial_arguments for step in steps))
    succeeded = (step for step in run.steps if step.status == "ok")
    if steps := [step for step in succeeded if step.result is None or step.partial_result]:
        yield "results", _extent(steps, run, cut_short=any(step.partial_result for step in steps))


def _missing_words(run: Run) -> Iterator[tuple[Evidence, str]]:
    if run.input is None:
        yield "input", ""
    # A run that is incomplete, or that ended in an error, may never have given one.
    if run.output is None and run.complete and not run.error:
        yield "output", ""


def _missing_usage(run: Run) -> Iterator[tuple[Evidence, str]]:
    if not run.model_call_list:
        yield "model_calls", ""
    elif run.partial_model_calls:
        yield "model_calls", " of part of the run"
    if run.input_tokens is None and run.output_tokens is None:
        yield "tokens", ""
    elif run.partial_tokens:
        yield "tokens", " of some model calls"


def _extent(steps: list[Step], run: Run, *, cut_short: bool) -> str:
    which = f"step {steps[0].number}" if len(steps) == 1 else counted(len(steps), "step")
    return (f" of {which}" if len(steps) < len(run.steps) else "") + (" in full" if cut_short else "")
