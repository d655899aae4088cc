"""A case, loaded and validated. Cases are pickled to reach worker processes."""

from typing import Any, Literal

from msgspec import Struct

from otel_evals.model.results import RuleInfo
from otel_evals.rules.base import Options, Rule
from otel_evals.rules.patterns import Pattern


class Check(Struct, frozen=True):
    """A rule as one case uses it."""

    rule: Rule
    info: RuleInfo
    among: Pattern | None = None


class Match(Options, frozen=True, kw_only=True):
    """Which runs belong to a case besides its own. Every key that is given must fit."""

    agent: str | None = None
    input: Any = None
    attributes: dict[str, Any] | None = None


class Case(Struct, frozen=True, kw_only=True):
    name: str
    checks: tuple[Check, ...]
    input: str | None = None
    match: Match | Literal["all"] | None = None
    min_pass_rate: float = 1.0
    tags: tuple[str, ...] = ()
    holdout: bool = False
    file: str | None = None
    line: int | None = None
    fingerprint: str = ""
    """Changes when the case's meaning does, and not when it is moved, reformatted or translated."""
