"""Finds steps that were asked for together, or that ran together."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from heapq import heappop, heappush
from itertools import combinations, islice, product

from otel_evals.model.order import slack
from otel_evals.model.run import Run, Step
from otel_evals.rules.search.assignment import Candidates, full_assignment
from otel_evals.rules.search.precedence import Budget, Lineage


def asked_together(options: Candidates) -> list[Step] | None:
    """Returns a step for each pattern, all asked for by one model call, if there are such."""
    return _in_one_bucket(options, lambda step: step.model_call)


def perhaps_asked_together(run: Run, options: Candidates) -> list[Step] | None:
    """Returns steps that no recorded model call separates, if it is not known which asked for one."""
    calls = defaultdict(list)
    for call in run.model_call_list:
        calls[call.invocation].append(call.start)

    def stretch(step: Step) -> Hashable:
        return step.invocation, bisect_right(calls[step.invocation], step.start)

    unknown = {stretch(step) for steps in options for step in steps if step.model_call is None}
    return _in_one_bucket(options, lambda step: key if (key := stretch(step)) in unknown else None)


def _in_one_bucket(options: Candidates, bucket_of: Callable[[Step], Hashable]) -> list[Step] | None:
    buckets: dict[Hashable, dict[int, list[Step]]] = defaultdict(lambda: defaultdict(list))
    for steps in _distinct(options):
        for step in steps:
            if (key := bucket_of(step)) is not None:
                buckets[key][id(steps)].append(step)
    assignments = (full_assignment([bucket[id(steps)] for steps in options]) for bucket in buckets.values())
    return next(filter(None, assignments), None)


def _distinct(options: Candidates) -> Candidates:
    return list({id(steps): steps for steps in options}.values())


def overlapping(options: Candidates, lineage: Lineage, *, ties: bool) -> list[Step] | None:
    """Returns steps of which none is before another. With `ties`, steps that only touch may overlap."""
    budget = Budget(sum(map(len, options)))
    for running in _moments(options, ties=ties):
        first_few = {key: list(islice(steps, len(options))) for key, steps in running.items()}
        chosen = full_assignment([first_few[id(steps)] for steps in options])
        if chosen is None:
            continue
        if not lineage or _unrelated(chosen, lineage):
            return chosen
        for choice in product(*(running[id(steps)] for steps in options)):
            budget.spend()
            if _unrelated(choice, lineage):
                return list(choice)
    return None


def _unrelated(steps: Iterable[Step], lineage: Lineage) -> bool:
    """Says whether no step started another. A sub-agent's call runs during its parent, but after it."""
    return not any(
        a is b or lineage.descends(a, b) or lineage.descends(b, a) for a, b in combinations(steps, 2)
    )


def _moments(options: Candidates, *, ties: bool) -> Iterator[dict[int, dict[Step, None]]]:
    """Yields the steps of each list, by its id, that are running just before one of them ends."""
    running: dict[int, dict[Step, None]] = {id(steps): {} for steps in options}
    arrivals = [(step, id(steps)) for steps in _distinct(options) for step in steps]
    arrivals.sort(key=lambda arrival: (arrival[0].opened, arrival[0].closed, arrival[0].number))
    ending: list[tuple[int, int, int, Step]] = []
    latest = None
    for step, key in arrivals:
        if step is not latest and ending and ending[0][0] + slack(ties) <= step.opened:
            if all(running.values()):
                yield running
            while ending and ending[0][0] + slack(ties) <= step.opened:
                _, _, ended_key, ended = heappop(ending)
                del running[ended_key][ended]
        latest = step
        running[key][step] = None
        heappush(ending, (step.closed, step.number, key, step))
    yield running
