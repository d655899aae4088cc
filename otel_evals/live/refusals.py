"""A count of refused requests. Exporters rarely show a refusal, so the user hears of it from us."""

import time
from collections import Counter
from collections.abc import Callable
from http import HTTPStatus

from otel_evals.live.export import RefusedError
from otel_evals.model.text import counted

_SECONDS_BETWEEN_WARNINGS = 60.0


class Refusals:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._counts: Counter[HTTPStatus] = Counter()
        self._latest: dict[HTTPStatus, RefusedError] = {}
        self._warned: dict[HTTPStatus, float] = {}

    def add(self, refusal: RefusedError) -> None:
        status, now = refusal.status, time.monotonic()
        self._counts[status] += 1
        self._latest[status] = RefusedError(status, str(refusal))  # Its traceback would hold the body.
        if status not in self._warned or now - self._warned[status] >= _SECONDS_BETWEEN_WARNINGS:
            self._warned[status] = now
            self._warn(f"refused a request: {refusal}")

    def summary(self) -> list[str]:
        return [
            f"{counted(count, 'request')} refused"
            f"{', and lost unless sent again' if self._latest[status].retryable else ' and lost'}: "
            f"{self._latest[status]}"
            for status, count in self._counts.items()
        ]
