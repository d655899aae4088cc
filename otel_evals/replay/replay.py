"""Applies a function to every run in some files, in bounded memory.

1. Tasks read the input, and assemble each trace, or group of linked traces, that looks whole to them.
2. Traces that no task saw whole are read again.
3. So are the groups that no task saw whole.
"""

import heapq
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from otel_evals.errors import TraceError
from otel_evals.model.run import Run
from otel_evals.replay.assembly import Assembly, Job, TraceGroup, joined_groups, read_group
from otel_evals.replay.first_pass import read_task, read_whole_input
from otel_evals.replay.index import LocationIndex
from otel_evals.replay.partition import Sizes, Task, plan
from otel_evals.replay.pool import LocalPool, TaskPool, collector_paused, default_workers
from otel_evals.replay.second_pass import Bucket, assemble_from_files, cost_of, load
from otel_evals.replay.values import RunValues
from otel_evals.telemetry.files.notes import MAX_NOTES, Notes
from otel_evals.telemetry.files.sources import Found, TraceFile, find_sources
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory import Reading, assemble
from otel_evals.trajectory.grouping import ATTEMPT, GROUP
from otel_evals.trajectory.losses import losses_of_traces
from otel_evals.trajectory.reading import EACH_TRACE

T = TypeVar("T")

_SAMPLED_TRACES = 100
_MOST_NAMES = 200
# Pickling, writing and unpickling a span cost about as much as parsing it twice more.
_SHUFFLE_COST = 3


class LeftOut(Struct):
    """Traces with no agent, model or tool span."""

    traces: int = 0
    span_names: Counter[str] = field(default_factory=Counter)
    attribute_keys: Counter[str] = field(default_factory=Counter)
    """The two counters describe a sample of them, and are filled only when there is no run at all."""


class Replay:
    """Reads runs from files. Results never depend on `jobs`, `cluster`, `sizes` or the records' order.

    `pause_gc` is faster, but affects the whole process while `map` runs.
    """

    def __init__(
        self,
        traces: Sequence[str],
        reading: Reading,
        jobs: int | None = None,
        cluster: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        sizes: Sizes | None = None,
        pause_gc: bool = True,
    ) -> None:
        self.warnings: list[str] = []
        self.losses: list[Loss] = []
        self.left_out = LeftOut()
        self._traces = traces
        self._reading = reading
        self._jobs = jobs or default_workers()
        self._cluster = cluster
        self._progress = progress
        self._sizes = sizes or Sizes()
        self._pause_gc = pause_gc
        self._cleanup = ExitStack()
        self._found: Found | None = None
        self._index = LocationIndex([], 0)
        self._groups: dict[str, TraceGroup] = {}
        self._values = RunValues(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def remarks(self) -> list[str]:
        """The losses and then the warnings, as text, for a caller that makes no report."""
        return [*_first_few([f"lost: {loss}" for loss in self.losses]), *self.warnings]

    def map(self, function: Callable[[Run], T]) -> list[T]:
        """Returns one value a run, by start and id. Calls on runs that then grow are thrown away."""
        self._replay(partial(_apply_to_each, function), RunValues(None))
        return [one.value for one in self._values]

    def stream(self, function: Callable[[Sequence[Run]], Iterable[T]]) -> Iterator[T]:
        """Does what `map` does for large inputs, with a function that takes a few runs at a time.

        Many values wait in a temporary file, so they must survive pickling.
        """
        self._replay(function, RunValues(self._sizes.most_held))
        return (one.value for one in self._values)

    def _replay(self, function: Callable[[Sequence[Run]], Iterable[object]], values: RunValues) -> None:
        self._values = values
        self._found = self._found or find_sources(self._traces, None if self._cluster else self._scratch)
        paused = collector_paused() if self._pause_gc else nullcontext()
        with closing(self._pool(Job(function, self._reading, self._sizes))) as pool, paused:
            assembly, unassembled, notes = self._first_pass(pool, self._found.sources)
            self._read_again(pool, assembly, [(key,) for key in unassembled], joined=False)
            self._check_grouping(assembly)
            self._join(pool, assembly)
            self.left_out = self._left_out(pool, assembly)
            noted, lost = next(pool.map(_describe, [notes])) if notes.count or notes.lost else ([], [])
            warnings = [*pool.warnings, *_first_few(noted, notes.count), *_first_few(self._found.warnings)]
        self.warnings = list(map(_valid_unicode, warnings))
        losses = [*self._found.losses, *lost, *losses_of_traces(assembly.lost)]
        self.losses = [replace(loss, where=_valid_unicode(loss.where)) for loss in losses]

    def runs(self, ids: Iterable[str]) -> Iterator[Run]:
        """Reads these runs again, a few at a time. It needs `map` to have been called."""
        wanted = set(ids)
        keys = [one.key for one in self._values if one.run_id in wanted]
        groups = [self._groups.get(key, (key,)) for key in dict.fromkeys(keys)]
        for bucket in self._index.buckets(groups, self._sizes.bucket):
            batches = load(bucket)
            for group in bucket.groups:
                traces = read_group(group, [batches.pop(key) for key in group], self._reading)
                yield from (run for run in assemble(traces, self._reading) if run.id in wanted)

    def files_of(self, run_id: str) -> list[str]:
        """Returns the names of the files that hold a run. It needs `map` to have been called."""
        key = next(one.key for one in self._values if one.run_id == run_id)
        return [source.name for source in self._index.sources_of(self._groups.get(key, (key,)))]

    def _scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="otel-evals-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder))

    def _pool(self, job: Job) -> TaskPool:
        if self._cluster is None:
            return LocalPool(job, self._jobs, self._scratch)
        from otel_evals.replay.dask_pool import ClusterPool  # Dask is slow to import, and optional.

        return ClusterPool(job, self._cluster)

    def _first_pass(self, pool: TaskPool, sources: list[TraceFile]) -> tuple[Assembly, set[str], Notes]:
        self._index, self._groups = LocationIndex(sources, self._sizes.most_held), {}
        assembly, unassembled, notes = Assembly(), set[str](), Notes()
        done, total = 0, sum(source.size for source in sources)

        def reached(in_task: int) -> None:
            if self._progress:
                self._progress(done + in_task, total)

        reached(0)
        (tasks,) = pool.map(_plan, [(sources, pool.workers)])
        # A compressed file is one task however large, so a task that runs here reports on its way.
        on_progress = reached if self._progress and pool.runs_here(len(tasks)) else None
        first_pass = partial(read_task if len(tasks) > 1 else read_whole_input, reached=on_progress)
        for number, seen in enumerate(pool.map(first_pass, tasks)):
            self._index.add(number, seen)
            assembly.extend(seen.assembly)
            self._values.extend(seen.assembly.values)
            unassembled.update(seen.unassembled)
            notes.extend(seen.notes)
            done += sum(part.size for part in tasks[number])
            reached(0)
        unassembled.update(self._index.scattered())
        return assembly, unassembled, notes

    def _join(self, pool: TaskPool, assembly: Assembly) -> None:
        """Reads again each group of linked traces that no task had whole."""
        named = {link for own in assembly.links.values() for link in own} - assembly.links.keys()
        groups, assembled = joined_groups(assembly.links, self._index.look_up(named)), set(assembly.groups)
        self._groups = {group[0]: group for group in groups if len(group) > 1}
        self._read_again(pool, assembly, [group for group in groups if group not in assembled], joined=True)

    def _check_grouping(self, assembly: Assembly) -> None:
        """Refuses a `group_by` that no trace has, since a misspelt one would go unnoticed."""
        attribute = self._reading.group_by
        if attribute in (None, EACH_TRACE) or not (assembly.links or self._values):
            return
        if not any(link.startswith((GROUP, ATTEMPT)) for own in assembly.links.values() for link in own):
            raise TraceError(
                f"cannot group by {attribute}: no span, log record or resource has that attribute. "
                f"Traces that share a conversation id are joined unasked, and `{EACH_TRACE}` keeps them apart"
            )

    def _read_again(
        self, pool: TaskPool, assembly: Assembly, groups: list[TraceGroup], *, joined: bool
    ) -> None:
        keys = {key for group in groups for key in group}
        assembly.discard(keys)
        self._values.discard(keys)
        buckets = list(self._index.buckets(self._index.in_file_order(groups), self._sizes.bucket))
        for bucket in buckets:
            bucket.joined = joined
        shuffle_inputs = self._index.shuffle_inputs(buckets)
        direct, shuffled = (sum(cost_of(one.task) for one in ways) for ways in (buckets, shuffle_inputs))
        if len(buckets) <= 1 or direct <= _SHUFFLE_COST * shuffled:
            assemblies = pool.map(assemble_from_files, buckets)
        else:
            assemblies = pool.shuffle(shuffle_inputs, buckets)
        for more in assemblies:
            assembly.extend(more)
            self._values.extend(more.values)

    def _left_out(self, pool: TaskPool, assembly: Assembly) -> LeftOut:
        left_out = LeftOut(len(assembly.without_agent))
        sample = [] if self._values else heapq.nsmallest(_SAMPLED_TRACES, assembly.without_agent)
        buckets = list(self._index.buckets([(key,) for key in sample], self._sizes.bucket))
        for names, keys in pool.map(_count_names, buckets):
            left_out.span_names += names
            left_out.attribute_keys += keys
        return LeftOut(left_out.traces, _commonest(left_out.span_names), _commonest(left_out.attribute_keys))


def _apply_to_each(function: Callable[[Run], T], runs: Sequence[Run]) -> list[T]:
    return [function(run) for run in runs]


def _plan(job: Job, order: tuple[list[TraceFile], int]) -> list[Task]:
    return plan(*order, job.sizes)


def _describe(_: Job, notes: Notes) -> tuple[list[str], list[Loss]]:
    return notes.describe()


def _valid_unicode(text: str) -> str:
    """Returns the text as valid Unicode, which a file's name need not be."""
    return text.encode(errors="replace").decode()


def _first_few(warnings: list[str], count: int | None = None) -> list[str]:
    more = (count or len(warnings)) - MAX_NOTES
    return (
        [*warnings[:MAX_NOTES], f"and {more:,} more warnings about the trace files"] if more > 0 else warnings
    )


def _count_names(_: Job, bucket: Bucket) -> tuple[Counter[str], Counter[str]]:
    spans = [span for batch in load(bucket).values() for span in batch.spans]
    return Counter(span.name for span in spans), Counter(key for span in spans for key in span.attributes)


def _commonest(counts: Counter[str]) -> Counter[str]:
    return Counter(dict(heapq.nsmallest(_MOST_NAMES, counts.items(), key=lambda item: (-item[1], item[0]))))
