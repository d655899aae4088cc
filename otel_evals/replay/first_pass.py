"""Reads a task once, and assembles each trace as soon as it looks whole.

It reports where each trace's records lie, so that one that turns out to have more can be read again alone.
"""

import gc
from itertools import takewhile

from msgspec import Struct, field

from otel_evals.dialects.events import conversation_of
from otel_evals.replay.assembly import Assembly, Job, joined_groups
from otel_evals.replay.partition import Task, records_of
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import FileRecord, OnProgress
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import Trace, file_by_trace, read_trace
from otel_evals.trajectory.grouping import CONVERSATION

Extent = tuple[int, int, int]
"""A file's number, and the offsets between which records lie."""

# The objects of a span take about this much memory, however few bytes it had in the file.
_LEAST_BYTES_AN_ITEM = 600
_FEW = 5


class Location(Struct, gc=False, eq=False):
    """Where some traces' records lie. Neighbouring traces share one, which keeps the index small."""

    extents: tuple[Extent, ...]
    weight: int = 0
    """The estimated bytes of one of its traces."""
    task: int = 0


class FirstPass(Struct):
    """What reading one task gave."""

    locations: list[tuple[Location, list[str]]] = field(default_factory=list)
    """A key comes twice if more of it was found after it had left the window."""
    unassembled: list[str] = field(default_factory=list)
    assembly: Assembly = field(default_factory=Assembly)
    notes: Notes = field(default_factory=Notes)


def read_task(job: Job, task: Task, reached: OnProgress | None = None) -> FirstPass:
    return _Window(job, hold_until=0).read(task, reached)


def read_whole_input(job: Job, task: Task, reached: OnProgress | None = None) -> FirstPass:
    """Reads a task that is all of the input. If it proves small, it is held whole and never read twice."""
    return _Window(job, hold_until=job.sizes.small_input).read(task, reached)


def _looks_whole(batch: Batch) -> bool:
    """Returns whether it has a root, or one top span whose parent lives in another process."""
    spans = batch.spans
    if spans and not spans[-1].parent_id:
        return True
    ids = {span.span_id for span in spans}
    tops = [span for span in spans if span.parent_id not in ids]
    return any(not span.parent_id for span in tops) or len(tops) == 1 < len(spans)


def _is_logs_of_a_conversation(batch: Batch) -> bool:
    return not batch.spans and any(map(conversation_of, batch.logs))


class _LinkedTraces:
    """Holds whole traces that link to others for a while, since most of those follow closely."""

    def __init__(self, job: Job, assembly: Assembly) -> None:
        self._job = job
        self._assembly = assembly
        self._held: dict[str, tuple[Trace, int]] = {}
        """Each with the number of its records, oldest first."""
        self._passed_links: set[str] = set()
        """Their traces have left, so a group with one of these is left to the second pass."""
        self.items = 0

    def add(self, trace: Trace, items: int) -> None:
        self._assembly.links[trace.key] = trace.links
        if trace.key not in self._held:
            self._held[trace.key] = trace, items
            self.items += items

    def release(self, *, everything: bool) -> None:
        """Assembles the groups that have had no new trace lately, and lets go of any that is too large."""
        keys, room = list(self._held), self.items * 3 // 4
        recent = set() if everything else set(keys[len(keys) * 3 // 4 :])
        whole = []
        for group in joined_groups({key: trace.links for key, (trace, _) in self._held.items()}):
            traces, counts = zip(*map(self._held.__getitem__, group), strict=True)
            items = sum(counts)
            is_growing = not recent.isdisjoint(group)
            if is_growing and items <= room:
                room -= items
                continue
            links = {link for trace in traces for link in trace.links}
            if not is_growing and self._passed_links.isdisjoint(links):
                whole.append(traces)
                self._assembly.groups.append(group)
            self._passed_links |= links
            self.items -= items
            for key in group:
                del self._held[key]
        self._assembly.add_groups(self._job, whole)


class _Window:
    """Holds the traces that may still grow, up to a limit on memory."""

    def __init__(self, job: Job, hold_until: int) -> None:
        self.job = job
        self.result = FirstPass()
        self.linked = _LinkedTraces(job, self.result.assembly)
        self.traces: dict[str, Batch] = {}
        self.extents: dict[str, tuple[Extent, ...]] = {}
        # An open trace is in one of these two, each oldest first, with the bytes read when it was last heard.
        self.active: dict[str, int] = {}
        self.unfinished: dict[str, int] = {}
        self.locations: dict[tuple[Extent, ...], tuple[Location, list[str]]] = {}
        self.bytes_read = self.items_read = self.items_released = 0
        self.hold_until = hold_until

    def read(self, task: Task, reached: OnProgress | None) -> FirstPass:
        next_sweep = next_collection = self.hold_until
        for number, record in records_of(task, self.result.notes, reached):
            self._add(number, record)
            if self.bytes_read > next_sweep:
                self._assemble_quiet(since=self.bytes_read - self.job.sizes.quiet)
                self._evict(self.job.sizes.window)
                if self._weigh(self.linked.items) > self.job.sizes.linked:
                    self._assemble_logs(since=self.bytes_read - self.job.sizes.linked // 4)
                    self.linked.release(everything=False)
                next_sweep = self.bytes_read + self.job.sizes.sweep
            if self.bytes_read > next_collection:
                gc.collect(0)  # The collector may be paused, and the function may have made cycles.
                next_collection = self.bytes_read + self.job.sizes.bucket
        # Where few traces lack an end, they are more likely to have none than to have it in another task.
        if self.bytes_read <= self.hold_until or self._held() < self.bytes_read // _FEW:
            self._assemble(list(self.traces))
        self._assemble_quiet(since=self.bytes_read)
        if self.linked.items:
            self._assemble_logs(since=self.bytes_read)
        self.linked.release(everything=True)
        self._evict(-1)
        for location, keys in self.locations.values():
            location.weight //= len(keys)
        self.result.locations = list(self.locations.values())
        return self.result

    def _add(self, number: int, record: FileRecord) -> None:
        self.bytes_read += record.size
        self.items_read += _items(record.batch)
        here = ((number, record.start, record.stop),)
        for key in file_by_trace(record.batch, self.traces):
            known = self.extents.get(key, ())
            if known and known[-1][0] == number:
                self.extents[key] = (*known[:-1], (number, known[-1][1], record.stop))
            else:
                self.extents[key] = known + here
            self._unlist(key)
            self.active[key] = self.bytes_read

    def _unlist(self, key: str) -> None:
        if self.active.pop(key, None) is None:
            self.unfinished.pop(key, None)

    def _assemble_quiet(self, since: int) -> None:
        whole = []
        for key in list(takewhile(lambda key: self.active[key] <= since, self.active)):
            if _looks_whole(self.traces[key]):
                whole.append(key)
            else:
                self.unfinished[key] = self.active.pop(key)
        self._assemble(whole)

    def _assemble_logs(self, since: int) -> None:
        """Gives up waiting for the spans of a conversation's logs. Coding agents write many without any."""
        quiet = takewhile(lambda key: self.unfinished[key] <= since, self.unfinished)
        self._assemble([key for key in quiet if _is_logs_of_a_conversation(self.traces[key])])

    def _evict(self, limit: int) -> None:
        """Leaves traces to the second pass, until a quarter of the room is free."""
        if self._held() > limit:
            # Logs of no trace were counted but never filed.
            self.items_released = self.items_read - sum(map(_items, self.traces.values()))
        if self._held() <= limit:
            return
        for key in [*self.unfinished, *self.active]:
            self.result.unassembled.append(key)
            self._release(key)
            if self._held() <= limit * 3 // 4:
                return

    def _held(self) -> int:
        return self._weigh(self.items_read - self.items_released)

    def _assemble(self, keys: list[str]) -> None:
        alone = []
        for key in keys:
            batch = self._release(key)
            trace = read_trace(key, batch, self.job.reading)
            if trace.links or key.startswith(CONVERSATION):
                self.linked.add(trace, _items(batch))
            else:
                alone.append([trace])
        self.result.assembly.add_groups(self.job, alone)

    def _weigh(self, items: int) -> int:
        return items * max(_LEAST_BYTES_AN_ITEM, self.bytes_read // (self.items_read or 1))

    def _release(self, key: str) -> Batch:
        batch, extents = self.traces.pop(key), self.extents.pop(key)
        self._unlist(key)
        items = _items(batch)
        self.items_released += items
        if extents not in self.locations:
            self.locations[extents] = (Location(extents), [])
        location, keys = self.locations[extents]
        location.weight += self._weigh(items)
        keys.append(key)
        return batch


def _items(batch: Batch) -> int:
    return len(batch.spans) + len(batch.logs) + len(batch.defects)
