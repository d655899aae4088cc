"""Proposes policies on values: the same id as before, a bound, a state, a yes, and no invented value."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from math import floor, isfinite, log10
from statistics import median
from typing import Any

from otel_evals.coding.tools import words_of
from otel_evals.learn.candidate import MANY_RUNS, MOST_TOOLS, Candidate, Rank, nearly_all, succeeding
from otel_evals.learn.names import acts, checks, is_free, is_id, is_private
from otel_evals.learn.value_flow import Call, Field, Scalar, Source, calls_by_tool, fields_of, sources_of
from otel_evals.model.globs import escape_glob
from otel_evals.model.run import Run
from otel_evals.rules.damage.changed_values import paths_in

_YES = r"(?i)\b(yes|yep|yeah|ok|okay|sure|confirm(ed)?|approved?|go ahead|proceed|sim)\b"
_WORD = re.compile(r"[^\W\d][\w -]{0,23}(?<![\d ])")
_LIKE_AN_ID = re.compile(r"\S*[\d@/]\S*")
_STATE_WORDS = frozenset({"status", "state", "decision", "verdict", "outcome", "role", "tier", "type"})
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
}
_ENOUGH_CALLS, _MOST_STATES, _MOST_USUAL = 3, 3, 3
_LEAST_CLOSENESS = 0.1

_Values = dict[Field, Scalar]
_Pair = tuple[_Values, _Values]
"""A call's arguments, and the result of its source."""


class ValuePolicies:
    """What the good runs show of the values that each tool is given."""

    def __init__(self, good: Sequence[Run], bad: Sequence[Run]) -> None:
        self._good, self._bad = calls_by_tool(good), calls_by_tool(bad)
        self._sources = cache(lambda tool: sources_of(self._good[tool]))
        self._pairs = cache(lambda tool, source: _pairs(self._good[tool], source))

    def candidates(self, bad: Run) -> Iterator[Candidate]:
        """Yields the policies that the bad run may break. Within a rank, the likelier comes first."""
        calls = calls_by_tool([bad])
        tools = sorted((tool for tool in calls if tool in self._good), key=lambda tool: not acts(tool))
        for tool in tools[:MOST_TOOLS]:
            # A look-up with odd values is seldom what made a run bad.
            for one in self._for_tool(tool, calls[tool]):
                is_minor = not acts(tool) and "args_grounded" not in one.entry
                yield one._replace(rank=max(one.rank, Rank.DETAIL)) if is_minor else one

    def _for_tool(self, tool: str, calls: list[Call]) -> Iterator[Candidate]:
        sources = self._sources(tool)
        yield from (_same(tool, source) for source in sources if source.link)
        for key, is_identifier in _argument_names(calls).items():
            if key in _argument_names(self._good[tool][:MANY_RUNS]):
                yield Candidate(
                    Rank.VALUE if is_identifier else Rank.DETAIL, {"args_grounded": [escape_glob(key)]}
                )
        if all(call.step.turn > 1 for call in self._good[tool]):
            yield Candidate(Rank.VALUE, {"every": escape_glob(tool), "require": f"matches(user, r'{_YES}')"})
        for source in sources:
            yield from self._relations(tool, source, _pairs(calls, source))
        for source in sources:
            yield from self._states(tool, source, _pairs(calls, source))
        yield from self._limits(tool)

    def usual(self, holds: Callable[[Candidate], bool]) -> Iterator[Candidate]:
        """Yields the policies that many runs keep too well for chance, with no bad run to point at them."""
        tools = [tool for tool, calls in self._good.items() if acts(tool) and len(calls) >= MANY_RUNS]
        ids: dict[str, None] = {}
        found = []
        for tool in tools[:MOST_TOOLS]:
            ids |= dict.fromkeys(filter(is_id, _argument_names(self._good[tool])))
            for source in self._sources(tool):
                if source.link and is_id(source.link[1]):
                    found += [*self._reached_bounds(tool, source), _same(tool, source)]
        yield from islice(filter(holds, found), _MOST_USUAL)
        singly = (
            Candidate(Rank.VALUE, {"args_grounded": [escape_glob(key)]}) for key in islice(ids, MOST_TOOLS)
        )
        if keys := [one.entry["args_grounded"][0] for one in singly if holds(one)]:
            yield Candidate(Rank.VALUE, {"args_grounded": keys})

    def _reached_bounds(self, tool: str, source: Source) -> Iterator[Candidate]:
        """Yields `argument <= result` where the two vary and are often equal."""
        pairs = self._pairs(tool, source)
        for own in _numbers(pairs[0][0]):
            for other in _numbers(pairs[0][1]):
                equal = {one[own] for one, result in pairs if own in one and one[own] == result.get(other)}
                if len(equal) >= MANY_RUNS // 2 and _usually(pairs, own, "<=", other):
                    yield _relation(Rank.VALUE, tool, source, (own, "<=", other))

    def _relations(self, tool: str, source: Source, bad: list[_Pair]) -> Iterator[Candidate]:
        """Yields the comparisons of an argument with an earlier result that only the bad run breaks."""
        good = self._pairs(tool, source)
        broken = dict.fromkeys(
            (own, sign, other)
            for arguments, result in bad
            for own, value in arguments.items()
            for other, bound in result.items()
            for sign in _signs(own, value, other, bound)
            if not _COMPARISONS[sign](value, bound)
        )
        scored = [(_closeness(good, one[0], one[2]), one) for one in broken if _usually(good, *one)]
        for closeness, relation in sorted(scored, key=lambda pair: -pair[0]):
            yield _relation(
                Rank.VALUE if closeness >= _LEAST_CLOSENESS else Rank.NARROW, tool, source, relation
            )

    def _states(self, tool: str, source: Source, bad: list[_Pair]) -> Iterator[Candidate]:
        """Yields what an earlier result says whenever a good run goes on to the call."""
        good = [result for _, result in self._pairs(tool, source)]
        anywhere = [fields_of(call.step.result) for call in self._good.get(source.tool, ())]
        for field, value in dict.fromkeys(item for _, result in bad for item in result.items()):
            usual = list(dict.fromkeys(result.get(field) for result in good))
            if value in usual or None in usual or is_free(field.name) or is_private(field.name):
                continue
            name = field.read_from(f"{source.name}.result")
            if _is_number(value):
                others = [result.get(field) for _, result in _pairs(self._bad[tool], source)]
                test, held_back = _limit(name, [result[field] for result in good], others), False
            else:
                # Good runs that saw the same answer and did not go on are the best evidence.
                test, held_back = _state(name, usual, value), any(one.get(field) == value for one in anywhere)
            is_telling = (
                checks(source.tool) or isinstance(value, bool) or _STATE_WORDS & {*words_of(field.name)}
            )
            if test:
                rank = Rank.VALUE if held_back or is_telling else Rank.NARROW
                yield Candidate(rank, source.requirement(tool, test))

    def _limits(self, tool: str) -> Iterator[Candidate]:
        """Yields a constant bound for each number that bad runs take beyond the good runs' range."""
        good, bad = self._good[tool], self._bad.get(tool, [])
        for field in dict.fromkeys(field for call in bad for field in _numbers(call.arguments)):
            usual = [call.arguments[field] for call in good if field in call.arguments]
            name = field.read_from("args")
            if len(usual) < len(good) and len(field.keys) == 1 and not field.wrapper:
                name = f"args.get({field.name!r}, 0)"
            if usual and (test := _limit(name, usual, [call.arguments.get(field) for call in bad])):
                rank = (
                    Rank.PRESENCE if len(usual) >= _ENOUGH_CALLS and not is_free(field.name) else Rank.NARROW
                )
                yield Candidate(rank, {"every": escape_glob(tool), "require": test})


def unbacked_claims(good: Sequence[Run], bad: Run) -> Iterator[Candidate]:
    """Yields that a tool must have worked when the answer has a word such as "refunded"."""
    worked = {step.tool for step in bad.steps if step.status == "ok"}
    for word in islice(
        dict.fromkeys(re.findall(r"\b[a-z]{2,18}(?:ed|nt)\b", (bad.output or "").lower())), MOST_TOOLS
    ):
        claiming = [run for run in good if word in (run.output or "").lower()]
        if _ENOUGH_CALLS - 1 <= len(claiming) < len(good):
            for tool in dict.fromkeys(
                s.tool for s in claiming[0].steps if s.tool not in worked and acts(s.tool)
            ):
                yield Candidate(
                    Rank.PRESENCE, {"calls": [succeeding(tool)], "when": {"matches": f"(?i){word}"}}
                )


def _pairs(calls: Sequence[Call], source: Source) -> list[_Pair]:
    return [(call.arguments, source.result_for(call)) for call in calls]


def _same(tool: str, source: Source) -> Candidate:
    assert source.link
    own, later = source.link
    if own == later:
        return Candidate(Rank.VALUE, {"before": [escape_glob(source.tool), escape_glob(tool)], "same": [own]})
    return Candidate(Rank.VALUE, source.requirement(tool, f"{source.name}.status == 'ok'"))


def _argument_names(calls: Sequence[Call]) -> dict[str, bool]:
    """Returns the names of short arguments at any depth, and whether each holds an identifier."""
    names: dict[str, bool] = defaultdict(bool)
    for path, value in (item for call in calls for item in paths_in(call.step.arguments)):
        keys = [key for key in path if isinstance(key, str)]
        if keys and (_is_number(value) or (isinstance(value, str) and len(value.split()) == 1)):
            names[keys[-1]] |= is_id(keys[-1]) or bool(
                isinstance(value, str) and _LIKE_AN_ID.fullmatch(value)
            )
    return names


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e18 and isfinite(value)


def _numbers(values: _Values) -> list[Field]:
    return [field for field, value in values.items() if _is_number(value) and not is_id(field.name)]


def _signs(own: Field, value: Scalar, other: Field, bound: Scalar) -> Sequence[str]:
    """Returns the comparisons that make sense between two values, the weakest first."""
    if _is_number(value) and _is_number(bound):
        return ("==",) if is_id(own.name) or is_id(other.name) else ("<=", ">=")
    if not (isinstance(value, str) and isinstance(bound, str)):
        return ()
    are_dates = all(re.match(r"\d{4}-\d\d-\d\d", text) for text in (value, bound))
    return ("<=", ">=") if are_dates else ("==",)


def _usually(pairs: Sequence[_Pair], own: Field, sign: str, other: Field) -> bool:
    values = [(one[own], result[other]) for one, result in pairs if own in one and other in result]
    kept = sum(isinstance(a, str) == isinstance(b, str) and _COMPARISONS[sign](a, b) for a, b in values)
    return kept >= nearly_all(len(pairs))


def _closeness(pairs: Sequence[_Pair], own: Field, other: Field) -> float:
    """Returns how unlikely it is that two fields are compared by chance, from their sizes and names."""
    values: list[tuple[Any, Any]] = [(one.get(own), result.get(other)) for one, result in pairs]
    sizes = [sorted((abs(a), abs(b))) for a, b in values if _is_number(a) and _is_number(b)]
    ratio = median(small / large if large else 1 for small, large in sizes) if sizes else 1
    return ratio + bool({*words_of(own.name)} & {*words_of(other.name)})


def _relation(rank: Rank, tool: str, source: Source, relation: tuple[Field, str, Field]) -> Candidate:
    own, sign, other = relation
    expression = f"{own.read_from('args')} {sign} {other.read_from(f'{source.name}.result')}"
    return Candidate(rank, source.requirement(tool, expression))


def _state(name: str, usual: Sequence[Any], bad: Scalar) -> str | None:
    if isinstance(bad, bool):
        return f"not {name}" if bad else name
    if len(usual) > _MOST_STATES or not all(
        isinstance(one, str) and _WORD.fullmatch(one) for one in (*usual, bad)
    ):
        return None
    return f"{name} == {usual[0]!r}" if len(usual) == 1 else f"{name} != {bad!r}"


def _limit(name: str, good: Sequence[Any], bad: Sequence[Any]) -> str | None:
    """Returns a test that puts a round number between the good values and the bad ones beyond them."""
    if not all(map(_is_number, good)):
        return None
    low, high = min(good), max(good)
    if above := [one for one in bad if _is_number(one) and one > high >= 0]:
        is_a_cap = good.count(high) >= _ENOUGH_CALLS and low < high
        return f"{name} <= {high if is_a_cap else _round_between(high, min(above)):.15g}"
    if below := [one for one in bad if _is_number(one) and one < low and low > 0]:
        return f"{name} > 0" if max(below) <= 0 else f"{name} >= {_round_between(low, max(below)):.15g}"
    return None


def _round_between(good: float, bad: float) -> float:
    """Returns the roundest number from a good value up to, but not at, a bad one."""
    unit = 10.0 ** floor(log10(max(good, bad)))
    for step in (unit / divisor for divisor in (1, 2, 10, 20, 100, 200, 1000)):
        nearest = round(step * (-(-good // step) if good < bad else good // step), 12)
        if 0 < nearest < bad if good < bad else nearest > bad:
            return nearest
    return good
