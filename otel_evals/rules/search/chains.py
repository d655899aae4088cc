"""Finds steps for `order`: some for each group of patterns, each group before the next."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import product
from math import inf

from otel_evals.model.order import slack
from otel_evals.model.run import Step
from otel_evals.rules.search.assignment import Candidates, full_assignment
from otel_evals.rules.search.precedence import Budget, Lineage, Pool, by_closing

ChosenSteps = Sequence[Step]


def longest_chain(groups: Sequence[Candidates], lineage: Lineage, *, ties: bool) -> list[ChosenSteps]:
    """Returns steps for as many of the groups as can be had, from the first. Raises TooSlowError."""
    chain = _earliest_chain(groups, ties=ties)
    if len(chain) == len(groups) or not lineage:
        return chain
    # A step also comes after its ancestors, so one that ends late may be the better choice.
    reachable = _reachable(groups, lineage, ties=ties)
    if all(len(group) == 1 for group in reachable):
        return _traced_back(reachable, lineage, ties=ties)
    return _search_chain(reachable, lineage, ties=ties)


def _earliest_chain(groups: Sequence[Candidates], *, ties: bool) -> list[ChosenSteps]:
    """Finds a chain by the clock alone, where it is best to end each group as early as possible."""
    chain: list[ChosenSteps] = []
    queues: dict[int, list[Step]] = {}
    after, last = -inf, None
    for group in groups:
        heads = []
        for steps in group:
            if id(steps) not in queues:
                queues[id(steps)] = sorted(steps, key=by_closing)[::-1]
            heads.append(_first_ending(queues[id(steps)], after, len(group), last))
        choice = heads[0] if len(heads) == 1 else _earliest(heads)
        if not choice:
            break
        chain.append(choice)
        after = max(map(by_closing, choice)) - slack(ties)
        last = choice[0] if len(choice) == 1 else None
    return chain


def _first_ending(queue: list[Step], after: float, needed: int, last: Step | None) -> list[Step]:
    """Returns the first steps to end of those that began `after`. Earlier ones leave the queue."""
    head: list[Step] = []
    while queue and len(head) < needed + (last is not None):
        if (step := queue.pop()).opened > after:
            head.append(step)
    queue += head[::-1]
    return [step for step in head if step is not last][:needed]


def _earliest(group: Candidates) -> ChosenSteps | None:
    """Returns a different step for each pattern, such that the last ends as early as it can."""
    if not all(group):
        return None
    firsts = [min(steps, key=by_closing) for steps in group]
    if len(group) == 1 or len({step.number for step in firsts}) == len(group):
        return firsts
    shared: dict[ChosenSteps, ChosenSteps] = {}
    heads = [
        shared.setdefault(head := tuple(sorted(steps, key=by_closing)[: len(group)]), head) for steps in group
    ]
    moments = sorted({step.closed for head in shared for step in head})

    def ended_by(moment: int) -> ChosenSteps | None:
        cut = {id(head): [step for step in head if step.closed <= moment] for head in shared}
        return full_assignment([cut[id(head)] for head in heads])

    place = bisect_left(moments, True, key=lambda moment: ended_by(moment) is not None)
    return ended_by(moments[place]) if place < len(moments) else None


def _reachable(groups: Sequence[Candidates], lineage: Lineage, *, ties: bool) -> list[Candidates]:
    """Keeps the steps that have, for each pattern of the group before, some kept step before them."""
    kept: list[Candidates] = []
    for group in groups:
        pools = [Pool(steps, lineage) for steps in kept[-1]] if kept else []
        group = [
            [step for step in steps if all(p.one_before(step, ties=ties) for p in pools)] for steps in group
        ]
        if full_assignment(group) is None:
            break
        kept.append(group)
    return kept


def _traced_back(singles: list[Candidates], lineage: Lineage, *, ties: bool) -> list[ChosenSteps]:
    chain: list[ChosenSteps] = []
    for (steps,) in reversed(singles):
        chain.append([next(s for s in steps if not chain or lineage.before(s, chain[-1][0], ties=ties))])
    return chain[::-1]


def _search_chain(groups: list[Candidates], lineage: Lineage, *, ties: bool) -> list[ChosenSteps]:
    budget = Budget(sum(len(steps) for group in groups for steps in group))

    def choices(place: int, previous: ChosenSteps) -> Iterator[ChosenSteps]:
        budget.spend(sum(map(len, groups[place])))
        group = [
            [s for s in steps if all(lineage.before(p, s, ties=ties) for p in previous)]
            for steps in groups[place]
        ]
        earliest = _earliest(group)
        if earliest is None:
            return
        yield earliest
        if any(lineage.is_parent(step) for steps in group for step in steps):
            for choice in product(*(_worth_trying(steps, len(group), lineage) for steps in group)):
                budget.spend()
                if len({step.number for step in choice}) == len(choice):
                    yield choice

    best: list[ChosenSteps] = []
    chain: list[ChosenSteps] = []
    seen = set()
    stack = [choices(0, ())]
    while stack and len(best) < len(groups):
        choice = next(stack[-1], None)
        del chain[len(stack) - 1 :]
        if choice is None:
            stack.pop()
        elif (state := (len(chain), frozenset(choice))) not in seen:
            seen.add(state)
            chain.append(choice)
            best = list(chain) if len(chain) > len(best) else best
            stack.append(choices(len(chain), choice))
    return best


def _worth_trying(steps: Sequence[Step], needed: int, lineage: Lineage) -> list[Step]:
    """Keeps the steps that can help. One with no descendants helps only by ending early."""
    leaves = sorted((step for step in steps if not lineage.is_parent(step)), key=by_closing)
    return [*filter(lineage.is_parent, steps), *leaves[:needed]]
