"""Defines the JSON of `history`, `compare` and `review`. A released field is kept for good."""

from typing import Literal

from msgspec import Struct

from otel_evals.history.reading import RecordedRound, TrendPoint
from otel_evals.history.reviewing import Agreement, Item
from otel_evals.model.comparison import Comparison


class History(Struct, kw_only=True):
    """The rounds that a history holds."""

    version: Literal[1] = 1
    rounds: list[RecordedRound]
    """Oldest first."""


class Trend(Struct, kw_only=True):
    """How one case did over the rounds."""

    version: Literal[1] = 1
    case: str
    rounds: list[TrendPoint]
    """Those that hold the case, oldest first."""


class Compared(Comparison, frozen=True, kw_only=True):
    """A comparison, with the names of its two rounds."""

    version: Literal[1] = 1
    before: str
    """The report's path, or the round's id and label."""
    after: str


class Review(Struct, kw_only=True):
    """What is left to review, and how past decisions agreed with the checks."""

    version: Literal[1] = 1
    agreement: list[Agreement]
    """For each judge model, and then for the warnings."""
    items: list[Item]
    """In the order in which they would be asked."""
