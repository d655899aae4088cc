"""Decides what a span is and where its fields are, once for all spans of the same shape."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, Literal

from msgspec import Struct

from otel_evals.dialects.history import read_backwards, read_recent
from otel_evals.dialects.indexed import IndexedList
from otel_evals.dialects.messages import read_prompt, read_reply
from otel_evals.dialects.registry import BUILT_IN
from otel_evals.dialects.spec import Dialect, Field, Fields, Marker, Role, Source
from otel_evals.dialects.unknown_spans import (
    Semblance,
    failure_flags,
    keys_of_calls,
    kind_keys,
    logs_a_call,
    semblance_of,
    speaks_of_tools,
)
from otel_evals.dialects.values import at, recorded
from otel_evals.model.run import Evidence
from otel_evals.telemetry.records import Attributes, decoded

Getter = Callable[[Attributes], Any]
_MOST_SHAPES = 1024
_MOST_PLANS = 512
_read_reply_backwards = partial(read_backwards, role="assistant")
_MESSAGE_READERS = {"prompt": read_prompt, "reply": read_reply}
_ITEMISED: tuple[Field, ...] = (
    "total_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "cost",
)
_OF_CALLS = ("tool", "handoff", "tool_part", "not_run")
_Guess = Literal["tool"] | Semblance | None
"""What a span that no marker fits may be."""


def _absent(_: Attributes) -> None:
    return None


class Plan(Struct, eq=False):
    """How to read spans of one shape. A getter is None where no convention has that field on them."""

    role: Role
    convention: str
    """The dialect that gave the role."""
    rank: int
    """That dialect's place in the table."""
    dialects: tuple[Dialect, ...]
    """All that speak on the span."""
    rootless: bool
    naming: re.Pattern[str] | None
    called: str | None
    vague_finish: bool = False
    runs_tools: bool = False
    profile: str | None = None
    speaks_of_tools: bool = False
    """No dialect knows the span, and it may be a tool call."""
    semblance: Semblance | None = None
    """No dialect knows the span, and its kind is that of a function or a model call."""
    needs_a_look: bool = False
    """It is one of those two, has events of calls, calls another service's agent, or may be several."""
    calls_an_agent: bool = False
    keys_of_calls: tuple[str, ...] = ()
    """The keys in which an agent's or a model's span tells of tool calls."""
    is_itemised: bool = False
    """It has more on its usage than the two counts of tokens."""
    records_hosted_tools: bool = False
    unrecorded_tools: tuple[str, ...] = ()
    prompt_key: str = ""
    reply_keys: tuple[str, ...] = ()
    name: Getter | None = None
    call_id: Getter | None = None
    arguments: Getter | None = None
    result: Getter | None = None
    failed: Getter | None = None
    exit_code: Getter | None = None
    inner_tools: Getter | None = None
    model: Getter | None = None
    response_id: Getter | None = None
    prompt: Getter | None = None
    recent_prompt: Getter | None = None
    prompt_backwards: Getter | None = None
    reply: Getter | None = None
    reply_backwards: Getter | None = None
    answer: Getter | None = None
    finish: Getter | None = None
    input_tokens: Getter | None = None
    output_tokens: Getter | None = None
    total_tokens: Getter | None = None
    cached_tokens: Getter | None = None
    cache_write_tokens: Getter | None = None
    reasoning_tokens: Getter | None = None
    cost: Getter | None = None
    provider: Getter | None = None
    result_count: Getter | None = None
    span_count: Getter | None = None
    offered: Getter | None = None
    aside: Getter | None = None
    instructions: Getter | None = None
    kept_history: Getter | None = None
    omission: Getter | None = None
    owner: Getter | None = None
    graph_node: Getter | None = None
    agent: Getter | None = None
    conversation: Getter | None = None
    label: Getter | None = None


class _Shape:
    """One set of attribute keys from one scope: the few markers and sources that can apply to it."""

    def __init__(self, dialects: Sequence[Dialect], scope: str, keys: Iterable[str], is_log: bool) -> None:
        self._in_order = tuple(keys)
        self.keys = frozenset(self._in_order)
        self.dialects = tuple(dialect for dialect in dialects if self._speaks(dialect, scope))
        self.markers = [
            (dialects.index(dialect), dialect, marker)
            for dialect in self.dialects
            for marker in dialect.markers
            if (marker.log is not None) == is_log
            and self.keys.issuperset(marker.when)
            and self.keys.isdisjoint(marker.lacks)
        ]
        deciding = {key for *_, marker in self.markers for key, glob in marker.when.items() if glob != "*"}
        if not is_log and not any(_always_fits(marker) for *_, marker in self.markers):
            deciding.update(kind_keys(self.keys))
        self._is_log = is_log
        self.deciding: Getter = itemgetter(*deciding) if deciding else _absent
        self.plans: dict[tuple[str, Any], Plan] = {}
        self._plan_of_marker: dict[int | _Guess, Plan] = {}

    def _speaks(self, dialect: Dialect, scope: str) -> bool:
        return (
            "" in dialect.signs
            or scope.startswith(dialect.scopes)
            or any(key.startswith(dialect.signs) for key in self.keys)
        )

    def plan(self, name: str, values: Attributes) -> Plan:
        fitting = (i for i, (*_, marker) in enumerate(self.markers) if _fits(marker, name, values))
        index = next(fitting, None)
        key = self._guess(name, values) if index is None else index
        if key not in self._plan_of_marker:
            rank, dialect, marker = (0, None, Marker("other")) if index is None else self.markers[index]
            plan = self._plan_of_marker[key] = self._compile(marker, dialect.name if dialect else "", rank)
            if key == "tool":
                plan.speaks_of_tools = True
                flags = failure_flags(self._in_order)
                plan.failed = _getter(flags, self._in_order, None) if flags else None
            elif not isinstance(key, int):
                plan.semblance = key
            plan.calls_an_agent = marker.calls_an_agent
            has_call_events = any(":" in one for one in plan.keys_of_calls)
            plan.needs_a_look = bool(
                isinstance(key, str) or plan.calls_an_agent or plan.span_count or has_call_events
            )
        return self._plan_of_marker[key]

    def _guess(self, name: str, values: Attributes) -> _Guess:
        """Returns what a span or a log record that no marker fits may be all the same."""
        for dialect in self.dialects:
            if dialect.profile:
                return None  # A coding agent traces its insides, many of which are named after tools.
            if dialect.kind_key in values:
                return "tool" if speaks_of_tools("", {"kind": values[dialect.kind_key]}) else None
        if self._is_log:
            return "tool" if logs_a_call(name, values) else None
        return "tool" if speaks_of_tools(name, values) else semblance_of(values)

    def _sources(self, role: Role) -> dict[Field, list[Source]]:
        """Returns the sources of each field that spans of this shape hold, in the dialects' order."""
        sources: dict[Field, list[Source]] = {}
        for dialect in self.dialects:
            for field, places in (*_fields(dialect, role).items(), *dialect.common.items()):
                candidates = (Source(place) if isinstance(place, str) else place for place in places)
                if present := [source for source in candidates if self._holds(source.key)]:
                    sources.setdefault(field, []).extend(present)
        if role in _OF_CALLS and (flags := failure_flags(self._in_order)):
            sources.setdefault("failed", []).extend(flags)
        return sources

    def _compile(self, marker: Marker, convention: str, rank: int) -> Plan:
        sources = self._sources(marker.role)
        rootless = any(dialect.rootless for dialect in self.dialects)
        naming = re.compile(marker.naming) if marker.naming else None
        plan = Plan(marker.role, convention, rank, self.dialects, rootless, naming, marker.called)
        plan.vague_finish, plan.runs_tools = marker.vague_finish, marker.runs_tools
        plan.profile = next((dialect.profile for dialect in self.dialects if dialect.profile), None)
        for field, present in sources.items():
            setattr(plan, field, _getter(present, self._in_order, _MESSAGE_READERS.get(field)))
        if plan.prompt:
            plan.prompt_key = sources["prompt"][0].key
            plan.prompt_backwards = _getter(sources["prompt"], self._in_order, read_backwards, lazily=True)
            plan.recent_prompt = _getter(sources["prompt"], self._in_order, read_recent, lazily=True)
        if plan.reply:
            plan.reply_backwards = _getter(
                sources["reply"], self._in_order, _read_reply_backwards, lazily=True
            )
        if marker.role in ("agent", "workflow", "model") and not plan.profile:
            plan.keys_of_calls = keys_of_calls(self._in_order)
        plan.is_itemised = not sources.keys().isdisjoint(_ITEMISED)
        plan.reply_keys = tuple(source.key for source in sources.get("reply", ()))
        plan.records_hosted_tools = "reply" in sources and any(d.records_hosted_tools for d in self.dialects)
        plan.unrecorded_tools = tuple(name for dialect in self.dialects for name in dialect.unrecorded_tools)
        if marker.failed:
            plan.failed = lambda _: True
        return plan

    def _holds(self, key: str) -> bool:
        return any(other.startswith(key) for other in self.keys) if key.endswith(".") else key in self.keys


class Reader:
    """Plans for the built-in conventions and the user's own."""

    def __init__(self, conventions: tuple[Dialect, ...]) -> None:
        self._dialects = (*conventions, *BUILT_IN)
        self._shapes: dict[tuple[Any, ...], _Shape] = {}

    def plan(self, name: str, scope: str, values: Attributes, is_log: bool = False) -> Plan:
        key = is_log, scope, tuple(values)
        shape = self._shapes.get(key)
        if shape is None:
            if len(self._shapes) >= _MOST_SHAPES:
                self._shapes.clear()
            shape = self._shapes[key] = _Shape(self._dialects, scope, values, is_log)
        try:
            return shape.plans[name, shape.deciding(values)]
        except KeyError:
            if len(shape.plans) >= _MOST_PLANS:
                shape.plans.clear()
            plan = shape.plans[name, shape.deciding(values)] = shape.plan(name, values)
            return plan
        except TypeError:  # A list stands where a word belongs, and cannot be a key.
            return shape.plan(name, values)


@lru_cache(maxsize=4)
def reader_for(conventions: tuple[Dialect, ...]) -> Reader:
    return Reader(conventions)


@lru_cache(maxsize=256)
def producer_of(plans: frozenset[Plan]) -> tuple[tuple[str, ...], dict[Evidence, str]]:
    """Returns the conventions that gave these plans their roles, and the setting for each evidence."""
    speaking = {dialect for plan in plans for dialect in plan.dialects}
    settings: dict[Evidence, str] = {}
    found = {plan.convention for plan in plans}
    own = sorted((d for d in speaking if d not in BUILT_IN and d.name in found), key=lambda d: d.name)
    for dialect in reversed((*own, *BUILT_IN)):
        if dialect in speaking:
            settings |= dialect.settings
    conventions = sorted((plan.rank, plan.convention) for plan in plans if plan.convention)
    return tuple(dict.fromkeys(name for _, name in conventions)), settings


def _always_fits(marker: Marker) -> bool:
    return marker.span == "*" and all(glob == "*" for glob in marker.when.values())


def _fits(marker: Marker, name: str, values: Attributes) -> bool:
    if not fnmatchcase(name, marker.log or marker.span):
        return False
    for key, globs in marker.when.items():
        # MLflow encodes every value as JSON, quotes and all.
        value = str(decoded(values[key])).strip('"').lower()
        if not any(
            fnmatchcase(value, glob.lower()) for glob in ([globs] if isinstance(globs, str) else globs)
        ):
            return False
    return True


def _fields(dialect: Dialect, role: Role) -> Fields:
    if role in _OF_CALLS:
        return dialect.tool
    return dialect.model if role in ("model", "reply") else dialect.agent


def _getter(
    sources: list[Source],
    keys: Sequence[str],
    as_messages: Callable[[Any], Any] | None,
    *,
    lazily: bool = False,
) -> Getter:
    """Returns a reader of the first value that is recorded, for spans that have these keys.

    Message fields come out as messages, or None.
    """
    if len(sources) == 1 and sources[0] == Source(key := sources[0].key) and not key.endswith("."):
        return (lambda values: as_messages(values[key])) if as_messages else itemgetter(key)
    if not as_messages and all(one == Source(one.key) and not one.key.endswith(".") for one in sources):
        return partial(_first_of_keys, [source.key for source in sources])
    readers = [(_finder(source, keys, lazily=lazily), source.read) for source in sources]

    def first_recorded(values: Attributes) -> Any:
        for find, read in readers:
            value = find(values)
            if read and value is not None:
                value = read(value)
            if as_messages and value is not None:
                value = as_messages(value)
            if value is not None:
                return value
        return None

    return first_recorded


def _first_of_keys(keys: list[str], values: Attributes) -> Any:
    for key in keys:
        if (value := recorded(values[key])) is not None:
            return value
    return None


def _finder(source: Source, keys: Sequence[str], *, lazily: bool) -> Getter:
    """Returns a reader of the value at a source, still in the producer's envelope."""
    key, path = source.key, source.path
    if source.whole:
        return lambda values: values
    if key.endswith("."):
        listed = IndexedList(key, keys)
        return listed.read_lazily if lazily and not source.read else listed.read
    if not path:
        return lambda values: recorded(values[key])
    return lambda values: recorded(at(recorded(values[key]), *path))
