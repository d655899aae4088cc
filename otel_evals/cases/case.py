"""Defines a case, loaded and validated. Cases are pickled to reach worker processes."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from otel_evals.model.results import Row, RuleInfo
from otel_evals.rules.base import Options, Price
from otel_evals.rules.entry import Entry
from otel_evals.rules.patterns import Globs
from otel_evals.rules.values import Expected


class Check(Entry, frozen=True, kw_only=True):
    """An item of one of a case's sections, with what reports say of it."""

    info: RuleInfo
    holds_cells: bool = False
    """A dataset's row was filled into it, so its messages may repeat that row's cells."""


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
    """Which runs belong together, and the checks that each of them must pass."""

    name: str
    checks: tuple[Check, ...]
    inputs: tuple[str, ...] = ()
    """The user's messages, in order."""
    match: Match | Literal["all"] | None = None
    min_pass_rate: float = 1.0
    allow_error: bool = False
    tags: tuple[str, ...] = ()
    holdout: bool = False
    file: str | None = None
    line: int | None = None
    fingerprint: str = ""
    """Changes when the case's meaning does, and not when it is moved, reformatted or translated."""
    prices: dict[str, Price] | None = None
    workspace: Path | None = None
    dataset: Path | None = None
    rows: tuple["Case", ...] = ()
    """With a dataset, the case as each row fills it in. Only those can be checked."""
    row: Row | None = None
    """The row that this is the case of, if it is one of another case's `rows`."""

    @property
    def input(self) -> str | None:
        """Returns the user's first message."""
        return self.inputs[0] if self.inputs else None

    @property
    def policy(self) -> bool:
        """Says whether the case applies to every run."""
        return self.match == "all"
