"""Counts refused requests and warns of them, since exporters rarely show a refusal."""

import math
import time
from collections.abc import Callable
from http import HTTPStatus

from msgspec import Struct

from otel_evals.model.text import counted
from otel_evals.receiver.request import RefusedError

_SECONDS_BETWEEN_WARNINGS = 60.0


class _Tally(Struct):
    """The refusals of one status. It keeps no exception, whose traceback would hold the request's body."""

    reason: str
    retryable: bool
    misdirected: bool
    count: int = 0
    others: int = 0
    """How many were refused for another reason than the first."""
    warned: float = -math.inf

    def __str__(self) -> str:
        fate = ", and lost unless sent again" if self.retryable else " and lost"
        others = f" ({self.others:,} of them for another reason)" if self.others else ""
        return f"{counted(self.count, 'request')} refused{fate}: {self.reason}{others}"


class Refusals:
    """Counts refusals by their status, and warns of each status once a minute."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._tallies: dict[HTTPStatus, _Tally] = {}

    def add(self, refusal: RefusedError) -> None:
        tally = self._tallies.setdefault(
            refusal.status, _Tally(str(refusal), refusal.retryable, refusal.misdirected)
        )
        tally.count += 1
        tally.others += str(refusal) != tally.reason
        if (now := time.monotonic()) - tally.warned >= _SECONDS_BETWEEN_WARNINGS:
            tally.warned = now
            self._warn(f"refused a request: {refusal}")

    @property
    def counts(self) -> dict[HTTPStatus, int]:
        return {status: tally.count for status, tally in self._tallies.copy().items()}

    def summary(self, *, only_misdirected: bool = False) -> list[str]:
        """Returns a line for each status. A report lists all but misdirected requests as losses already."""
        tallies = list(self._tallies.values())
        return [str(tally) for tally in tallies if tally.misdirected or not only_misdirected]
