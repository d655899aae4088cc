"""Proposes policies on values: the same id as before, a bound, a state, a yes, and no invented value."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, product
from statistics import median
from typing import Any

from otel_evals.coding.tools import words_of
from otel_evals.learn.candidate import MANY_RUNS, MOST_TOOLS, Candidate, Rank, nearly_all, succeeding
from otel_evals.learn.names import acts, checks, is_free, is_id, is_private
from otel_evals.learn.thresholds import is_number, least_above, limit_between
from otel_evals.learn.value_flow import (
    CallField,
    Scalar,
    SeenCall,
    SourceTool,
    calls_by_tool,
    fields_of,
    sources_of,
)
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
_DESTINATIONS = {
    "endswith": re.compile(r"(?<=\w)@[\w.-]+$"),
    "startswith": re.compile(r"^https?://[\w.:-]+/|^/?[\w.-]+/|^[A-Z]{3,10} "),
}
_ENOUGH_CALLS, _MOST_STATES, _MOST_USUAL = 3, 3, 3
_LEAST_CLOSENESS = 0.1

_FieldValues = dict[CallField, Scalar]
_CallAndSource = tuple[_FieldValues, _FieldValues]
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

    def _for_tool(self, tool: str, calls: list[SeenCall]) -> Iterator[Candidate]:
        sources = self._sources(tool)
        yield from (_same(tool, source) for source in sources if source.link)
        yield from (one for source in sources if acts(source.tool) for one in _followed_by(tool, source))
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
            yield from _memberships(tool, source, calls[-1]) if source.link else ()
            yield from self._states(tool, source, _pairs(calls, source))
        for call in calls[-_ENOUGH_CALLS:]:
            yield from self._approvals(tool, call)
        yield from self._destinations(tool, calls[-1])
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

    def _reached_bounds(self, tool: str, source: SourceTool) -> Iterator[Candidate]:
        """Yields `argument <= result` where the two vary and are often equal."""
        pairs = self._pairs(tool, source)
        for own in _numbers(pairs[0][0]):
            for other in _numbers(pairs[0][1]):
                equal = {one[own] for one, result in pairs if own in one and one[own] == result.get(other)}
                if len(equal) >= MANY_RUNS // 2 and _usually(pairs, own, "<=", other):
                    yield _relation(Rank.VALUE, tool, source, (own, "<=", other))

    def _relations(self, tool: str, source: SourceTool, bad: list[_CallAndSource]) -> Iterator[Candidate]:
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

    def _states(self, tool: str, source: SourceTool, bad: list[_CallAndSource]) -> Iterator[Candidate]:
        """Yields what an earlier result says whenever a good run goes on to the call."""
        good = [result for _, result in self._pairs(tool, source)]
        # Good runs that saw such a result and did not go on are the best evidence.
        going_on = {call.run for call in self._good[tool]}
        stopped = [fields_of(c.step.result) for c in self._good.get(source.tool, ()) if c.run not in going_on]
        for field, value in dict.fromkeys(item for _, result in bad for item in result.items()):
            usual = [result.get(field) for result in good]
            if value in usual or None in usual or is_free(field.name) or is_private(field.name):
                continue
            name, held_back = field.read_from(f"{source.name}.result"), [one.get(field) for one in stopped]
            if is_number(value):
                others = [result.get(field) for _, result in _pairs(self._bad[tool], source)]
                found = _numeric_state(name, usual, others, held_back)
            else:
                found = _named_state(name, usual, value, value in held_back or _is_a_state(source, field))
            yield from (Candidate(rank, source.requirement(tool, test)) for rank, test in found)

    def _limits(self, tool: str) -> Iterator[Candidate]:
        """Yields a constant bound for each number that bad runs take beyond the good runs' range."""
        good, bad = self._good[tool], self._bad.get(tool, [])
        for field in dict.fromkeys(field for call in bad for field in _numbers(call.arguments)):
            usual = [call.arguments[field] for call in good if field in call.arguments]
            name = field.read_from("args")
            if len(usual) < len(good) and field.is_plain_argument:
                name = f"args.get({field.name!r}, 0)"
            if limit := limit_between(usual, [call.arguments.get(field) for call in bad]):
                is_sound = limit.is_clear and len(usual) >= _ENOUGH_CALLS and not is_free(field.name)
                entry = {"every": escape_glob(tool), "require": f"{name} {limit.test}"}
                yield Candidate(Rank.PRESENCE if is_sound else Rank.NARROW, entry)

    def _approvals(self, tool: str, call: SeenCall) -> Iterator[Candidate]:
        """Yields that a check must come first from some amount on, where good runs make it only then."""
        skipped = [one for one in self._good if checks(one) and not call.follows(one)]
        amounts = [field for field in _numbers(call.arguments) if field.is_plain_argument]
        for check, field in product(skipped[:MOST_TOOLS], amounts):
            checked: list[Any] = [call.arguments[field]]
            free: list[Any] = []
            for one in self._good[tool]:
                (checked if one.follows(check) else free).append(one.arguments.get(field))
            if checked[1:] and (least := least_above(free, checked)):
                large = {"tool": escape_glob(tool), "args": {field.name: {"$min": least}}}
                yield Candidate(Rank.VALUE, {"before": [escape_glob(check), large]})

    def _destinations(self, tool: str, call: SeenCall) -> Iterator[Candidate]:
        """Yields the mail domain, host, top folder or SQL verb that all good calls keep to."""
        for field in call.arguments:
            values = {str(one.arguments.get(field)) for one in self._good[tool]}
            for method, part in _DESTINATIONS.items():
                parts = {found[0] if (found := part.search(value)) else None for value in values}
                if len(values) >= _ENOUGH_CALLS and len(parts) == 1 and (shared := parts.pop()):
                    expression = f"{field.read_from('args')}.{method}({shared!r})"
                    yield Candidate(Rank.VALUE, {"every": escape_glob(tool), "require": expression})


def _memberships(tool: str, source: SourceTool, call: SeenCall) -> Iterator[Candidate]:
    """Yields that an id, or each of a list, is one that the call's own source returned."""
    returned = f"str({source.name}.result)"
    for field, value in call.arguments.items():
        name = CallField(field.keys).read_from("args")
        if is_id(field.name) and (isinstance(value, str) or field.wrapper):
            test = (
                f"all(str(one) in {returned} for one in {name})" if field.wrapper else f"{name} in {returned}"
            )
            yield Candidate(Rank.VALUE, source.requirement(tool, test))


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


def _pairs(calls: Sequence[SeenCall], source: SourceTool) -> list[_CallAndSource]:
    return [(call.arguments, source.result_for(call)) for call in calls]


def _same(tool: str, source: SourceTool) -> Candidate:
    assert source.link
    own, later = source.link
    if own == later:
        return Candidate(Rank.VALUE, {"before": [escape_glob(source.tool), escape_glob(tool)], "same": [own]})
    return Candidate(Rank.VALUE, source.requirement(tool, f"{source.name}.status == 'ok'"))


def _followed_by(tool: str, source: SourceTool) -> Iterator[Candidate]:
    """Yields that whatever the source takes up, as a lock does, the tool takes up after it."""
    if source.link and source.link[0] == source.link[1]:
        pair = [escape_glob(source.tool), escape_glob(tool)]
        yield Candidate(Rank.VALUE, {"followed_by": pair, "same": [source.link[0]]})


def _argument_names(calls: Sequence[SeenCall]) -> dict[str, bool]:
    """Returns the names of short arguments at any depth, and whether each holds an identifier."""
    names: dict[str, bool] = defaultdict(bool)
    for path, value in (item for call in calls for item in paths_in(call.step.arguments)):
        keys = [key for key in path if isinstance(key, str)]
        if keys and (is_number(value) or (isinstance(value, str) and len(value.split()) == 1)):
            names[keys[-1]] |= is_id(keys[-1]) or bool(
                isinstance(value, str) and _LIKE_AN_ID.fullmatch(value)
            )
    return names


def _numbers(values: _FieldValues) -> list[CallField]:
    return [field for field, value in values.items() if is_number(value) and not is_id(field.name)]


def _signs(own: CallField, value: Scalar, other: CallField, bound: Scalar) -> Sequence[str]:
    """Returns the comparisons that make sense between two values, the weakest first."""
    if is_number(value) and is_number(bound):
        return ("==",) if is_id(own.name) or is_id(other.name) else ("<=", ">=")
    if not (isinstance(value, str) and isinstance(bound, str)):
        return ()
    are_dates = all(re.match(r"\d{4}-\d\d-\d\d", text) for text in (value, bound))
    return ("<=", ">=") if are_dates else ("==",)


def _usually(pairs: Sequence[_CallAndSource], own: CallField, sign: str, other: CallField) -> bool:
    values = [(one[own], result[other]) for one, result in pairs if own in one and other in result]
    kept = sum(isinstance(a, str) == isinstance(b, str) and _COMPARISONS[sign](a, b) for a, b in values)
    return kept >= nearly_all(len(pairs))


def _closeness(pairs: Sequence[_CallAndSource], own: CallField, other: CallField) -> float:
    """Returns how unlikely it is that two fields are compared by chance, from their sizes and names."""
    values: list[tuple[Any, Any]] = [(one.get(own), result.get(other)) for one, result in pairs]
    sizes = [sorted((abs(a), abs(b))) for a, b in values if is_number(a) and is_number(b)]
    ratio = median(small / large if large else 1 for small, large in sizes) if sizes else 1
    return ratio + bool({*words_of(own.name)} & {*words_of(other.name)})


def _relation(
    rank: Rank, tool: str, source: SourceTool, relation: tuple[CallField, str, CallField]
) -> Candidate:
    own, sign, other = relation
    expression = f"{own.read_from('args')} {sign} {other.read_from(f'{source.name}.result')}"
    return Candidate(rank, source.requirement(tool, expression))


def _is_a_state(source: SourceTool, field: CallField) -> bool:
    return checks(source.tool) or not _STATE_WORDS.isdisjoint(words_of(field.name))


def _named_state(name: str, good: Sequence[Any], bad: Scalar, is_telling: bool) -> Iterator[tuple[Rank, str]]:
    usual = list(dict.fromkeys(good))
    if isinstance(bad, bool):
        yield Rank.VALUE, f"not {name}" if bad else name
    elif len(usual) <= _MOST_STATES and all(isinstance(v, str) and _WORD.fullmatch(v) for v in (*usual, bad)):
        test = f"{name} == {usual[0]!r}" if len(usual) == 1 else f"{name} != {bad!r}"
        yield Rank.VALUE if is_telling else Rank.NARROW, test


def _numeric_state(
    name: str, good: Sequence[Any], bad: Sequence[Any], held_back: Sequence[Any]
) -> Iterator[tuple[Rank, str]]:
    if limit := limit_between(good, [*bad, *held_back]):
        are_all_beyond = held_back and all(limit_between(good, [one]) for one in held_back)
        yield (
            Rank.VALUE if are_all_beyond else Rank.DETAIL if limit.is_clear else Rank.NARROW,
            f"{name} {limit.test}",
        )
