"""Narrows a run to what one rule sees: the steps `among` a pattern, or one `turn`.

A narrowed run is an ordinary `Run`. Its `recall` also leads back to the run that it was cut from, so that
a rule which looks at earlier turns indexes them once, and not once a turn.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from otel_evals.model.run import Memory, Recall, Run, Step, Turn
from otel_evals.rules.explanations import unknown_part
from otel_evals.rules.patterns import Pattern

T = TypeVar("T")


class _Narrowing(Recall):
    """The memory of a narrowed run, with the whole run and what has been worked out about it."""

    __slots__ = ("among", "cache", "whole")

    def __init__(
        self, memory: Callable[[], Memory], whole: Run, among: tuple[Pattern, ...], cache: dict[Hashable, Any]
    ) -> None:
        super().__init__(memory)
        self.whole, self.among, self.cache = whole, among, cache


def _narrowing_of(run: Run) -> _Narrowing:
    return run.recall if isinstance(run.recall, _Narrowing) else _Narrowing(run.recall, run, (), {})


def only_among(run: Run, among: Pattern) -> Run:
    """Returns the run with the steps that match. One that may match stays, with a doubt."""
    narrowing = _narrowing_of(run)

    def memory() -> Memory:
        return replace(run.memory, steps=_matching(run.memory.steps, among))

    recall = _Narrowing(memory, narrowing.whole, (*narrowing.among, among), narrowing.cache)
    return replace(run, steps=_matching(run.steps, among), recall=recall)


def _matching(steps: Iterable[Step], among: Pattern) -> list[Step]:
    kept = []
    for step in steps:
        answer = among.matches(step)
        if answer is None and step.doubt is None:
            kept.append(replace(step, doubt=f"may not be among {among}, as {unknown_part(step, among)[0]}"))
        elif answer is not False:
            kept.append(step)
    return kept


def only_turns(run: Run, turns: Iterable[Turn]) -> Iterable[tuple[Turn, Run]]:
    """Yields each of these turns with the run that holds it alone."""
    narrowing = _narrowing_of(run)
    for turn in turns:
        alone = run.of_turn(turn)
        yield (
            turn,
            replace(
                alone, recall=_Narrowing(alone.recall, narrowing.whole, narrowing.among, narrowing.cache)
            ),
        )


def across_turns(run: Run, owner: object, build: Callable[[Run], T], *, every_step: bool = False) -> T:
    """Returns `build` of the run with all its turns. It is computed once for `owner`, whichever turn asks.

    `among` still applies, unless `every_step` is set.
    """
    narrowing = run.recall
    if not isinstance(narrowing, _Narrowing):
        return build(run)
    among = () if every_step else narrowing.among
    key = id(owner), *map(id, among)
    if key not in narrowing.cache:
        whole = replace(
            narrowing.whole, recall=_Narrowing(narrowing.whole.recall, narrowing.whole, (), narrowing.cache)
        )
        # An entry adds a gap of its own when its rule names a tool that the producer does not record.
        whole.gaps = list(dict.fromkeys([*whole.gaps, *run.gaps]))
        for pattern in among:
            whole = only_among(whole, pattern)
        narrowing.cache[key] = build(whole)
    built: T = narrowing.cache[key]
    return built
