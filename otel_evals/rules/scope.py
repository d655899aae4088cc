"""Narrows a run to what one rule sees: the steps `among` a pattern, or one `turn`.

A narrowed run is an ordinary `Run`. Its `recall` also leads back to the run that it was cut from, so that
a rule which looks at earlier turns indexes them once, and not once a turn.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from otel_evals.model.run import Memory, Recall, Run, Step, Turn
from otel_evals.rules.evidence import unknown_part
from otel_evals.rules.patterns import Pattern

T = TypeVar("T")


class _Scope(Recall):
    """The memory of a narrowed run, with the whole run and what has been worked out about it."""

    __slots__ = ("among", "cache", "whole")

    def __init__(
        self, memory: Callable[[], Memory], whole: Run, among: tuple[Pattern, ...], cache: dict[Hashable, Any]
    ) -> None:
        super().__init__(memory)
        self.whole, self.among, self.cache = whole, among, cache


def _scope_of(run: Run) -> _Scope:
    return run.recall if isinstance(run.recall, _Scope) else _Scope(run.recall, run, (), {})


def only_among(run: Run, among: Pattern) -> Run:
    """Returns the run with the steps that match. One that may match stays, with a doubt."""
    scope = _scope_of(run)

    def memory() -> Memory:
        return replace(run.memory, steps=_matching(run.memory.steps, among))

    recall = _Scope(memory, scope.whole, (*scope.among, among), scope.cache)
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
    scope = _scope_of(run)
    for turn in turns:
        alone = run.of_turn(turn)
        yield turn, replace(alone, recall=_Scope(alone.recall, scope.whole, scope.among, scope.cache))


def across_turns(run: Run, owner: object, build: Callable[[Run], T], *, every_step: bool = False) -> T:
    """Returns `build` of the run with all its turns. It is computed once for `owner`, whichever turn asks.

    `among` still applies, unless `every_step` is set.
    """
    scope = run.recall
    if not isinstance(scope, _Scope):
        return build(run)
    among = () if every_step else scope.among
    key = id(owner), *map(id, among)
    if key not in scope.cache:
        whole = replace(scope.whole, recall=_Scope(scope.whole.recall, scope.whole, (), scope.cache))
        for pattern in among:
            whole = only_among(whole, pattern)
        scope.cache[key] = build(whole)
    built: T = scope.cache[key]
    return built
