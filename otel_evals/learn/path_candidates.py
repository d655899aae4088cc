"""Proposes rules on which tools a run calls, in what order and how often."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from otel_evals.coding.steps import edits_of
from otel_evals.coding.tools import kind_of
from otel_evals.learn.candidate import MOST_TOOLS, Candidate, Rank, nearly_all, succeeding
from otel_evals.learn.names import acts, checks, destroys, matters, only_thinks
from otel_evals.model.globs import escape_glob
from otel_evals.model.run import Run
from otel_evals.trajectory import offered_tools

_MOST_REQUIRED, _MOST_PAIRS = 6, 2
_RUNS_FOR_A_HABIT = 3


def _headroom(figure: int) -> int:
    return max(2 * figure, figure + 4)


def habits(good: Sequence[Run]) -> Iterator[Candidate]:
    """Yields what is worth asking of any run like these, whether or not a bad run shows the need."""
    if any(map(_edits, good)):
        rule = True if all(map(_edits, good)) else {"if_edited": True}
        yield Candidate(Rank.HABIT, {"tests_before_concluding": rule})
    yield Candidate(Rank.HABIT, {"no_loops": True})


def step_budget(good: Sequence[Run]) -> Candidate:
    """Returns a limit on steps that leaves the good runs much room."""
    return Candidate(Rank.BUDGET, {"max_steps": _headroom(max(len(run.steps) for run in good))})


def from_good(good: Sequence[Run]) -> Iterator[Candidate]:
    """Yields what the good runs all do, and what they check before they act."""
    shared = _essential_tools(good)
    required = sorted(shared, key=lambda tool: not acts(tool))[:_MOST_REQUIRED]
    if required:
        yield Candidate(Rank.PRESENCE, {"calls": [escape_glob(tool) for tool in shared if tool in required]})
    guarded: dict[str, str] = {}
    for first, second in _pairs(shared):
        if acts(second) and not acts(first):
            guarded.setdefault(first, second)
    for first, second in islice(guarded.items(), _MOST_PAIRS):
        yield Candidate(Rank.ORDER, {"before": [escape_glob(first), escape_glob(second)]})
    yield Candidate(Rank.PRESENCE, {"not_empty": True}, "contract")


def _essential_tools(good: Sequence[Run]) -> list[str]:
    """Returns the tools that every run should call.

    Good runs agree on what they do far more than on how they find things out. So a look-up
    counts only once several runs share it, or when the agent does nothing else.
    """
    shared = [tool for tool in shared_tools(good) if not only_thinks(tool)]
    if len(good) >= _RUNS_FOR_A_HABIT:
        return shared
    return [tool for tool in shared if matters(tool)] or shared[-1:]


def from_contrast(good: Sequence[Run], bad: Run) -> Iterator[Candidate]:
    """Yields rules that may tell a bad run from the good ones. Within a rank, the likelier comes first."""
    shared = shared_tools(good)
    known = Counter(tool for run in good for tool in tools_of(run))
    for tool in [tool for tool in tools_of(bad) if tool not in known and not only_thinks(tool)][:MOST_TOOLS]:
        # One more look-up is seldom what made a run bad.
        yield Candidate(Rank.FORBIDDEN if acts(tool) else Rank.DETAIL, {"never_calls": [escape_glob(tool)]})
    yield from _orderings(good, bad)
    for tool in sorted(shared, key=lambda tool: not acts(tool))[: 4 * MOST_TOOLS]:
        yield Candidate(Rank.ORDER if acts(tool) else Rank.PRESENCE, {"calls": [escape_glob(tool)]})
    for tool in _failed_tools(bad):
        yield Candidate(Rank.PRESENCE, {"calls": [succeeding(tool)]})
    for rule in ("not_empty", "output_is_diff", "output_is_json"):
        yield Candidate(Rank.PRESENCE, {rule: True}, "contract")
    yield from _counts(good, bad)
    yield from _budgets(good, bad)
    if 2 < len(shared) <= MOST_TOOLS:
        yield Candidate(Rank.NARROW, {"order": list(map(escape_glob, shared))})
    if len(good[0].steps) <= MOST_TOOLS:
        yield Candidate(Rank.NARROW, {"exactly": [escape_glob(step.tool) for step in good[0].steps]})


def from_bad(bad: Run) -> Iterator[Candidate]:
    """Yields rules that a bad run may break. With no good run, all but the plain faults are guesses."""
    tools = tools_of(bad)
    if _edits(bad):
        yield Candidate(Rank.HABIT, {"tests_before_concluding": True})
    yield Candidate(Rank.HABIT, {"no_loops": True})
    yield Candidate(Rank.HABIT, {"not_empty": True}, "contract")
    for tool in [tool for tool in tools if destroys(tool)][:MOST_TOOLS]:
        yield Candidate(Rank.GUESS, {"never_calls": [escape_glob(tool)]})
    checking = [tool for tool in sorted({*tools, *offered_tools(bad)}) if checks(tool)][:MOST_TOOLS]
    acting = [tool for tool in reversed(tools) if acts(tool)][:MOST_TOOLS]
    yield from (
        Candidate(Rank.GUESS, {"before": [escape_glob(check), escape_glob(act)]})
        for check in checking
        for act in acting
    )
    yield from (Candidate(Rank.GUESS, {"calls": [succeeding(tool)]}) for tool in _failed_tools(bad))
    yield Candidate(Rank.GUESS, {"max_errors": 0})
    for tool, times in Counter(step.tool for step in bad.steps).most_common(1):
        if times > 1:
            yield Candidate(Rank.GUESS, {"count": {"call": escape_glob(tool), "max": times - 1}})
    if acting:
        yield Candidate(Rank.GUESS, {"never_calls": [escape_glob(acting[0])]})
    yield Candidate(Rank.LAST_RESORT, {"count": {"call": "*", "min": len(bad.steps) + 1}})


def tools_of(run: Run) -> list[str]:
    """Returns the tools that the run surely called, in order of first use."""
    return list(dict.fromkeys(step.tool for step in run.steps if step.doubt is None))


def shared_tools(runs: Sequence[Run]) -> list[str]:
    """Returns the tools that nearly all of the runs call."""
    users = Counter(tool for run in runs for tool in tools_of(run))
    return [tool for tool, number in users.items() if number >= nearly_all(len(runs))]


def _orderings(good: Sequence[Run], bad: Run) -> Iterator[Candidate]:
    used = set(tools_of(bad))
    paths = Counter(tuple(tools_of(run)[: 2 * MOST_TOOLS]) for run in good).most_common(MOST_TOOLS)
    failed = _failed_tools(bad)
    for first, second in dict.fromkeys(pair for path, _ in paths for pair in _pairs(path)):
        a, b = escape_glob(first), escape_glob(second)
        telling = first in used or (acts(second) and matters(first))
        # The order of two look-ups is mostly chance.
        rank = Rank.DETAIL if not matters(second) else Rank.ORDER if telling else Rank.PRESENCE
        if second in used:
            yield Candidate(rank, {"before": [a, b]})
        if second in used and first in failed:
            yield Candidate(rank, {"before": [succeeding(first), b]})
        if first in used:
            yield Candidate(
                Rank.ORDER if acts(first) and matters(second) else Rank.DETAIL, {"followed_by": [a, b]}
            )
        if first in used and second in used:
            yield Candidate(Rank.DETAIL, {"never_followed_by": [b, a]})


def _pairs(tools: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs each tool with each later one: a check before an action first, then the closest."""
    tools = [tool for tool in tools if not only_thinks(tool)][: 2 * MOST_TOOLS]
    pairs = [pair for gap in range(1, len(tools)) for pair in zip(tools, tools[gap:], strict=False)]
    return sorted(pairs, key=lambda pair: (not acts(pair[1]), not checks(pair[0])))


def _counts(good: Sequence[Run], bad: Run) -> Iterator[Candidate]:
    counts = [Counter(step.tool for step in run.steps) for run in good]
    for tool, times in Counter(step.tool for step in bad.steps).most_common(MOST_TOOLS):
        most, fewest = max(count[tool] for count in counts), min(count[tool] for count in counts)
        if most and times > _headroom(most):
            yield Candidate(Rank.DETAIL, {"count": {"call": escape_glob(tool), "max": _headroom(most)}})
        if most and times > most:
            # Doing something twice that good runs do once, such as a refund, is a fault in itself.
            once = most == 1 and acts(tool)
            yield Candidate(
                Rank.PRESENCE if once else Rank.NARROW, {"count": {"call": escape_glob(tool), "max": most}}
            )
        if times < fewest:
            yield Candidate(Rank.NARROW, {"count": {"call": escape_glob(tool), "min": fewest}})


def _budgets(good: Sequence[Run], bad: Run) -> Iterator[Candidate]:
    errors = max(sum(step.status == "error" for step in run.steps) for run in good)
    yield Candidate(Rank.BUDGET, {"max_errors": _headroom(errors)})
    yield Candidate(Rank.DETAIL, {"max_errors": errors})
    measures: dict[str, Callable[[Run], int]] = {
        "max_model_calls": lambda run: len(run.model_call_list),
        "max_tokens": lambda run: (run.input_tokens or 0) + (run.output_tokens or 0),
    }
    for rule, measure in measures.items():
        yield Candidate(Rank.DETAIL, {rule: 2 * max(map(measure, good))})
    halfway = (max(len(run.steps) for run in good) + len(bad.steps)) // 2
    yield Candidate(Rank.NARROW, {"max_steps": halfway})


def _failed_tools(run: Run) -> list[str]:
    return list(dict.fromkeys(step.tool for step in run.steps if step.status == "error"))[:MOST_TOOLS]


def _edits(run: Run) -> bool:
    return any(kind_of(step.tool) == "edit" or edits_of(step).paths for step in run.steps)
