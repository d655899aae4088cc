"""A count of refused requests. Exporters rarely show a refusal, so the user hears of it from us."""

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
    count: int = 0
    others: int = 0
    """Those refused for another reason than the first."""
    warned: float = -math.inf

    def __str__(self) -> str:
        fate = ", and lost unless sent again" if self.retryable else " and lost"
        others = f" ({self.others:,} of them for another reason)" if self.others else ""
        return f"{counted(self.count, 'request')} refused{fate}: {self.reason}{others}"


class Refusals:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._tallies: dict[HTTPStatus, _Tally] = {}

    def add(self, refusal: RefusedError) -> None:
        tally = self._tallies.setdefault(refusal.status, _Tally(str(refusal), refusal.retryable))
        tally.count += 1
        tally.others += str(refusal) != tally.reason
        if (now := time.monotonic()) - tally.warned >= _SECONDS_BETWEEN_WARNINGS:
            tally.warned = now
            self._warn(f"refused a request: {refusal}")

    def summary(self) -> list[str]:
        return list(map(str, self._tallies.values()))
