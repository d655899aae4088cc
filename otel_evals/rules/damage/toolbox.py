"""Keeps what the traces show of each tool, so that a made-up call is one that the agent could make."""

from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import islice
from typing import Any

from msgspec import Struct, field

from otel_evals.coding.tools import kind_of
from otel_evals.model.run import Step
from otel_evals.rules.damage.examples import text_like, value_like
from otel_evals.rules.damage.run_edits import new_step
from otel_evals.rules.patterns import NamedArgument, Pattern
from otel_evals.rules.values import glob_matcher

_MOST_KEYS, _MOST_ITEMS, _MOST_DEPTH, _LONGEST_TEXT = 200, 4, 8, 200
_CALLS_READ_WHOLE = 500
_BY_TYPE = {"number": 1, "integer": 1, "boolean": False}


class ToolSample(Struct):
    """One made-up call of a tool, with every key that any of its calls or its schema has."""

    arguments: Any = None
    result: Any = None
    has_schema: bool = False
    calls: int = 0
    """How many calls went into it."""


class Toolbox(Struct, eq=False):
    """The tools that were called or offered, and the agents that called any."""

    tools: dict[str, ToolSample] = field(default_factory=dict)
    agents: set[str] = field(default_factory=set)
    has_definitions: bool = False
    """Some run recorded which tools its model was offered."""

    def add_call(self, step: Step) -> None:
        known = self.tools.get(step.tool)
        if known is None or known.calls < _CALLS_READ_WHOLE or _has_new_keys(step.arguments, known.arguments):
            self._add(step.tool, ToolSample(step.arguments, step.result, calls=1))
        if step.agent:
            self.agents.add(step.agent)

    def add_definitions(self, schemas: Mapping[str, Any]) -> None:
        for tool, schema in schemas.items():
            self.has_definitions = True
            self._add(tool, ToolSample(schema and _fitting_schema(schema), has_schema=bool(schema)))

    def add_all(self, other: "Toolbox") -> None:
        for tool, sample in other.tools.items():
            self._add(tool, sample)
        self.agents |= other.agents
        self.has_definitions |= other.has_definitions

    def _add(self, tool: str, new: ToolSample) -> None:
        known = self.tools.setdefault(tool, ToolSample())
        known.arguments = _merged(known.arguments, new.arguments)
        known.result = _merged(known.result, new.result)
        known.calls += new.calls
        known.has_schema |= new.has_schema

    def samples_for(self, pattern: Pattern | None) -> list[ToolSample]:
        """Returns the samples of the tools that a pattern names and whose arguments are known."""
        fits = glob_matcher(*(pattern and pattern.tool) or "*")
        return [one for tool, one in self.tools.items() if fits(tool) and isinstance(one.arguments, dict)]

    def keys_for(self, argument: NamedArgument) -> set[str]:
        """Returns the names among which an argument must be."""
        samples = self.samples_for(argument.pattern)
        return {
            key for one in samples for key in (one.arguments if argument.pattern else _keys(one.arguments))
        }

    def call_like(self, *patterns: Pattern) -> Step | None:
        """Returns a call that matches all the patterns, with a known tool, agent and argument names."""
        for tool, sample in sorted(self.tools.items()):
            step = new_step(tool, {} if sample.arguments is None else sample.arguments)
            step.result = "ok" if sample.result is None else sample.result
            try:
                if all(pattern.names(step) and self._fit(step, pattern) for pattern in patterns) and all(
                    pattern.matches(step) for pattern in patterns
                ):
                    return step
            except KeyError:
                continue
        return None

    def _fit(self, step: Step, pattern: Pattern) -> bool:
        """Changes the step towards the pattern, and says whether its tool is of the right kind."""
        kind = kind_of(step.tool)
        if pattern.command:
            step.arguments = {"command": text_like(pattern.command[0])}
        elif pattern.edits:
            path = text_like(pattern.edits[0])
            step.arguments = {"path": path} if kind == "edit" else {"command": f"echo > '{path}'"}
        if pattern.args:
            step.arguments = value_like(pattern.args.written, step.arguments)
        if pattern.result:
            step.result = value_like(pattern.result.written, step.result)
        if pattern.agent:
            step.agent = next(filter(glob_matcher(*pattern.agent), sorted(self.agents)), None)
        step.status = pattern.status or step.status
        return kind == "shell" if pattern.command else not pattern.edits or kind in ("edit", "shell")


def _has_new_keys(new: Any, known: Any) -> bool:
    return isinstance(new, dict) and not (isinstance(known, dict) and new.keys() <= known.keys())


def _merged(known: Any, new: Any, depth: int = _MOST_DEPTH) -> Any:
    """Returns a small value that has the keys of both, at any depth, and otherwise the first's values."""
    if not depth:
        return None
    if isinstance(new, dict) and isinstance(known, dict | None):
        value = dict(known or {})
        for key, item in islice(new.items(), _MOST_KEYS):
            if key in value or len(value) < _MOST_KEYS:
                value[key] = _merged(value.get(key), item, depth - 1)
        return value
    if isinstance(new, list) and new and isinstance(known, list | None):
        first = known[0] if known else None
        return [reduce(lambda one, item: _merged(one, item, depth - 1), new[:_MOST_ITEMS], first)]
    if known is None:
        return new[:_LONGEST_TEXT] if isinstance(new, str) else new
    return _merged(None, new, depth) if isinstance(new, dict) else known


def _fitting_schema(schema: Any, depth: int = _MOST_DEPTH) -> Any:
    if not depth or not isinstance(schema, dict):
        return None
    if isinstance(properties := schema.get("properties"), dict):
        return {key: _fitting_schema(inner, depth - 1) for key, inner in properties.items()}
    if "items" in schema:
        return [_fitting_schema(schema["items"], depth - 1)]
    return _BY_TYPE.get(str(schema.get("type")))


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _keys(item)
