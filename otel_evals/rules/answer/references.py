"""Checks that what the answer cites came from somewhere."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from otel_evals.model.masks import has_masks
from otel_evals.model.run import Run, Step
from otel_evals.rules.answer.base import no_answer, quoted_list
from otel_evals.rules.base import PASSED, CaseContext, Finding, Options, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.examples import text_matching
from otel_evals.rules.lost_turns import UNSEEN_TURNS
from otel_evals.rules.scope import across_turns
from otel_evals.rules.time_limit import find_all
from otel_evals.rules.values import nfc, texts_in

_CUT = re.compile(r"\Z|\.\.\.|…|\s{0,2}[\[<(][^\n]{0,40}truncat", re.IGNORECASE)


class ReferenceOptions(Options, frozen=True, kw_only=True):
    """What counts as a reference, and where it must be found."""

    pattern: re.Pattern[str]
    """What a reference looks like."""
    root: str | None = None
    """A folder, relative to the case file. With it, each reference must be a file in there."""


class ReferencesExist(Rule, frozen=True, kw_only=True):
    """Every reference in the answer is also a whole match in the input or a tool result.

    What a failed call returned counts, since the agent read it. Arguments do not: the agent wrote them.
    """

    needs = ("input", "results", "output")
    references_exist: ReferenceOptions
    _root: str | None = None
    _input: str | None = None

    def in_case(self, context: CaseContext) -> Self:
        if self.references_exist.root is None:
            return replace(self, _input=context.input)
        root = (context.folder / self.references_exist.root).resolve()
        if not root.is_dir():
            raise ValueError(f"root is not a folder: {root}")
        return replace(self, _root=str(root))

    def check(self, run: Run) -> Finding:
        if run.output is None or has_masks(run.output):
            return no_answer(run)
        pattern = self.references_exist.pattern
        cited = list(dict.fromkeys(match[0] for match in find_all(pattern.pattern, nfc(run.output))))
        if self._root is None:
            return self._check_sources(run, pattern, cited)
        absent = [name for name in cited if not _is_file_in(Path(self._root), name)]
        if absent:
            return failed(
                f"the answer cites {quoted_list(absent)}: no such file in {self.references_exist.root}"
            )
        return PASSED

    def _check_sources(self, run: Run, pattern: re.Pattern[str], cited: list[str]) -> Finding:
        asked = self._input if run.input is None else run.input
        unfound = set(cited).difference(_matches(pattern, (asked, *run.user_messages)))
        for step in run.steps:
            if unfound and not step.doubt:
                unfound.difference_update(_matches(pattern, step.result, cut=step.partial_result))
                unfound.difference_update(_matches(pattern, step.error))
        if not unfound:
            return PASSED
        first_turns, unread = across_turns(run, self, partial(_sources_by_turn, pattern))
        own_turn = run.turns[0].number
        unfound = {name for name in unfound if first_turns.get(name, own_turn) >= own_turn}
        if not unfound:
            return PASSED
        names = quoted_list([name for name in cited if name in unfound])
        if gap := next(iter(run.gaps), UNSEEN_TURNS if run.memory.partial else None):
            return incomplete(run, f"no source was seen for {names}", gap=gap)
        for step in (*run.steps, *(step for step in unread if step.turn < own_turn)):
            if reason := _why_unread(step, pattern, unfound):
                message = f"no source was seen for {names}, but {step.tool} {reason}"
                if step.doubt:
                    return Finding("inconclusive", message, (step,))
                return unrecorded(run, "results", message, step)
        if _lacks_a_message(run):
            message = f"no source was seen for {names}, but a message of the user was not recorded in full"
            return unrecorded(run, "input", message)
        where = (
            "no tool result (no input was recorded)" if asked is None else "neither input nor tool results"
        )
        return failed(f"the answer cites {names}, found in {where}")

    def regexes(self) -> list[str]:
        return [self.references_exist.pattern.pattern]

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.adding_to_the_answer("invent a reference", text_matching(*self.regexes()))


def _sources_by_turn(pattern: re.Pattern[str], run: Run) -> tuple[dict[str, int], list[Step]]:
    """Returns the first turn that holds each reference, and the first step whose result is not all known."""
    turns, steps = (*run.memory.turns, *run.turns), (*run.memory.steps, *run.steps)
    found = [(turn.number, _matches(pattern, turn.user_messages)) for turn in turns]
    found += [
        (step.turn, _matches(pattern, (step.result, step.error), cut=step.partial_result))
        for step in steps
        if not step.doubt
    ]
    found.sort(key=lambda pair: -pair[0])
    unread = [step for step in steps if _why_unread(step, pattern, set())]
    return {name: number for number, names in found for name in names}, unread[:1]


def _lacks_a_message(run: Run) -> bool:
    """Says whether a user's message is masked, cut or missing. The case's input stands in for a first one."""
    turns = (*run.memory.turns, *run.turns)
    return any(turn.input is None for turn in turns[1:]) or any(
        has_masks(text) for turn in turns for text in turn.user_messages
    )


def _why_unread(step: Step, pattern: re.Pattern[str], unfound: set[str]) -> str | None:
    """Says why this step may yet be the source of a reference."""
    if step.partial_result or (step.masked and has_masks(step.result)):
        return "has a result that was cut short"
    if step.result is None and step.status != "error":
        return step.doubt or "has no recorded result"
    if step.doubt and not unfound.isdisjoint(_matches(pattern, [step.result, step.error])):
        return step.doubt
    return None


def _matches(pattern: re.Pattern[str], value: Any, *, cut: bool = False) -> Iterator[str]:
    """Yields the references in a value. Where it was cut, TICKET-12 may be the start of TICKET-123."""
    for text in map(nfc, texts_in(value)):
        yield from (m[0] for m in find_all(pattern.pattern, text) if not (cut and _CUT.match(text, m.end())))


def _is_file_in(root: Path, name: str) -> bool:
    """Says whether the name is a file in `root`. One that leads out, by `..` or a link, is not."""
    try:
        path = (root / name).resolve()
        return path.is_relative_to(root) and path.is_file()
    except (OSError, ValueError, RuntimeError):  # Too long, holding NUL, or a loop of links.
        return False
