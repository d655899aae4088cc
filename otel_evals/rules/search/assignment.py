"""Gives each pattern a step of its own."""

from collections.abc import Iterable, Iterator, Sequence

from otel_evals.model.run import Step
from otel_evals.rules.patterns import Pattern

Candidates = Sequence[Sequence[Step]]
"""For each pattern, the steps that it could take. Equal patterns share one list."""


def candidates(patterns: Iterable[Pattern], steps: Sequence[Step]) -> tuple[Candidates, Candidates]:
    """Returns for each pattern the steps that surely match, and for each those that may."""
    selected: dict[str, tuple[list[Step], list[Step]]] = {}
    sure, possible = [], []
    for pattern in patterns:
        text = str(pattern)
        if text not in selected:
            selected[text] = pattern.select(steps)
        sure.append(selected[text][0])
        possible.append(selected[text][1])
    return sure, possible


def best_assignment(options: Candidates) -> dict[int, Step]:
    """Returns a different step for as many patterns as can have one, by the patterns' places."""
    assigned: dict[int, Step] = {}
    taken: set[int] = set()
    unread: dict[int, Iterator[Step]] = {}
    for place, steps in enumerate(options):
        for step in unread.setdefault(id(steps), iter(steps)):
            if step.number not in taken:
                taken.add(step.number)
                assigned[place] = step
                break
    if len(assigned) == len(options):
        return assigned
    # Only a step that two different patterns want can have gone to the wrong one.
    wanted = [step.number for steps in {id(steps): steps for steps in options}.values() for step in steps]
    if len(assigned) in (sum(map(bool, options)), len(set(wanted))) or len(wanted) == len(set(wanted)):
        return assigned
    return _maximum_matching(options)


def full_assignment(options: Candidates) -> list[Step] | None:
    """Returns a different step for every pattern, in the patterns' order, if there is such a choice."""
    assigned = best_assignment(options) if all(options) else {}
    return [assigned[place] for place in range(len(options))] if len(assigned) == len(options) else None


def _maximum_matching(options: Candidates) -> dict[int, Step]:
    import networkx as nx

    # The other patterns cannot use up more steps than there are patterns. Integer nodes keep the answer
    # the same in every process: steps are positive and patterns are not.
    steps = {step.number: step for choices in options for step in choices[: len(options)]}
    graph: nx.Graph[int] = nx.Graph()
    places = [-place for place in range(len(options))]
    graph.add_nodes_from(places)
    graph.add_edges_from((node, step.number) for node in places for step in options[-node][: len(options)])
    matching = nx.bipartite.hopcroft_karp_matching(graph, places)
    return {-node: steps[matching[node]] for node in places if node in matching}
