import random

import networkx as nx
import pytest

from otel_evals.model.order import before
from otel_evals.model.run import Run, Step


def step(number, opened, closed, parent=None):
    return Step(number, "t", {}, None, "ok", None, None, 0, 0, opened, closed, parent=parent)


@pytest.mark.parametrize("seed", range(20))
def test_the_before_edges_are_the_fewest_that_give_the_order(seed):
    rng = random.Random(seed)
    starts = sorted(rng.choices(range(20), k=12))
    steps = [step(number, start, start + rng.randrange(5)) for number, start in enumerate(starts, 1)]
    order = nx.DiGraph((one.number, other.number) for one in steps for other in steps if before(one, other))
    assert set(Run(id="r", steps=steps).step_graph().edges) == set(nx.transitive_reduction(order).edges)


def test_a_step_leads_to_those_inside_it():
    outer = step(1, 0, 9)
    graph = Run(id="r", steps=[outer, step(2, 1, 2, outer), step(3, 10, 11)]).step_graph()
    assert sorted(graph.edges(data="kind")) == [(1, 2, "parent"), (1, 3, "before"), (2, 3, "before")]
    assert graph.nodes[1]["step"] is outer
