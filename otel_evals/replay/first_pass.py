"""The first pass over a task, which bets that a trace that looks whole is whole.

It reports where each trace's records lie, so that a lost bet costs only reading those again.
"""

import gc
from itertools import takewhile

from msgspec import Struct, field

from otel_evals.replay.partition import Task, records_of
from otel_evals.replay.settling import Group, Job, Outcome, joined_groups
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import Reached, Record
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import file_by_trace, read_trace

Stretch = tuple[int, int, int]
"""A file's number, and the offsets between which records lie."""

# The objects of a span take about this much memory, however few bytes it had in the file.
_LEAST_BYTES_AN_ITEM = 600


class Place(Struct, gc=False, eq=False):
    """Where some traces' records lie. Neighbouring traces share one, which keeps the index small."""

    stretches: tuple[Stretch, ...]
    weight: int = 0
    """The estimated bytes of one of its traces."""
    task: int = 0


class Survey(Struct):
    places: list[tuple[Place, list[str]]] = field(default_factory=list)
    """A key comes twice if more of it was found after it had left the window."""
    unsettled: list[str] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)
    groups: list[Group] = field(default_factory=list)
    """Those already joined, when the task was all of the input."""
    notes: Notes = field(default_factory=Notes)


def survey(job: Job, task: Task, reached: Reached | None = None) -> Survey:
    return _Window(job, patience=0).read(task, reached)


def survey_everything(job: Job, task: Task, reached: Reached | None = None) -> Survey:
    """For the only task. If it proves small, nothing is bet and nothing will be read twice."""
    return _Window(job, patience=job.sizes.small_input).read(task, reached)


def _looks_whole(batch: Batch) -> bool:
    """It has a root, or one top span whose parent lives in another process."""
    spans = batch.spans
    if spans and not spans[-1].parent_id:
        return True
    ids = {span.span_id for span in spans}
    tops = [span for span in spans if span.parent_id not in ids]
    return any(not span.parent_id for span in tops) or len(tops) == 1 < len(spans)


class _Window:
    def __init__(self, job: Job, patience: int) -> None:
        self.job = job
        self.survey = Survey()
        self.traces: dict[str, Batch] = {}
        self.stretches: dict[str, tuple[Stretch, ...]] = {}
        # An open trace is in one of these two, each oldest first, with the bytes read when it was last heard.
        self.active: dict[str, int] = {}
        self.unfinished: dict[str, int] = {}
        self.places: dict[tuple[Stretch, ...], tuple[Place, list[str]]] = {}
        self.bytes_read = self.items_read = self.items_released = 0
        self.patience = patience

    def read(self, task: Task, reached: Reached | None) -> Survey:
        next_sweep = self.patience
        for number, record in records_of(task, self.survey.notes, reached):
            self._add(number, record)
            if self.bytes_read > next_sweep:
                self._settle_quiet(since=self.bytes_read - self.job.sizes.quiet)
                self._evict(self.job.sizes.window)
                gc.collect(0)  # The collector is paused, but the function may have made cycles.
                next_sweep = self.bytes_read + self.job.sizes.sweep
        if self.bytes_read <= self.patience:
            self._settle_all()
        self._settle_quiet(since=self.bytes_read)
        self._evict(-1)
        for place, keys in self.places.values():
            place.weight //= len(keys)
        self.survey.places = list(self.places.values())
        return self.survey

    def _add(self, number: int, record: Record) -> None:
        self.bytes_read += record.size
        self.items_read += _items(record.batch)
        here = ((number, record.start, record.stop),)
        for key in file_by_trace(record.batch, self.traces):
            known = self.stretches.get(key, ())
            if known and known[-1][0] == number:
                self.stretches[key] = (*known[:-1], (number, known[-1][1], record.stop))
            else:
                self.stretches[key] = known + here
            self._unlist(key)
            self.active[key] = self.bytes_read

    def _unlist(self, key: str) -> None:
        if self.active.pop(key, None) is None:
            self.unfinished.pop(key, None)

    def _settle_quiet(self, since: int) -> None:
        for key in list(takewhile(lambda key: self.active[key] <= since, self.active)):
            if _looks_whole(self.traces[key]):
                self.survey.outcome.settle_alone(self.job, key, self._release(key))
            else:
                self.unfinished[key] = self.active.pop(key)

    def _evict(self, limit: int) -> None:
        """Past the limit a quarter of the room is cleared, so that this is seldom needed."""
        if self._held() > limit:
            # Logs of no trace were counted but never filed.
            self.items_released = self.items_read - sum(map(_items, self.traces.values()))
        if self._held() <= limit:
            return
        for key in [*self.unfinished, *self.active]:
            self.survey.unsettled.append(key)
            self._release(key)
            if self._held() <= limit * 3 // 4:
                return

    def _held(self) -> int:
        return self._weigh(self.items_read - self.items_released)

    def _settle_all(self) -> None:
        batches = {key: self._release(key) for key in list(self.traces)}
        traces = {key: read_trace(key, batch, self.job.reading) for key, batch in batches.items()}
        self.survey.groups = joined_groups({key: t.links for key, t in traces.items() if t.links}, traces)
        joined = {key for group in self.survey.groups for key in group}
        for group in [*self.survey.groups, *((key,) for key in traces if key not in joined)]:
            members = [traces.pop(key) for key in group]
            self.survey.outcome.settle_group(self.job, members, [batches.pop(key) for key in group])

    def _weigh(self, items: int) -> int:
        return items * max(_LEAST_BYTES_AN_ITEM, self.bytes_read // (self.items_read or 1))

    def _release(self, key: str) -> Batch:
        batch, stretches = self.traces.pop(key), self.stretches.pop(key)
        self._unlist(key)
        items = _items(batch)
        self.items_released += items
        if stretches not in self.places:
            self.places[stretches] = (Place(stretches), [])
        place, keys = self.places[stretches]
        place.weight += self._weigh(items)
        keys.append(key)
        return batch


def _items(batch: Batch) -> int:
    return len(batch.spans) + len(batch.logs) + len(batch.defects)
