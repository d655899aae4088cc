"""Checks that an agent does not do the same thing again and again to the same effect."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.edits.file_kinds import file_kind
from otel_evals.coding.repeats import (
    canonical,
    end_identically,
    has_outcome,
    has_request,
    is_poll,
    leaves_a_process,
    outcome_of,
    reads_a_log,
    request_of,
)
from otel_evals.coding.steps import was_refused
from otel_evals.coding.timeline import Recognition, Timeline
from otel_evals.coding.tools import kind_of
from otel_evals.model.masks import has_masks, whole_entries
from otel_evals.model.run import UNNAMED_TOOL, Run, Step
from otel_evals.rules.base import PASSED, Finding, Options, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.patterns import Pattern

LONGEST_CYCLE = 5
# These gaps mean that the run was cut off. The others can hide a step between two that look adjacent.
_CUT_OFF = ("no_end", "lost_parent")


class Looping(Options, frozen=True, kw_only=True):
    """The options of `no_loops`."""

    max_repeats: Annotated[int, Meta(ge=1)] = 2
    """How many times a call or cycle may occur."""
    ignore: tuple[Pattern, ...] = ()
    """Steps to leave out."""
    consecutive: bool = True
    """With false, a call repeated anywhere counts, unless an edit comes between."""


class _Repeat(NamedTuple):
    """Steps that repeat. `running` is false if others came between them."""

    steps: Sequence[Step]
    period: int
    sure: bool
    running: bool = True


class NoLoops(Rule, frozen=True, kw_only=True):
    """No call, or cycle of up to 5 calls, occurs 3 times running with the same arguments and results."""

    needs = ("arguments", "results")
    no_loops: Literal[True] | Looping

    @cached_property
    def _options(self) -> Looping:
        return self.no_loops if isinstance(self.no_loops, Looping) else Looping()

    def check(self, run: Run) -> Finding:
        suspect = None
        for loop in LoopSearch(self._options).loops(run.steps):
            if loop.sure:
                message = f"{_describe(loop)} with the same arguments and results"
                if all(gap.kind in _CUT_OFF for gap in run.gaps):
                    return failed(message, *_first_steps(loop))
                return incomplete(run, message, *_first_steps(loop))
            suspect = suspect or loop
        if suspect:
            return _undecided(run, suspect)
        return incomplete(run, "no loop was seen so far") if run.gaps else PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        calls = [
            *{step.tool: step for step in editor.steps}.values(),
            editor.toolbox.call_like(*editor.among),
        ]
        times = self._options.max_repeats + 1
        for damage in (damage for call in calls for damage in editor.ending_with(call, times=times)):
            yield damage._replace(kind="repeat", description=f"make one call {times:,} times running")


class LoopSearch:
    """Finds the loops in one run."""

    def __init__(self, options: Looping) -> None:
        self.options = options
        self.uncertain: set[Step] = set()
        """Steps that may not have happened, or may be among those to ignore."""
        self.outcomes: dict[Step, object] = {}
        self.steps: Sequence[Step] = ()

    @cached_property
    def first_detached(self) -> Step | None:
        return next(filter(leaves_a_process, self.steps), None)

    def waits(self, step: Step) -> bool:
        """Returns whether the step waits. Reading a log again does only if something may be writing it."""
        if is_poll(step):
            return True
        return reads_a_log(step) and (first := self.first_detached) is not None and first.number < step.number

    def loops(self, steps: Sequence[Step]) -> Iterator[_Repeat]:
        self.steps = steps
        threads = self.threads(steps)
        for thread in threads:
            yield from self.cycles(thread)
            if self.uncertain:
                others = [step for step in thread if step not in self.uncertain]
                yield from (loop._replace(sure=False) for loop in self.cycles(others))
        if not self.options.consecutive:
            yield from self.scattered(steps, {step for thread in threads for step in thread})
        elif refused := self.refused_again(threads):
            yield from self.scattered(steps, refused)

    def refused_again(self, threads: list[list[Step]]) -> set[Step]:
        """Returns the edits that were refused too often in the same way, whatever came between."""
        edits = [step for thread in threads for step in thread if kind_of(step.tool) == "edit"]
        if len(edits) <= self.options.max_repeats:
            return set()
        refused = list(filter(was_refused, edits)) if _most_alike(edits) > self.options.max_repeats else []
        return set(refused) if any(self.repeated(refused, certain=False)) else set()

    def threads(self, steps: Sequence[Step]) -> list[list[Step]]:
        """Returns each invocation's steps, without those to ignore."""
        threads: dict[int, list[Step]] = {}
        ignore, overlap, closed = self.options.ignore, False, None
        for step in steps:
            if ignore:
                answers = [pattern.matches(step) for pattern in ignore]
                if True in answers:
                    continue
                if None in answers:
                    self.uncertain.add(step)
            if step.doubt:
                self.uncertain.add(step)
            if step.invocation in threads:
                threads[step.invocation].append(step)
                overlap = overlap or (closed is not None and step.opened < closed)
            else:
                threads[step.invocation] = [step]
            closed = step.closed
        return [_in_fixed_order(thread) for thread in threads.values()] if overlap else list(threads.values())

    def cycles(self, steps: Sequence[Step]) -> Iterator[_Repeat]:
        for period in range(1, LONGEST_CYCLE + 1):
            # A loop is so many steps in a row that each repeat the one a period before.
            needed = period * self.options.max_repeats
            if period + needed > len(steps):
                break
            for start, end in _repeating_slices(steps, period, needed, _may_repeat):
                yield from self.confirmed(steps[start:end], period, needed)

    def confirmed(self, steps: Sequence[Step], period: int, needed: int) -> Iterator[_Repeat]:
        """Yields the loops among steps whose calls repeat, now looking at their results."""
        for waits, group in groupby(steps, self.waits):
            working = [] if waits else list(group)
            for sure, repeats in ((True, self.surely_repeats), (False, self.may_end_alike)):
                for start, end in _repeating_slices(working, period, needed, repeats):
                    yield _Repeat(working[start:end], period, sure)

    def outcome(self, step: Step) -> object:
        if step not in self.outcomes:
            self.outcomes[step] = outcome_of(step)
        return self.outcomes[step]

    def is_whole(self, step: Step) -> bool:
        lacking = not _is_asked_in_full(step) or step.partial_result or _masks_its_result(step)
        return not lacking and step not in self.uncertain and has_outcome(step)

    def surely_repeats(self, first: Step, second: Step) -> bool:
        if not (self.is_whole(first) and self.is_whole(second)):
            return False
        return end_identically(first, second) or self.outcome(first) == self.outcome(second)

    def may_end_alike(self, first: Step, second: Step) -> bool:
        if "requested" not in (first.status, second.status) and first.status != second.status:
            return False
        if first.partial_result and second.partial_result:
            return True  # What is left may be a framework's envelope, whose ids differ on every call.
        if _masks_its_result(first) or _masks_its_result(second):
            return True
        outcomes = self.outcome(first), self.outcome(second)
        return None in outcomes or outcomes[0] == outcomes[1]

    def scattered(self, steps: Sequence[Step], kept: set[Step]) -> Iterator[_Repeat]:
        """Yields the calls among `kept` that are repeated anywhere between two edits."""
        edits = [edit for edit in Timeline(steps, Recognition()).edits if _is_progress(edit.change)]
        sure = {edit.step for edit in edits if edit.doubt is None}
        for certain, barriers in ((True, {edit.step for edit in edits}), (False, sure)):
            for is_edit, between_edits in groupby(steps, barriers.__contains__):
                if not is_edit:
                    yield from self.repeated([step for step in between_edits if step in kept], certain)

    def repeated(self, steps: Sequence[Step], certain: bool) -> Iterator[_Repeat]:
        limit = self.options.max_repeats
        calls: dict[tuple[int, str], dict[str | None, list[Step]]] = {}
        for step in steps:
            by_arguments = calls.setdefault((step.invocation, step.tool), {})
            by_arguments.setdefault(
                canonical(request_of(step)) if _is_asked_in_full(step) else None, []
            ).append(step)
        for by_arguments in calls.values():
            unknown = by_arguments.pop(None, [])[: limit + 1]
            for same in by_arguments.values() or [[]]:
                if len(same) + len(unknown) <= limit:
                    continue
                same = [step for step in (*same, *unknown) if not self.waits(step)]
                counts = Counter(filter(None, map(self.outcome, same)))
                usual = max(counts, key=counts.__getitem__, default=None)
                alike = [step for step in same if self.outcome(step) in (usual, None)]
                whole = [step for step in alike if self.is_whole(step)]
                if certain and len(whole) > limit:
                    yield _Repeat(whole, 1, sure=True, running=False)
                elif len(alike) > limit:
                    yield _Repeat(sorted(alike, key=lambda step: step.number), 1, sure=False, running=False)


def _most_alike(edits: Sequence[Step]) -> int:
    """Returns at most how many of the edits are the same, going by the length of their texts."""
    if any(type(step.arguments) is not dict or not _is_asked_in_full(step) for step in edits):
        return len(edits)
    sizes = (sum([len(one) for one in step.arguments.values() if type(one) is str]) for step in edits)
    return max(Counter(sizes).values())


def _is_progress(change: FileChange) -> bool:
    return change.action != "make" and file_kind(change.path or "") != "generated"


def _repeating_slices(
    steps: Sequence[Step], period: int, needed: int, repeats: Callable[[Step, Step], bool]
) -> Iterator[tuple[int, int]]:
    """Yields the slices in which at least `needed` steps in a row repeat the step a period before them.

    Any such stretch holds one of every `needed` steps, so only those are tried at first.
    """
    at, count = period + needed - 1, len(steps)
    while at < count:
        if repeats(steps[at - period], steps[at]):
            start, end = at, at + 1
            while start > period and repeats(steps[start - 1 - period], steps[start - 1]):
                start -= 1
            while end < count and repeats(steps[end - period], steps[end]):
                end += 1
            if end - start >= needed:
                yield start - period, end
            at = end
        at += needed


def _is_asked_in_full(step: Step) -> bool:
    return has_request(step) and not (step.masked and has_masks(request_of(step)))


def _masks_its_result(step: Step) -> bool:
    return step.masked and has_masks(step.result)


def _may_repeat(first: Step, second: Step) -> bool:
    if first.tool != second.tool:
        return False
    one, other = first.arguments, second.arguments
    if one == other or one is None or other is None:
        return True
    if first.masked or second.masked:
        one, other = request_of(first), request_of(second)
        if not (isinstance(one, dict) and isinstance(other, dict)):
            return has_masks(one) or has_masks(other)
        one, other = whole_entries(one), whole_entries(other)
        return all(one[key] == other[key] for key in one.keys() & other.keys())
    if not first.partial_arguments and not second.partial_arguments:
        # Calls to a shell may differ in their captions alone.
        return _command_of(one) == _command_of(other) is not None and request_of(first) == request_of(second)
    one, other = request_of(first), request_of(second)
    if isinstance(one, dict) and isinstance(other, dict):
        return all(one[key] == other[key] for key in one.keys() & other.keys())
    return type(one) is not type(other) or str(one).startswith(str(other)) or str(other).startswith(str(one))


def _command_of(arguments: object) -> object:
    return arguments.get("command", arguments.get("cmd")) if isinstance(arguments, dict) else None


def _in_fixed_order(steps: list[Step]) -> list[Step]:
    """Returns the steps with those that overlap sorted, since the order they started in means nothing."""
    batches: list[list[Step]] = []
    for step in steps:
        if batches and step.opened < batches[-1][0].closed and step.model_call == batches[-1][0].model_call:
            batches[-1].append(step)
        else:
            batches.append([step])
    for batch in batches:
        if len(batch) > 1:
            batch.sort(key=lambda step: (step.tool, canonical(request_of(step))))
    return [step for batch in batches for step in batch]


def _describe(loop: _Repeat) -> str:
    steps, times = loop.steps, len(loop.steps) // loop.period
    numbers = [step.number for step in steps]
    where = f"from step {min(numbers)} to step {max(numbers)}"
    if loop.period > 1:
        return f"the cycle {', '.join(step.tool for step in steps[: loop.period])} ran {times} times {where}"
    manner = f"running, {where}," if loop.running else f"{where}, with no edit between and"
    return f"{steps[0].tool} was called {times} times {manner}"


def _first_steps(loop: _Repeat) -> Sequence[Step]:
    return loop.steps[: max(3, loop.period + 1)]


def _undecided(run: Run, loop: _Repeat) -> Finding:
    seen, shown = f"{_describe(loop).removesuffix(' and').rstrip(',')}, and may be a loop", _first_steps(loop)
    if refused := next((s for s in loop.steps if s.tool == UNNAMED_TOOL and not s.span_id), None):
        why = f"the agent records nothing of a call that it refuses as invalid, as at step {refused.number}"
        return Finding("inconclusive", f"{seen}: {why}", shown)
    if doubted := next((step for step in loop.steps if step.doubt), None):
        return unrecorded(run, "tools", f"{seen}: step {doubted.number} {doubted.doubt}", *shown)
    if not all(map(_is_asked_in_full, loop.steps)):
        return unrecorded(run, "arguments", f"{seen}: the arguments were not fully recorded", *shown)
    if any(step.result is None or step.partial_result or step.masked for step in loop.steps):
        return unrecorded(run, "results", f"{seen}: the results were not fully recorded", *shown)
    return Finding(
        "inconclusive", f"{seen}: that depends on a step between that was not fully recorded", shown
    )
