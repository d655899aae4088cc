"""The first pass over a task, which bets that a trace that looks whole is whole.

It reports where each trace's records lie, so that a lost bet costs only reading those again.
"""

import gc

from msgspec import Struct, field

from otel_evals.replay.settling import Group, Job, Outcome, joined_groups
from otel_evals.replay.shares import Task, records_of
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import Record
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


class _Trail(Struct, gc=False):
    stretches: list[Stretch]
    last_heard: int = 0
    looked_at: bool = False


def survey(job: Job, task: Task) -> Survey:
    return _Window(job, patience=0).read(task)


def survey_everything(job: Job, task: Task) -> Survey:
    """For the only task. If it proves small, nothing is bet and nothing will be read twice."""
    return _Window(job, patience=job.sizes.small_input).read(task)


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
        self.trails: dict[str, _Trail] = {}
        self.places: dict[tuple[Stretch, ...], tuple[Place, list[str]]] = {}
        self.bytes_read = self.items_read = 0
        self.patience = patience

    def read(self, task: Task) -> Survey:
        next_sweep = self.patience
        for number, record in records_of(task, self.survey.notes):
            self._add(number, record)
            if self.bytes_read > next_sweep:
                self._settle_quiet(since=self.bytes_read - self.job.sizes.quiet)
                self._evict(down_to=self.job.sizes.window)
                gc.collect(0)  # The collector is paused, but the function may have made cycles.
                next_sweep = self.bytes_read + self.job.sizes.sweep
        if self.bytes_read <= self.patience:
            self._settle_all()
        self._settle_quiet(since=self.bytes_read)
        self._evict(down_to=-1)
        for place, keys in self.places.values():
            place.weight //= len(keys)
        self.survey.places = list(self.places.values())
        return self.survey

    def _add(self, number: int, record: Record) -> None:
        self.bytes_read += record.size
        self.items_read += _items(record.batch)
        stretch = (number, record.start, record.stop)
        for key in file_by_trace(record.batch, self.traces):
            # Popped and put back, so that the trails stay in the order they were last heard.
            trail = self.trails.pop(key, None) or _Trail([])
            if trail.stretches and trail.stretches[-1][0] == number:
                trail.stretches[-1] = (number, trail.stretches[-1][1], record.stop)
            else:
                trail.stretches.append(stretch)
            trail.last_heard, trail.looked_at = self.bytes_read, False
            self.trails[key] = trail

    def _settle_quiet(self, since: int) -> None:
        for key, trail in list(self.trails.items()):
            if trail.last_heard > since:
                break
            if not trail.looked_at and _looks_whole(self.traces[key]):
                self.survey.outcome.settle_alone(self.job, key, self._release(key))
            trail.looked_at = True

    def _evict(self, down_to: int) -> None:
        held = self._weigh(sum(map(_items, self.traces.values())))
        for key in list(self.trails) if held > down_to else ():
            self.survey.unsettled.append(key)
            held -= self._weigh(_items(self._release(key)))
            if held <= down_to:
                break

    def _settle_all(self) -> None:
        batches = {key: self._release(key) for key in list(self.trails)}
        traces = {key: read_trace(key, batch, self.job.reading) for key, batch in batches.items()}
        self.survey.groups = joined_groups({key: t.links for key, t in traces.items() if t.links}, traces)
        joined = {key for group in self.survey.groups for key in group}
        for group in [*self.survey.groups, *((key,) for key in traces if key not in joined)]:
            members = [traces.pop(key) for key in group]
            self.survey.outcome.settle_group(self.job, members, [batches.pop(key) for key in group])

    def _weigh(self, items: int) -> int:
        return items * max(_LEAST_BYTES_AN_ITEM, self.bytes_read // (self.items_read or 1))

    def _release(self, key: str) -> Batch:
        batch, stretches = self.traces.pop(key), tuple(self.trails.pop(key).stretches)
        if stretches not in self.places:
            self.places[stretches] = (Place(stretches), [])
        place, keys = self.places[stretches]
        place.weight += self._weigh(_items(batch))
        keys.append(key)
        return batch


def _items(batch: Batch) -> int:
    return len(batch.spans) + len(batch.logs) + len(batch.defects)
