"""Sums up the paths that a case's runs took: which tool followed which, and the commonest whole routes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise, product

from msgspec import Struct

from otel_evals.model.redaction import MASK_SECRETS
from otel_evals.model.results import Outcome, RunResult
from otel_evals.model.run import Run, Step
from otel_evals.model.text import printable
from otel_evals.reports.html.selection import interleaved

_MOST_TOOLS = 14
_MOST_LINKS = 60
_MOST_ROUTES = 12
_LONGEST_ROUTE = 30

_Stage = tuple[str, ...]
"""The tools of calls that overlap, in alphabetical order."""
Path = tuple[tuple[_Stage, int], ...]
"""Each stage, with how many times running it came."""


class _Arrow(Struct):
    """An arrow of the graph. Its ends are 0 for the start, then each tool from 1, then the end."""

    source: int
    target: int
    runs: Counter[Outcome]


class _Route(Struct):
    stages: Path
    more: int
    """How many further stages are left out."""
    runs: Counter[Outcome]
    example: str


class PathGraph(Struct, rename="camel"):
    """The paths of a case's runs, as a graph and as a list of routes."""

    runs: Counter[Outcome]
    """Those that it is drawn from."""
    tools: list[str]
    links: list[_Arrow]
    link_count: int
    routes: list[_Route]
    route_count: int


def path_of(run: Run) -> Path:
    """Returns a run's tools in order, with overlapping calls as one stage and repeats counted."""
    shown = {tool: printable(MASK_SECRETS.name(tool), 60) for tool in {step.tool for step in run.steps}}
    names = (tuple(sorted([shown[step.tool] for step in stage])) for stage in stages_of(run.steps))
    return tuple((stage, len(list(repeats))) for stage, repeats in groupby(names))


def tools_on(path: Path) -> list[str]:
    """Returns the tools of a path in alphabetical order."""
    return sorted({tool for stage, _ in path for tool in stage})


def stages_of(steps: Iterable[Step]) -> list[list[Step]]:
    """Groups the steps that all overlap each other."""
    stages: list[list[Step]] = []
    closed = 0
    for step in steps:
        if stages and step.opened < closed and step.parent is stages[-1][0].parent:
            stages[-1].append(step)
            closed = min(closed, step.closed)
        else:
            stages.append([step])
            closed = step.closed
    return stages


def path_graph(taken: Sequence[tuple[RunResult, Path]]) -> PathGraph:
    """Returns the graph of these runs, each given with its path."""
    by_path: dict[Path, list[RunResult]] = defaultdict(list)
    for run, path in taken:
        by_path[path].append(run)
    tools, nodes = _nodes(by_path)
    links: dict[tuple[int, int], Counter[Outcome]] = defaultdict(Counter)
    for path, runs in by_path.items():
        verdicts = _verdicts(runs)
        for link in _links(path, nodes, len(tools) + 1):
            links[link].update(verdicts)
    busiest = sorted(links, key=lambda link: (-links[link].total(), link))[:_MOST_LINKS]
    return PathGraph(
        runs=_verdicts([run for run, _ in taken]),
        tools=tools,
        links=[_Arrow(*link, links[link]) for link in busiest],
        link_count=len(links),
        routes=_routes(by_path),
        route_count=len(by_path),
    )


def _nodes(by_path: dict[Path, list[RunResult]]) -> tuple[list[str], dict[str, int]]:
    """Returns the names to draw, and every tool's node. The rarest tools share one."""
    commonest_first = sorted(by_path, key=lambda path: -len(by_path[path]))
    tools_of = {path: dict.fromkeys(tool for stage, _ in path for tool in stage) for path in commonest_first}
    runs = Counter(tool for path, tools in tools_of.items() for tool in [*tools] * len(by_path[path]))
    kept = dict(runs.most_common(_MOST_TOOLS))
    names = _merged([tool for tool in tools if tool in kept] for tools in tools_of.values())
    nodes = dict.fromkeys(runs, len(names) + 1) | {tool: at for at, tool in enumerate(names, 1)}
    rest = len(runs) - len(names)
    return names + ([f"({rest:,} more)"] if rest else []), nodes


def _merged(orders: Iterable[list[str]]) -> list[str]:
    """Returns the first order, with each new tool of the others just before the one that follows it."""
    merged: list[str] = []
    for order in orders:
        at = len(merged)
        for tool in reversed(order):
            if tool not in merged:
                merged.insert(at, tool)
            at = merged.index(tool)
    return merged


def _links(path: Path, nodes: dict[str, int], end: int) -> set[tuple[int, int]]:
    stages = [frozenset(nodes[tool] for tool in stage) for stage, times in path for _ in range(min(times, 2))]
    pairs = set(pairwise([frozenset([0]), *stages, frozenset([end])]))
    return {link for before, after in pairs for link in product(before, after)}


def _routes(by_path: dict[Path, list[RunResult]]) -> list[_Route]:
    """Returns the commonest routes. Passing ones do not crowd out the failing ones, nor the reverse."""
    routes = [
        _Route(path[:_LONGEST_ROUTE], len(path[_LONGEST_ROUTE:]), _verdicts(runs), printable(runs[0].id))
        for path, runs in sorted(by_path.items(), key=lambda pair: -len(pair[1]))
    ]
    kinds = ([route for route in routes if ("fail" in route.runs) is fails] for fails in (True, False))
    return sorted(interleaved(kinds)[:_MOST_ROUTES], key=lambda route: -route.runs.total())


def _verdicts(runs: Sequence[RunResult]) -> Counter[Outcome]:
    return Counter(run.verdict for run in runs)
