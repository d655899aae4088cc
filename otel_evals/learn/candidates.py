"""Rules that might tell bad runs from good ones. Nothing here is trusted until it has been tried."""

import glob
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

from otel_evals.coding.steps import edits_of
from otel_evals.coding.tools import kind_of, words_of
from otel_evals.model.run import Run
from otel_evals.trajectory import offered_tools

MOST_TOOLS = 12
_MOST_REQUIRED, _MOST_PAIRS = 6, 2
_RUNS_FOR_A_HABIT = 3
_CHECKING = frozenset({"verify", "check", "validate", "confirm", "authenticate", "authorize", "approve"})
_MUSING = frozenset({"think", "thinking", "calculate", "calculator", "todo", "todos"})
_LOOKING = _CHECKING.union(
    _MUSING,
    ("get", "list", "read", "view", "show", "find", "search", "lookup", "look", "fetch", "query", "grep"),
    ("glob", "ls", "describe", "retrieve", "buscar", "listar", "ler", "consultar"),
)
_DESTRUCTIVE = frozenset({"delete", "drop", "destroy", "wipe", "purge", "truncate", "erase", "apagar"})


class Rank(IntEnum):
    """How well a rule should hold on runs not yet seen, best first."""

    HABIT = 0
    FORBIDDEN = 1
    ORDER = 2
    PRESENCE = 3
    BUDGET = 4
    DETAIL = 5
    NARROW = 6
    GUESS = 7
    LAST_RESORT = 8


class Idea(NamedTuple):
    rank: Rank
    entry: dict[str, Any]
    """As a case file has it."""
    section: str = "trajectory"


def named(tool: str) -> str:
    """A pattern for this tool and no other."""
    return glob.escape(tool)


def headroom(figure: int) -> int:
    return max(2 * figure, figure + 4)


def backbone(good: Sequence[Run]) -> Iterator[Idea]:
    """What is worth asking of any run like these, whether or not a bad run shows the need."""
    if any(map(_edits, good)):
        rule = True if all(map(_edits, good)) else {"if_edited": True}
        yield Idea(Rank.HABIT, {"tests_before_concluding": rule})
    yield Idea(Rank.HABIT, {"no_loops": True})
    yield Idea(Rank.BUDGET, {"max_steps": headroom(max(len(run.steps) for run in good))})


def from_good(good: Sequence[Run]) -> Iterator[Idea]:
    """With no bad run to learn from: what every good run does, and what it checks before it acts."""
    shared = _essential_tools(good)
    required = sorted(shared, key=lambda tool: not _acts(tool))[:_MOST_REQUIRED]
    if required:
        yield Idea(Rank.PRESENCE, {"calls": [named(tool) for tool in shared if tool in required]})
    guarded: dict[str, str] = {}
    for first, second in _pairs(shared):
        if _acts(second) and not _acts(first):
            guarded.setdefault(first, second)
    for first, second in islice(guarded.items(), _MOST_PAIRS):
        yield Idea(Rank.ORDER, {"before": [named(first), named(second)]})
    yield Idea(Rank.PRESENCE, {"not_empty": True}, "contract")


def _essential_tools(good: Sequence[Run]) -> list[str]:
    """Good runs agree on what they do far more than on how they find things out.

    So a look-up counts only once several runs share it, or when the agent does nothing else.
    """
    shared = [tool for tool in shared_tools(good) if _MUSING.isdisjoint(words_of(tool))]
    if len(good) >= _RUNS_FOR_A_HABIT:
        return shared
    return [tool for tool in shared if _matters(tool)] or shared[-1:]


def from_contrast(good: Sequence[Run], bad: Run) -> Iterator[Idea]:
    """Within a rank, the likelier explanation comes first."""
    shared = shared_tools(good)
    known = Counter(tool for run in good for tool in tools_of(run))
    for tool in [tool for tool in tools_of(bad) if tool not in known][:MOST_TOOLS]:
        # One more look-up is seldom what made a run bad.
        yield Idea(Rank.FORBIDDEN if _acts(tool) else Rank.DETAIL, {"never_calls": [named(tool)]})
    yield from _orderings(good, bad)
    for tool in sorted(shared, key=lambda tool: not _acts(tool))[: 4 * MOST_TOOLS]:
        yield Idea(Rank.ORDER if _acts(tool) else Rank.PRESENCE, {"calls": [named(tool)]})
    for tool in _failed_tools(bad):
        yield Idea(Rank.PRESENCE, {"calls": [_succeeding(tool)]})
    for rule in ("not_empty", "output_is_diff", "output_is_json"):
        yield Idea(Rank.PRESENCE, {rule: True}, "contract")
    yield from _budgets(good, bad)
    if 2 < len(shared) <= MOST_TOOLS:
        yield Idea(Rank.NARROW, {"order": list(map(named, shared))})
    if len(good[0].steps) <= MOST_TOOLS:
        yield Idea(Rank.NARROW, {"exactly": [named(step.tool) for step in good[0].steps]})


def from_bad(bad: Run) -> Iterator[Idea]:
    """With no good run to compare, only a fault that is plain to see is more than a guess."""
    tools = tools_of(bad)
    if _edits(bad):
        yield Idea(Rank.HABIT, {"tests_before_concluding": True})
    yield Idea(Rank.HABIT, {"no_loops": True})
    yield Idea(Rank.HABIT, {"not_empty": True}, "contract")
    for tool in [tool for tool in tools if _DESTRUCTIVE.intersection(words_of(tool))][:MOST_TOOLS]:
        yield Idea(Rank.GUESS, {"never_calls": [named(tool)]})
    checks = [tool for tool in sorted({*tools, *offered_tools(bad)}) if _checks(tool)][:MOST_TOOLS]
    acts = [tool for tool in reversed(tools) if _acts(tool)][:MOST_TOOLS]
    yield from (Idea(Rank.GUESS, {"before": [named(check), named(act)]}) for check in checks for act in acts)
    yield from (Idea(Rank.GUESS, {"calls": [_succeeding(tool)]}) for tool in _failed_tools(bad))
    yield Idea(Rank.GUESS, {"max_errors": 0})
    for tool, times in Counter(step.tool for step in bad.steps).most_common(1):
        if times > 1:
            yield Idea(Rank.GUESS, {"count": {"call": named(tool), "max": times - 1}})
    if acts:
        yield Idea(Rank.GUESS, {"never_calls": [named(acts[0])]})
    yield Idea(Rank.LAST_RESORT, {"count": {"call": "*", "min": len(bad.steps) + 1}})


def tools_of(run: Run) -> list[str]:
    """In order of first use."""
    return list(dict.fromkeys(step.tool for step in run.steps if step.doubt is None))


def shared_tools(runs: Sequence[Run]) -> list[str]:
    shared = set.intersection(*(set(tools_of(run)) for run in runs))
    return [tool for tool in tools_of(runs[0]) if tool in shared]


def _orderings(good: Sequence[Run], bad: Run) -> Iterator[Idea]:
    used = set(tools_of(bad))
    paths = Counter(tuple(tools_of(run)[: 2 * MOST_TOOLS]) for run in good).most_common(MOST_TOOLS)
    failed = _failed_tools(bad)
    for first, second in dict.fromkeys(pair for path, _ in paths for pair in _pairs(path)):
        a, b = named(first), named(second)
        telling = first in used or (_acts(second) and _matters(first))
        rank = Rank.ORDER if telling else Rank.PRESENCE
        if second in used:
            yield Idea(rank, {"before": [a, b]})
        if second in used and first in failed:
            yield Idea(rank, {"before": [_succeeding(first), b]})
        if first in used:
            yield Idea(
                Rank.ORDER if _acts(first) and _matters(second) else Rank.DETAIL, {"followed_by": [a, b]}
            )
        if first in used and second in used:
            yield Idea(Rank.DETAIL, {"never_followed_by": [b, a]})


def _pairs(tools: Sequence[str]) -> list[tuple[str, str]]:
    """Each tool with each later one: a check before an action first, then the closest."""
    tools = tools[: 2 * MOST_TOOLS]
    pairs = [pair for gap in range(1, len(tools)) for pair in zip(tools, tools[gap:], strict=False)]
    return sorted(pairs, key=lambda pair: (not _acts(pair[1]), not _checks(pair[0])))


def _budgets(good: Sequence[Run], bad: Run) -> Iterator[Idea]:
    counts = [Counter(step.tool for step in run.steps) for run in good]
    for tool, times in Counter(step.tool for step in bad.steps).most_common(MOST_TOOLS):
        most, fewest = max(count[tool] for count in counts), min(count[tool] for count in counts)
        if most and times > headroom(most):
            yield Idea(Rank.DETAIL, {"count": {"call": named(tool), "max": headroom(most)}})
        if most and times > most:
            # Doing something twice that good runs do once, such as a refund, is a fault in itself.
            once = most == 1 and _acts(tool)
            yield Idea(Rank.PRESENCE if once else Rank.NARROW, {"count": {"call": named(tool), "max": most}})
        if times < fewest:
            yield Idea(Rank.NARROW, {"count": {"call": named(tool), "min": fewest}})
    errors = max(sum(step.status == "error" for step in run.steps) for run in good)
    yield Idea(Rank.BUDGET, {"max_errors": headroom(errors)})
    yield Idea(Rank.DETAIL, {"max_errors": errors})
    measures: dict[str, Callable[[Run], int]] = {
        "max_model_calls": lambda run: len(run.model_call_list),
        "max_tokens": lambda run: (run.input_tokens or 0) + (run.output_tokens or 0),
    }
    for rule, measure in measures.items():
        yield Idea(Rank.DETAIL, {rule: 2 * max(map(measure, good))})
    halfway = (max(len(run.steps) for run in good) + len(bad.steps)) // 2
    yield Idea(Rank.NARROW, {"max_steps": halfway})


def _succeeding(tool: str) -> dict[str, str]:
    return {"tool": named(tool), "status": "ok"}


def _failed_tools(run: Run) -> list[str]:
    return list(dict.fromkeys(step.tool for step in run.steps if step.status == "error"))[:MOST_TOOLS]


def _edits(run: Run) -> bool:
    return any(kind_of(step.tool) == "edit" or edits_of(step).paths for step in run.steps)


def _acts(tool: str) -> bool:
    """By its name. This only ranks ideas, so a wrong guess costs a less telling rule, never a false one."""
    words = words_of(tool)
    return _LOOKING.isdisjoint(words[:1] + words[-1:])


def _matters(tool: str) -> bool:
    return _acts(tool) or _checks(tool)


def _checks(tool: str) -> bool:
    return not _CHECKING.isdisjoint(words_of(tool))
