"""Warns of tools and arguments that rules name and no run has. A misspelt prohibition passes every run."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct, field

from otel_evals.cases.case import Case, Check
from otel_evals.errors import nearest
from otel_evals.model.redaction import Redaction
from otel_evals.model.run import Run
from otel_evals.model.text import listed, printable
from otel_evals.rules.patterns import NamedArgument
from otel_evals.rules.values import glob_matcher
from otel_evals.trajectory import offered_tools

_MOST_NAMES = 2_000
_MOST_WARNINGS = 10
_LIKENESS = 0.75
# Tool definitions are long and seldom change, so in a large round they are read from a sample of the runs.
_RUNS_READ_WHOLE = 100
_THEN_EVERY = 100


class Vocabulary(Struct, eq=False, weakref=True):
    """The names seen in the runs that one process checked. All of its results share this one object."""

    tools: set[str] = field(default_factory=set)
    """Called or offered."""
    arguments: dict[str, set[str]] = field(default_factory=dict)
    """The keys of each tool's recorded arguments, and of its schema."""
    has_offers: bool = False
    """Some run recorded which tools its model was offered."""

    def add(self, other: "Vocabulary") -> None:
        self.tools |= other.tools
        self.has_offers |= other.has_offers
        for tool, keys in other.arguments.items():
            self.arguments.setdefault(tool, set()).update(keys)

    def lacks_tool(self, glob: str) -> bool:
        return not any(map(glob_matcher(glob), self.tools))

    def keys_for(self, argument: NamedArgument) -> set[str] | None:
        """Returns the keys of the tools that may have the argument, or None if none had any recorded."""
        fits = glob_matcher(*(argument.pattern and argument.pattern.tool) or "*")
        found = [keys for tool, keys in self.arguments.items() if fits(tool)]
        return set().union(*found) if found else None

    def has_argument(self, argument: NamedArgument) -> bool:
        keys = self.keys_for(argument) or ()
        return argument.name in keys or any(map(glob_matcher(argument.name), keys))


class NameCollector:
    """Fills a vocabulary, and stops looking as soon as every name in the cases has been seen."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.vocabulary = Vocabulary()
        checks = [check for case in cases for check in case.checks]
        self._tools = {glob for check in checks for pattern in check.patterns() for glob in pattern.tool}
        self._arguments = [argument for check in checks for argument in check.arguments_named()]
        self._runs = 0

    def add(self, run: Run) -> None:
        self._runs += 1
        if self._tools:
            self._add_tools(run)
        if self._arguments:
            self._add_arguments(run)

    def _add_tools(self, run: Run) -> None:
        known = self.vocabulary.tools
        new = {step.tool for step in run.steps} - known
        if len(known) >= _MOST_NAMES:
            new = {tool for tool in new if glob_matcher(*self._tools)(tool)}
        if new or self._runs <= _RUNS_READ_WHOLE or not self._runs % _THEN_EVERY:
            offered = offered_tools(run).keys()
            self.vocabulary.has_offers |= bool(offered)
            new |= offered - known
        if new:
            known |= new
            self._tools = {glob for glob in self._tools if not any(map(glob_matcher(glob), new))}

    def _add_arguments(self, run: Run) -> None:
        known, grew = self.vocabulary.arguments, False
        nested = any(argument.pattern is None for argument in self._arguments)
        for step in run.steps:
            if type(step.arguments) is dict and (step.tool in known or len(known) < _MOST_NAMES):
                keys = known.setdefault(step.tool, set())
                if (before := len(keys)) < _MOST_NAMES:
                    keys.update(_keys_in(step.arguments) if nested else step.arguments)
                    grew = grew or len(keys) > before
        if grew or self._runs <= _RUNS_READ_WHOLE:
            self._add_declared_arguments(run)
            self._arguments = [one for one in self._arguments if not self.vocabulary.has_argument(one)]

    def _add_declared_arguments(self, run: Run) -> None:
        """Adds the parameters in the called tools' schemas, since an optional one may rightly go unused."""
        known = self.vocabulary.arguments
        for tool, schema in offered_tools(run).items():
            if tool in known and schema and type(properties := schema.get("properties")) is dict:
                known[tool].update(islice(properties, _MOST_NAMES))


def _keys_in(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield from value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value


def name_warnings(cases: Iterable[Case], seen: Vocabulary, redaction: Redaction) -> list[str]:
    """Returns a warning for each rule that names a tool or an argument that was not seen."""
    # A rule under `defaults` stands in many cases, at one line.
    warnings = dict.fromkeys(warning for case in cases for warning in _warnings(case, seen, redaction))
    shown = list(warnings)[:_MOST_WARNINGS]
    more = len(warnings) - len(shown)
    return [*shown, f"and {more:,} more names in rules that no run has"] if more else shown


def _warnings(case: Case, seen: Vocabulary, redaction: Redaction) -> Iterator[str]:
    for check in case.checks:
        rule = f"{case.file}:{check.info.line}: {check.info.rule}" if case.file else check.info.rule
        for name in (*_unknown_tools(check, seen, redaction), *_unknown_arguments(check, seen, redaction)):
            yield printable(f"{rule} names {name}")


def _unknown_tools(check: Check, seen: Vocabulary, redaction: Redaction) -> Iterator[str]:
    unused, others = "which no run called or was offered.", []
    for glob in dict.fromkeys(glob for pattern in check.patterns() for glob in pattern.tool):
        if glob == "*" or not seen.lacks_tool(glob):
            continue
        if hint := _hint(glob, seen.tools, redaction):
            yield f"{glob!r}, {unused}{hint}"
        # A list of what is allowed may well be longer than what was used, and `among` has its own warning.
        elif check.info.rule != "only_calls" and not (check.among and glob in check.among.tool):
            others.append(repr(glob))
    # With no record of what was offered, a prohibition that every run keeps would look just the same.
    if others and seen.has_offers:
        yield f"{listed(others)}, {unused}"


def _unknown_arguments(check: Check, seen: Vocabulary, redaction: Redaction) -> Iterator[str]:
    for argument in check.arguments_named():
        keys = seen.keys_for(argument)
        if keys is not None and not seen.has_argument(argument):
            tools = " or ".join(argument.pattern.tool if argument.pattern else ()) or "any tool"
            hint = _hint(argument.name, keys, redaction)
            yield f"the argument {argument.name!r}, which no call of {tools} had.{hint}"


def _hint(name: str, valid: Iterable[str], redaction: Redaction) -> str:
    near = nearest(name, sorted(valid), likeness=_LIKENESS)
    return f" Did you mean {redaction.name(near[0])!r}?" if near else ""
