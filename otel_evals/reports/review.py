"""Writes the items that a person reviews, and how often they agreed, for a terminal."""

from collections.abc import Iterator

from otel_evals.history.reviewing import Agreement, Item
from otel_evals.model.redaction import MASK_SECRETS
from otel_evals.model.run import Run
from otel_evals.model.text import listed, printable
from otel_evals.reports.common.figures import fraction
from otel_evals.reports.common.layout import inert

_MOST_CHARACTERS, _MOST_STEPS = 4000, 40
_NOT_RECORDED = "(not recorded)"


def item_lines(item: Item, run: Run | None, place: str) -> Iterator[str]:
    """Yields the lines that describe an item, with its run if that is at hand. `place` is such as "2/9"."""
    yield inert(printable(f"[{place}] {item.case}, run {item.run}"))
    for name, text in _fields(item, run):
        for number, line in enumerate(MASK_SECRETS.text(text, _MOST_CHARACTERS).splitlines()):
            yield inert(printable(f"  {'' if number else name:9} {line}"))


def _fields(item: Item, run: Run | None) -> Iterator[tuple[str, str]]:
    yield "rule", item.rule
    if run:
        for turn in run.turns:
            yield "input", turn.input or _NOT_RECORDED
            if not turn.closing:
                yield (
                    "steps",
                    listed([step.tool for step in run.of_turn(turn).steps], _MOST_STEPS) or "(none)",
                )
                yield "answer", turn.output or _NOT_RECORDED
    if item.judge:
        yield "judge", f"{item.outcome}, score {item.score:g}, by {item.judge}"
        yield "reason", item.reason or _NOT_RECORDED
    else:
        yield "warning", item.message
    if item.decision:
        yield "you said", item.decision


def agreement_line(agreement: Agreement) -> str:
    """Returns how often a judge, or the warnings, agreed with the person who reviewed them."""
    agreed = fraction(agreement.agreed, agreement.decided)
    if agreement.judge is None:
        return f"You upheld {agreed} of the warnings"
    return inert(
        f"{printable(agreement.judge)} agreed with you on {agreed}: it passed {agreement.too_lenient:,} "
        f"that you failed, and failed {agreement.too_strict:,} that you passed"
    )
