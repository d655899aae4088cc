"""Reduces a run to what is compared with another: who said what, and each call with what came of it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from otel_evals.coding.repeats import canonical, has_request, outcome_of, request_of
from otel_evals.coding.tools import kind_of
from otel_evals.model.redaction import Redaction
from otel_evals.model.run import Run, Step, Turn
from otel_evals.model.text import printable
from otel_evals.reports.html.coding_steps import CodingStep, coding_steps
from otel_evals.reports.html.paths import stages_of

MOST_STEPS = 1_000
"""Aligning takes more than quadratic time at worst, so a longer run has no outline."""

EntryKind = Literal["input", "step", "answer"]
Aspect = Literal["agent", "arguments", "status", "result", "words", "exact result", "overlap"]


class OutlineEntry(Struct, kw_only=True, gc=False):
    """A step, or what the user or the agent said in a turn."""

    kind: EntryKind
    number: int
    """That of the step, or else of the turn."""
    tool: str = ""
    purpose: str = ""
    """For a coding agent, whether the step edits or tests."""
    keys: dict[Aspect, Hashable]
    """A hash of each aspect that was recorded, from its whole and real value. None reaches the page."""
    values: dict[Aspect, Any]
    """The same aspects as they may be shown."""


def outline_of(run: Run, redaction: Redaction) -> list[OutlineEntry] | None:
    """Returns a run's entries in an order that does not depend on chance, or None if it is too long."""
    if len(run.steps) + len(run.turns) > MOST_STEPS:
        return None
    shown, coding = redaction.run(run), coding_steps(run, redaction)
    key_of = None if redaction.withholds else _content_key(run)
    entries = {
        step.number: _step_entry(step, redacted, coding.get(step.number), key_of)
        for step, redacted in zip(run.steps, shown.steps, strict=True)
    }
    by_turn: dict[int, list[OutlineEntry]] = defaultdict(list)
    for step in _in_fixed_order(run.steps, entries):
        by_turn[step.turn].append(entries[step.number])
    outline = []
    for turn, redacted in zip(run.turns, shown.turns, strict=True):
        outline.append(_words_entry("input", turn, redacted, _asked, key_of))
        outline += by_turn[turn.number]
        if not turn.closing:
            outline.append(_words_entry("answer", turn, redacted, _answered, key_of))
    return outline


def _content_key(run: Run) -> Callable[[str], int]:
    """Returns a hash of text that ignores the name of the attempt's folder, which is new each time."""
    folder = run.attempt.changes.folder if run.attempt and run.attempt.changes else None
    return (lambda text: hash(text.replace(folder, "."))) if folder else hash


def _step_entry(
    step: Step, shown: Step, coding: CodingStep | None, key_of: Callable[[str], int] | None
) -> OutlineEntry:
    keys: dict[Aspect, Hashable] = {"status": step.status, "overlap": False}
    if step.agent:
        keys["agent"] = step.agent
    if key_of and has_request(step):
        keys["arguments"] = key_of(canonical(request_of(step)))
    if key_of and (outcome := outcome_of(step)):
        keys["result"] = key_of(" ".join(map(str, outcome[1:])))
        if kind_of(step.tool) == "other":  # A time in what such a tool returns may be the very point.
            keys["exact result"] = key_of(canonical(step.result))
    result = shown.error if shown.result is None else shown.result
    return OutlineEntry(
        kind="step",
        number=step.number,
        tool=printable(shown.tool, 120),
        purpose=coding.purpose if coding else "",
        keys=keys,
        values={"agent": shown.agent, "arguments": request_of(shown), "result": result},
    )


def _words_entry(
    kind: EntryKind,
    turn: Turn,
    shown: Turn,
    words_of: Callable[[Turn], str | None],
    key_of: Callable[[str], int] | None,
) -> OutlineEntry:
    words = words_of(turn)
    keys: dict[Aspect, Hashable] = {"words": key_of(words)} if key_of and words is not None else {}
    if kind == "answer":
        keys["status"] = turn.error is None
    return OutlineEntry(kind=kind, number=turn.number, keys=keys, values={"words": words_of(shown)})


def _asked(turn: Turn) -> str | None:
    return None if turn.input is None else "\n".join([turn.input, *turn.added_inputs])


def _answered(turn: Turn) -> str | None:
    return turn.error if turn.output is None else turn.output


def _in_fixed_order(steps: Sequence[Step], entries: dict[int, OutlineEntry]) -> Iterator[Step]:
    """Yields each step and then those inside it. Calls that overlap are sorted, and marked as such."""
    inside: dict[Step | None, list[Step]] = defaultdict(list)
    for step in steps:
        inside[step.parent].append(step)

    def children(parent: Step | None) -> Iterator[Step]:
        for stage in stages_of(inside[parent]):
            if len(stage) > 1:
                stage.sort(key=lambda step: (step.tool, canonical(request_of(step))))
                for step in stage:
                    entries[step.number].keys["overlap"] = True
            yield from stage

    stack = list(children(None))[::-1]
    while stack:
        yield (step := stack.pop())
        stack += list(children(step))[::-1]
