"""Chooses runs by their time and their attributes, for `--since`, `--until` and `--where`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from otel_evals.model.masks import has_masks
from otel_evals.model.run import Run
from otel_evals.model.text import as_text
from otel_evals.rules.values import every, glob_matcher, nfc

# Formats without times count up from the epoch to keep their order. This is early in 1971.
_EARLIEST_REAL_TIME = 366 * 86_400 * 10**9


class RunFilter(Struct, frozen=True, kw_only=True):
    """The conditions that a run must all meet to be used."""

    since: datetime | None = None
    until: datetime | None = None
    where: tuple[tuple[str, str], ...] = ()
    """Each is `agent`, `model` or the key of a span's or a resource's attribute, and a glob for its value."""

    def __bool__(self) -> bool:
        return bool(self.since or self.until or self.where)

    def selects(self, run: Run) -> bool | None:
        """Returns whether the run is chosen, or None if something that was not recorded decides."""
        return every([self._is_in_time(run), *(_has_value(run, key, glob) for key, glob in self.where)])

    def _is_in_time(self, run: Run) -> bool | None:
        """Returns whether any of the run lies in the window, so that a late turn is not missed."""
        if self.since is None and self.until is None:
            return True
        if run.start is None or not is_real_time(run.start):
            return None
        if self.since and max(run.start, run.end or 0) < _nanoseconds(self.since):
            return False
        return self.until is None or run.start < _nanoseconds(self.until)


def is_real_time(nanoseconds: int) -> bool:
    """Returns False for the stand-in times of a format that records none."""
    return nanoseconds >= _EARLIEST_REAL_TIME


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 10**6) * 1000


def _has_value(run: Run, key: str, glob: str) -> bool | None:
    fits = glob_matcher(glob)
    values = {nfc(as_text(value)) for value in values_under(run, key) if value is not None}
    if any(map(fits, values)):
        return True
    if values:
        return None if any(map(has_masks, values)) else False
    may_be_lost = run.gaps or not run.spans or any(span.dropped_attributes for span in run.spans)
    return None if may_be_lost or key in ("agent", "model") else False


def values_under(run: Run, key: str) -> Iterator[Any]:
    """Yields what the run has for `agent`, `model` or an attribute's key, None included."""
    if key == "agent":
        yield from (run.agent, *(invocation.agent for invocation in run.invocations))
    elif key == "model":
        yield from (call.model for call in run.model_call_list)
    for span in run.spans:
        value = span.get(key)
        yield from value if isinstance(value, list) else [value]


ALL_RUNS = RunFilter()
