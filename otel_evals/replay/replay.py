"""Applies a function to every run in some files, in bounded memory.

1. Tasks survey the input, settling each trace that looks whole to them.
2. Traces that no task saw whole are read again.
3. Traces that link to others are read again in their groups.
"""

import heapq
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from otel_evals.model.run import Run
from otel_evals.model.text import printable
from otel_evals.replay.first_pass import survey, survey_everything
from otel_evals.replay.index import Index
from otel_evals.replay.partition import Sizes, Task, plan
from otel_evals.replay.pool import LocalPool, Pool, default_workers, tuned_for_churn
from otel_evals.replay.second_pass import Bucket, cost_of, load, settle_from_files
from otel_evals.replay.settling import Group, Job, Outcome, joined_groups
from otel_evals.telemetry.files.notes import MAX_NOTES, Notes
from otel_evals.telemetry.files.sources import Found, Source, find_sources
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory import Reading, assemble, read_trace

T = TypeVar("T")

_SAMPLED_TRACES = 100
_MOST_NAMES = 200
# Pickling, writing and unpickling a span cost about as much as parsing it twice more.
_EXCHANGE_COST = 3


class LeftOut(Struct):
    """Traces with no agent, model or tool span."""

    traces: int = 0
    span_names: Counter[str] = field(default_factory=Counter)
    attribute_keys: Counter[str] = field(default_factory=Counter)
    """The two counters describe a sample of them, and are filled only when there is no run at all."""


class Replay:
    """Results never depend on `jobs`, `cluster`, `sizes` or the order of the records."""

    def __init__(
        self,
        traces: Sequence[str],
        reading: Reading,
        jobs: int | None = None,
        cluster: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        sizes: Sizes | None = None,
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
        self._cleanup = ExitStack()
        self._found: Found | None = None
        self._index = Index([])
        self._groups: dict[str, Group] = {}
        self._run_ids: list[str] = []
        self._run_keys: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def remarks(self) -> list[str]:
        """The losses and then the warnings, as text, for a caller that makes no report."""
        return [*_first_few([f"lost: {loss}" for loss in self.losses]), *self.warnings]

    def map(self, function: Callable[[Run], T]) -> list[T]:
        """One value a run, by start and id. The function may also be tried on parts of a run, in vain."""
        self._found = self._found or find_sources(self._traces, None if self._cluster else self._scratch)
        with closing(self._pool(Job(function, self._reading, self._sizes))) as pool, tuned_for_churn():
            outcome, unsettled, notes = self._survey(pool, self._found.sources)
            self._settle_again(pool, outcome, [(key,) for key in unsettled], joined=False)
            groups = joined_groups(outcome.links, self._index)
            self._groups |= {group[0]: group for group in groups}
            self._settle_again(pool, outcome, groups, joined=True)
            self.left_out = self._left_out(pool, outcome)
            noted, lost = next(pool.map(_describe, [notes])) if notes.count or notes.lost else ([], [])
            warnings = [*pool.warnings, *_first_few(noted, notes.count), *_first_few(self._found.warnings)]
        self.warnings = list(map(_valid_unicode, warnings))
        losses = [*self._found.losses, *lost, *map(_unread_trace, sorted(outcome.unread))]
        self.losses = [replace(loss, where=_valid_unicode(loss.where)) for loss in losses]
        findings = outcome.findings
        for name in ("key", "run_id", "start"):  # One sort by all three would hold a tuple for each run.
            findings.sort(key=attrgetter(name))
        self._run_ids = [finding.run_id for finding in findings]
        self._run_keys = [finding.key for finding in findings]
        return [finding.value for finding in findings]

    def runs(self, ids: Iterable[str]) -> Iterator[Run]:
        """After `map`: these runs, read again, a few at a time."""
        wanted = set(ids)
        keys = [key for run_id, key in zip(self._run_ids, self._run_keys, strict=True) if run_id in wanted]
        groups = (self._groups.get(key, (key,)) for key in dict.fromkeys(keys))
        for bucket in self._index.buckets(groups, self._sizes.bucket):
            batches = load(bucket)
            for group in bucket.groups:
                traces = [read_trace(key, batches.pop(key), self._reading) for key in group]
                yield from (run for run in assemble(traces, self._reading) if run.id in wanted)

    def _scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="otel-evals-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder))

    def _pool(self, job: Job) -> Pool:
        if self._cluster is None:
            return LocalPool(job, self._jobs, self._scratch)
        from otel_evals.replay.dask_pool import ClusterPool

        return ClusterPool(job, self._cluster)

    def _survey(self, pool: Pool, sources: list[Source]) -> tuple[Outcome, set[str], Notes]:
        self._index, self._groups = Index(sources), {}
        outcome, unsettled, notes = Outcome(), set[str](), Notes()
        done, total = 0, sum(source.size for source in sources)

        def reached(in_task: int) -> None:
            if self._progress:
                self._progress(done + in_task, total)

        reached(0)
        (tasks,) = pool.map(_plan, [(sources, pool.workers)])
        # A compressed file is one task however large, so a task that runs here reports on its way.
        heard = reached if self._progress and pool.runs_here(len(tasks)) else None
        first_pass = partial(survey if len(tasks) > 1 else survey_everything, reached=heard)
        for number, seen in enumerate(pool.map(first_pass, tasks)):
            self._index.add(number, seen)
            self._groups |= {group[0]: group for group in seen.groups}
            outcome.extend(seen.outcome)
            unsettled.update(seen.unsettled)
            notes.extend(seen.notes)
            done += sum(share.size for share in tasks[number])
            reached(0)
        unsettled.update(self._index.scattered())
        return outcome, unsettled, notes

    def _settle_again(self, pool: Pool, outcome: Outcome, groups: list[Group], *, joined: bool) -> None:
        outcome.discard({key for group in groups for key in group})
        buckets = list(self._index.buckets(self._index.in_file_order(groups), self._sizes.bucket))
        for bucket in buckets:
            bucket.joined = joined
        pickups = self._index.pickups(buckets)
        direct, exchanged = (sum(cost_of(one.task) for one in ways) for ways in (buckets, pickups))
        if len(buckets) <= 1 or direct <= _EXCHANGE_COST * exchanged:
            outcomes = pool.map(settle_from_files, buckets)
        else:
            outcomes = pool.exchange(pickups, buckets)
        for more in outcomes:
            outcome.extend(more)

    def _left_out(self, pool: Pool, outcome: Outcome) -> LeftOut:
        left_out = LeftOut(len(outcome.without_agent))
        sample = [] if outcome.findings else heapq.nsmallest(_SAMPLED_TRACES, outcome.without_agent)
        buckets = list(self._index.buckets(((key,) for key in sample), self._sizes.bucket))
        for names, keys in pool.map(_count_names, buckets):
            left_out.span_names += names
            left_out.attribute_keys += keys
        return LeftOut(left_out.traces, _commonest(left_out.span_names), _commonest(left_out.attribute_keys))


def _plan(job: Job, order: tuple[list[Source], int]) -> list[Task]:
    return plan(*order, job.sizes)


def _describe(_: Job, notes: Notes) -> tuple[list[str], list[Loss]]:
    return notes.describe()


def _valid_unicode(text: str) -> str:
    """A file's name need not be valid Unicode, but reports must be."""
    return text.encode(errors="replace").decode()


def _unread_trace(key: str) -> Loss:
    message = "it shows no agent, but part of it could not be read"
    return Loss("unreadable_span", f"trace {printable(key, 64)}", message)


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
