"""A case, loaded and validated. Cases are pickled to reach worker processes."""

from typing import Literal

from msgspec import Struct

from otel_evals.model.results import RuleInfo
from otel_evals.rules.base import Options, Rule
from otel_evals.rules.patterns import Globs, NamedArgument, Pattern, patterns_in
from otel_evals.rules.values import Expected


class Check(Struct, frozen=True):
    """A rule as one case uses it."""

    rule: Rule
    info: RuleInfo
    among: Pattern | None = None

    def patterns(self) -> list[Pattern]:
        """Returns every pattern that the check names."""
        return list(patterns_in(self))

    def arguments_named(self) -> list[NamedArgument]:
        """Returns every tool argument that the check names."""
        in_patterns = (argument for pattern in self.patterns() for argument in pattern.arguments_named())
        return [*in_patterns, *self.rule.arguments_named()]


class Match(Options, frozen=True, kw_only=True):
    """Which runs belong to a case besides its own. Every key that is given must fit."""

    agent: Globs = ()
    """The run's outermost agent: a name or glob, or a list of them."""
    input: Expected | None = None
    """Whole words that a message of the user contains, or operators such as $regex."""
    attributes: dict[str, Expected] | None = None
    """Each must be on one of the run's spans or on its resource."""

    def __post_init__(self) -> None:
        if not (self.agent or self.input or self.attributes):
            raise ValueError("match needs agent, input or attributes. For every run, write `match: all`")
        if self.input and not (isinstance(self.input.written, str | dict) and self.input.written):
            raise ValueError("the input of match must be text in quotes, or operators such as $regex")


class Case(Struct, frozen=True, kw_only=True):
    name: str
    checks: tuple[Check, ...]
    input: str | None = None
    match: Match | Literal["all"] | None = None
    min_pass_rate: float = 1.0
    allow_error: bool = False
    tags: tuple[str, ...] = ()
    holdout: bool = False
    file: str | None = None
    line: int | None = None
    fingerprint: str = ""
    """Changes when the case's meaning does, and not when it is moved, reformatted or translated."""

    @property
    def policy(self) -> bool:
        return self.match == "all"
