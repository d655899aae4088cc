"""Defines patterns, which choose the steps that a rule is about."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from math import inf
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from msgspec import Meta, Struct
from msgspec.structs import astuple

from otel_evals.coding.edits.paths import path_matches
from otel_evals.coding.repeats import request_of
from otel_evals.coding.steps import edits_of, may_have_failed, runs_command
from otel_evals.coding.tools import kind_of
from otel_evals.model.masks import has_masks
from otel_evals.model.run import Step
from otel_evals.rules.base import Options
from otel_evals.rules.masked_values import fits_masked
from otel_evals.rules.values import ABSENT, Expected, Glob, Name, fits, fits_result, glob_matcher
from otel_evals.yaml_source import YamlNode, convert, convert_struct, one_line

Globs = Annotated[tuple[Glob, ...], Meta(min_length=1)]


class Pattern(Options, frozen=True, kw_only=True, dict=True):
    """A tool name, which may be a glob, or a mapping in which every key must fit."""

    shorthand: ClassVar[Any] = Name

    tool: Globs = ()
    """A name or glob, or a list of which one must fit."""
    args: Expected | None = None
    """A subset of the arguments."""
    result: Expected | None = None
    """What the tool returned."""
    status: Literal["ok", "error"] | None = None
    """Without it, failed calls match too."""
    agent: Globs = ()
    """The agent that made the call."""
    command: Globs = ()
    """A glob for any one simple command that a shell step runs."""
    edits: Globs = ()
    """A glob for any one path that the step writes, moves or removes."""

    @classmethod
    def from_node(cls, node: YamlNode, name: str, also: tuple[str, ...] = ()) -> Self:
        if isinstance(node.value, list):
            raise node.error(f"{name} must be one pattern. For any of several tools, write {{tool: [a, b]}}")
        if not isinstance(node.value, dict):
            _refuse_slips(node)
            return cls(tool=(convert(node, Glob, name),))
        if not node.value:
            raise node.error(f'{name} is an empty pattern. For any tool, write "*"')
        for key in ("args", "result", "status"):
            if key in node.value and node.value[key].value is None:
                raise node.value[key].error(f"{key} has no value")
        if tool := node.value.get("tool"):
            for one in tool.value if isinstance(tool.value, list) else [tool]:
                _refuse_slips(one)
        return convert_struct(node, cls, "a pattern", also)

    def matches(self, step: Step) -> bool | None:
        """Says whether the step fits, or None if something unrecorded decides. It ignores `step.doubt`."""
        if not self._fits_name(step.tool):
            return False
        verdict: bool | None = True
        for _, test in self._tests:
            answer = test(step)
            if answer is None:
                verdict = None
            elif not answer:
                return False
        return verdict

    def select(self, steps: Iterable[Step]) -> tuple[list[Step], list[Step]]:
        """Returns the steps that surely count and match, and those that may, which include the first."""
        fits_name = self._fits_name
        possible = [step for step in steps if fits_name(step.tool)]
        if not self._tests:
            return [step for step in possible if step.doubt is None], possible
        sure, named, possible = [], possible, []
        for step in named:
            if (answer := self.matches(step)) is not False:
                possible.append(step)
                if answer and step.doubt is None:
                    sure.append(step)
        return sure, possible

    def first(self, steps: Iterable[Step], after: float = -inf) -> Step | None:
        """Returns the first step that surely counts and matches, and that opened after a moment."""
        fits_name = self._fits_name
        for step in steps:
            if fits_name(step.tool) and step.doubt is None and step.opened > after and self.matches(step):
                return step
        return None

    def names(self, step: Step) -> bool:
        """Says whether the tool's name fits, whatever else does."""
        return self._fits_name(step.tool)

    def arguments_named(self) -> list["NamedArgument"]:
        """Returns the arguments that `args` expects a step to have."""
        written = self.args.written if self.args and isinstance(self.args.written, dict) else {}
        return [
            NamedArgument(self, name)
            for name, value in written.items()
            if not name.startswith("$") and value != {"$absent": True}
        ]

    def regexes(self) -> list[str]:
        """Returns each `$regex` in the expected arguments and result."""
        return [regex for one in (self.args, self.result) if one for regex in _regexes_in(one.written)]

    def first_key(self, step: Step, answer: bool | None) -> str | None:
        """Returns the first key besides `tool` that gives this answer for the step."""
        return next((key for key, test in self._tests if test(step) is answer), None)

    @cached_property
    def _fits_name(self) -> Callable[[str], bool]:
        return glob_matcher(*self.tool or "*")

    @cached_property
    def _tests(self) -> list[tuple[str, Callable[[Step], bool | None]]]:
        cheapest_first = (
            ("status", self._fits_status),
            ("agent", self._fits_agent),
            ("args", self._fits_args),
            ("result", self._fits_result),
            ("command", self._fits_command),
            ("edits", self._fits_edits),
        )
        return [(key, test) for key, test in cheapest_first if getattr(self, key)]

    def _fits_status(self, step: Step) -> bool | None:
        return None if step.status == "requested" or may_have_failed(step) else step.status == self.status

    def _fits_agent(self, step: Step) -> bool | None:
        return None if step.agent is None else glob_matcher(*self.agent)(step.agent)

    def _fits_args(self, step: Step) -> bool | None:
        assert self.args
        if self.args.written == {}:
            return True
        if step.arguments is None:
            return None
        written, fit = self.args.written, fits_masked if step.masked else fits
        answer = fit(written, step.arguments, step.partial_arguments)
        if answer is False and has_unnamed_argument(step) and len(named := self.arguments_named()) == 1:
            return None if fit(written, {named[0].name: step.arguments}) is not False else False
        return answer

    def _fits_result(self, step: Step) -> bool | None:
        assert self.result
        if step.masked and has_masks(step.result):
            # Text may stand for the JSON that it spells, and the other way round.
            answer = fits_masked(self.result.written, step.result, step.partial_result)
            return None if answer is False and isinstance(self.result.written, str) else answer
        if step.result is not None:
            return fits_result(self.result.written, step.result, step.partial_result)
        # A failed call has no result, but with content switched off we would not have seen one.
        if step.status == "error" and step.arguments is not None:
            return fits(self.result.written, ABSENT)
        return None

    def _fits_command(self, step: Step) -> bool | None:
        answer = runs_command(step, self.command, glob_matcher(*self.command))
        return None if answer is False and step.masked and _hides_what_it_runs(step) else answer

    def _fits_edits(self, step: Step) -> bool | None:
        edits = edits_of(step)
        found = any(path_matches(glob, path) for glob in self.edits for path in edits.paths)
        return found or (False if edits.complete else None)

    @cached_property
    def _text(self) -> str:
        given = {key: value for key in Pattern.__struct_fields__ if (value := getattr(self, key))}
        if list(given) == ["tool"] and len(self.tool) == 1:
            return self.tool[0]
        return one_line({key: _as_written(value) for key, value in given.items()})

    def __str__(self) -> str:
        return self._text


def has_unnamed_argument(step: Step) -> bool:
    """Says whether only a value was recorded, as LangChain does for a tool that takes one argument."""
    return type(step.arguments) in (str, int, float) and kind_of(step.tool) == "other"


def _regexes_in(written: Any) -> Iterator[str]:
    if isinstance(written, dict):
        yield from [written["$regex"]] if "$regex" in written else []
        written = [item for key, item in written.items() if key != "$exact"]
    for item in written if isinstance(written, list) else ():
        yield from _regexes_in(item)


def _hides_what_it_runs(step: Step) -> bool:
    """Says whether a mark stands anywhere in what a shell was asked to do."""
    return kind_of(step.tool) == "shell" and has_masks(request_of(step))


def _refuse_slips(node: YamlNode) -> None:
    """Refuses a typing slip that would be a valid name, and so a prohibition that never fires."""
    name = node.spelling or ""
    key, colon, _ = name.partition(":")
    if name.startswith("-"):
        raise node.error(f"{name!r} needs a space after the dash or, if it is a tool's name, quotes")
    if "," in name and "{" not in name:
        raise node.error(f"{name!r} is one name. For several, write a list: [{name}]")
    if colon and key in Pattern.__struct_fields__:
        raise node.error(f"{name!r} needs a space after the colon or, if it is a tool's name, quotes")
    if name.startswith(("\u201c", "\u2018")):
        raise node.error(f"{name} has curly quotes, which YAML takes for part of the name")


def _as_written(value: Any) -> Any:
    if isinstance(value, Expected):
        return value.written
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


Patterns = Annotated[tuple[Pattern, ...], Meta(min_length=1)]


class NamedArgument(NamedTuple):
    """An argument that a rule expects some tool to have."""

    pattern: Pattern | None
    """The steps that should have it at the top level. With None, it is a glob for any step and depth."""
    name: str


def patterns_in(value: Any) -> Iterator[Pattern]:
    """Yields the patterns of a rule or a check, in whichever fields it keeps them."""
    if isinstance(value, Pattern):
        yield value
    elif isinstance(value, Struct | tuple | dict):
        items = astuple(value) if isinstance(value, Struct) else value
        for item in items.values() if isinstance(items, dict) else items:
            yield from patterns_in(item)
