"""Reduces a run to what is compared with another: who said what, and each call with what came of it."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct, field

from otel_evals.coding.repeats import canonical, has_request, request_of
from otel_evals.model.run import Step, Turn
from otel_evals.model.text import printable
from otel_evals.reports.html.paths import stages_of
from otel_evals.reports.html.prepared import PreparedRun

_MOST_ENTRIES = 1_000
"""Aligning takes more than quadratic time at worst, so a longer run has no outline."""

EntryKind = Literal["input", "step", "answer"]
Aspect = Literal["agent", "arguments", "status", "result", "words", "overlap"]


class OutlineEntry(Struct, gc=False):
    """A step, or what the user or the agent said in a turn."""

    kind: EntryKind
    number: int
    """That of the step, or else of the turn."""
    tool: str = ""
    purpose: str = ""
    """For a coding agent, whether the step edits or tests."""
    keys: dict[Aspect, Hashable] = field(default_factory=dict)
    """For each aspect that was recorded, what stands for its whole and real value. None reaches the page."""
    values: dict[Aspect, Any] = field(default_factory=dict)
    """The aspects that have a text, as they may be shown."""


def outline_of(prepared: PreparedRun) -> list[OutlineEntry] | None:
    """Returns a run's entries in an order that does not depend on chance, or None if it is too long."""
    run, shown, coding, _ = prepared
    if len(run.steps) + len(run.turns) > _MOST_ENTRIES:
        return None
    entries = {}
    for step, redacted in zip(run.steps, shown.steps, strict=True):
        purpose = coding[step.number].purpose if step.number in coding else ""
        entry = entries[step.number] = OutlineEntry(
            "step", step.number, printable(redacted.tool, 120), purpose
        )
        entry.keys |= {"status": (step.status, step.exit_code or 0), "overlap": False}
        if step.agent:
            entry.keys["agent"], entry.values["agent"] = step.agent, redacted.agent
        _add_content(entry, "arguments", _arguments(step), _arguments(redacted), prepared)
        _add_content(entry, "result", _outcome(step), _outcome(redacted), prepared)
    by_turn: dict[int, list[OutlineEntry]] = defaultdict(list)
    for step in _in_fixed_order(run.steps, entries):
        by_turn[step.turn].append(entries[step.number])
    outline = []
    for turn, shown_turn in zip(run.turns, shown.turns, strict=True):
        asked, answer = OutlineEntry("input", turn.number), OutlineEntry("answer", turn.number)
        answer.keys["status"] = turn.error is None
        _add_content(asked, "words", _asked(turn), _asked(shown_turn), prepared)
        _add_content(answer, "words", _answered(turn), _answered(shown_turn), prepared)
        outline += [asked, *by_turn[turn.number], *([] if turn.closing else [answer])]
    return outline


def _add_content(entry: OutlineEntry, aspect: Aspect, real: Any, shown: Any, prepared: PreparedRun) -> None:
    """Adds an aspect that was recorded and may be shown."""
    if real is None or prepared.redaction.withholds:
        return
    if (attempt := prepared.real.attempt) and attempt.changes:  # Its folder has a new name each time.
        real, shown = (_without(attempt.changes.folder, value) for value in (real, shown))
    entry.keys[aspect], entry.values[aspect] = hash(canonical(real)), shown


def _without(folder: str, value: Any) -> Any:
    text = json.dumps(value, default=str)
    return json.loads(text.replace(json.dumps(folder)[1:-1], "."))


def _arguments(step: Step) -> Any:
    return request_of(step) if has_request(step) else None


def _outcome(step: Step) -> Any:
    return step.error if step.result is None else step.result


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
