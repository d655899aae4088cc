"""Works out how values flow through runs: which earlier call each call relies on, and what both hold."""

import keyword
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from otel_evals.coding.tools import kind_of, words_of
from otel_evals.learn.candidate import nearly_all, succeeding
from otel_evals.learn.names import is_id
from otel_evals.model.globs import escape_glob
from otel_evals.model.order import before
from otel_evals.model.run import Run, Step
from otel_evals.rules.expressions.names import STEP_FIELDS
from otel_evals.rules.expressions.operations import FUNCTIONS
from otel_evals.rules.values import number_in

_MOST_CALLS, _MOST_CALLS_A_RUN, _MOST_LOOKED_BACK = 300, 20, 100
_MOST_SOURCES, _MOST_FIELDS, _MOST_DEPTH = 6, 60, 4
_VAGUE_NOUNS = ("details", "info", "by", "id", "data")

Scalar = str | int | float | bool


class CallField(NamedTuple):
    """A place in a call's arguments or result."""

    keys: tuple[str, ...]
    wrapper: str = ""
    """The function that makes a number of it: `len` for a list, or `float` for a text that spells one."""

    @property
    def name(self) -> str:
        return self.keys[-1] if self.keys else ""

    @property
    def is_plain_argument(self) -> bool:
        """Whether it stands at the top level and is read as it is."""
        return len(self.keys) == 1 and not self.wrapper

    def read_from(self, owner: str) -> str:
        """Returns the expression for it. A key is trace text, so it is quoted unless it is a plain name."""
        text = owner + "".join(f".{key}" if _is_plain_name(key) else f"[{key!r}]" for key in self.keys)
        return f"{self.wrapper}({text})" if self.wrapper else text


def _is_plain_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text) and text[0] != "_"


def fields_of(value: Any) -> dict[CallField, Scalar]:
    """Returns the texts, numbers and truth values in a mapping, and the lengths of its lists."""
    return dict(islice(_fields(value, ()), _MOST_FIELDS))


def _fields(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[CallField, Scalar]]:
    if isinstance(value, dict) and len(keys) < _MOST_DEPTH:
        for key, item in value.items():
            yield from _fields(item, (*keys, str(key)))
    elif isinstance(value, list):
        yield CallField(keys, "len"), len(value)
    elif (
        isinstance(value, str)
        and not is_id(CallField(keys).name)
        and (number := number_in(value)) is not None
    ):
        yield CallField(keys, "float"), number
    elif isinstance(value, Scalar):
        yield CallField(keys), value


class SeenCall(Struct, dict=True):
    """A step, with its run."""

    run: Run
    step: Step

    @cached_property
    def arguments(self) -> dict[CallField, Scalar]:
        return fields_of(self.step.arguments)

    @cached_property
    def earlier(self) -> list[Step]:
        """The steps before it, latest first."""
        steps = self.run.steps[max(0, self.step.number - _MOST_LOOKED_BACK) : self.step.number]
        return [one for one in reversed(steps) if before(one, self.step) and one.tool != self.step.tool]

    def follows(self, tool: str) -> bool:
        """Says whether a call of this tool came earlier."""
        return any(step.tool == tool for step in self.earlier)


def calls_by_tool(runs: Iterable[Run]) -> dict[str, list[SeenCall]]:
    """Returns some calls of each tool, apart from a coding agent's editors and shells."""
    calls: dict[str, list[SeenCall]] = defaultdict(list)
    for run in runs:
        taken: Counter[str] = Counter()
        for step in run.steps:
            has_room = taken[step.tool] < _MOST_CALLS_A_RUN and len(calls.get(step.tool, ())) < _MOST_CALLS
            if has_room and step.doubt is None and kind_of(step.tool) == "other":
                taken[step.tool] += 1
                calls[step.tool].append(SeenCall(run, step))
    return dict(calls)


class SourceTool(Struct, frozen=True):
    """A tool that good runs call before another one."""

    tool: str
    link: tuple[str, str] | None
    """Its argument, and the later call's, that hold the same value."""

    @property
    def name(self) -> str:
        """What `given` calls it: `order` for look_up_order."""
        nouns = [word for word in words_of(self.tool) if word not in _VAGUE_NOUNS and _is_plain_name(word)]
        noun = nouns[-1] if nouns else "earlier"
        return f"the_{noun}" if noun in (*STEP_FIELDS, *FUNCTIONS, "row") else noun

    @property
    def given(self) -> dict[str, Any]:
        """The value of `given` that names it."""
        if self.link is None:
            return {self.name: succeeding(self.tool)}
        own, later = self.link
        return {self.name: succeeding(self.tool) | {"same": [own] if own == later else {own: later}}}

    def requirement(self, tool: str, expression: str) -> dict[str, Any]:
        """Returns the entry that asks an expression of each call of a tool, given this source."""
        return {"every": escape_glob(tool), "given": self.given, "require": expression}

    def step_for(self, call: SeenCall) -> Step | None:
        """Returns the step that `given` would choose for a call."""
        worked = (step for step in call.earlier if step.tool == self.tool and step.status == "ok")
        return next((step for step in worked if not self.link or self.link in _links(step, call)), None)

    def result_for(self, call: SeenCall) -> dict[CallField, Scalar]:
        """Returns what that step returned."""
        step = self.step_for(call)
        return fields_of(step.result) if step else {}


def sources_of(calls: Sequence[SeenCall]) -> list[SourceTool]:
    """Returns the tools that come before nearly all of these calls, with the argument that they share."""
    counts: Counter[tuple[str, tuple[str, str] | None]] = Counter()
    for call in calls:
        seen = [(step.tool, link) for step in call.earlier for link in (None, *_links(step, call))]
        counts.update(list(dict.fromkeys(seen)))
    links: dict[str, list[tuple[str, str]]] = {}
    for (tool, link), number in counts.items():
        if number >= nearly_all(len(calls)):
            links.setdefault(tool, []).extend([link] if link else [])

    def likelihood(link: tuple[str, str]) -> tuple[bool, int, bool]:
        values = {call.arguments.get(CallField((link[1],))) for call in calls}
        return is_id(link[1]), len(values), link[0] == link[1]

    sources = [SourceTool(tool, max(found, key=likelihood, default=None)) for tool, found in links.items()]
    return sorted(sources, key=lambda source: source.link is None)[:_MOST_SOURCES]


def _links(step: Step, call: SeenCall) -> list[tuple[str, str]]:
    """Returns the pairs of an earlier step's and a call's arguments that hold the same value."""
    if not isinstance(step.arguments, dict) or not isinstance(call.step.arguments, dict):
        return []
    return [
        (own, later)
        for own, value in islice(step.arguments.items(), _MOST_FIELDS)
        for later, other in islice(call.step.arguments.items(), _MOST_FIELDS)
        if value == other and (type(value) is str or (type(value) is int and is_id(later)))
    ]
