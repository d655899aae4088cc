"""Assembles the records of whole traces into runs, and applies the replay's function to each."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from msgspec import Struct, field

from otel_evals.model.run import Run
from otel_evals.replay.partition import Sizes
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import Reading, Trace, assemble_all, group_traces, read_trace
from otel_evals.trajectory.losses import kind_of_loss

_GROUPS_AT_ONCE = 32
"""Enough to keep each stage's code in the processor's cache, and few enough to keep their data there too."""

TraceGroup = tuple[str, ...]
"""The keys of traces that are assembled together."""


class Job(Struct, frozen=True):
    """What every task of a replay has in common."""

    function: Callable[[Sequence[Run]], Iterable[Any]]
    """Gives a value for each of a few runs."""
    reading: Reading
    sizes: Sizes


class RunValue(Struct, gc=False):
    """What the function returned for one run."""

    key: str
    """The first key of the run's group."""
    start: int
    run_id: str
    value: Any


class Assembly(Struct):
    """What became of some traces."""

    values: list[RunValue] = field(default_factory=list)
    without_agent: list[str] = field(default_factory=list)
    lost: dict[str, str] = field(default_factory=dict)
    """The kind of loss of each trace that gave no run, though it may be an agent's."""
    links: dict[str, Sequence[str]] = field(default_factory=dict)
    """Traces that may have to be joined with others."""
    groups: list[TraceGroup] = field(default_factory=list)
    """The groups of such traces that were assembled in the hope that they are whole."""

    def add_trace(self, job: Job, key: str, batch: Batch) -> None:
        """Assembles a trace on its own or, if it links to others, leaves it for when they are known."""
        trace = read_trace(key, batch, job.reading)
        if trace.links:
            self.links[key] = trace.links
        else:
            self.add_groups(job, [[trace]])

    def add_groups(self, job: Job, groups: Sequence[Sequence[Trace]]) -> None:
        """Assembles each group of traces that belong together."""
        for start in range(0, len(groups), _GROUPS_AT_ONCE):
            self._add_some(job, groups[start : start + _GROUPS_AT_ONCE])

    def _add_some(self, job: Job, groups: Sequence[Sequence[Trace]]) -> None:
        assembled = assemble_all(groups, job.reading)
        values = iter(job.function([run for runs in assembled for run in runs]))
        for traces, runs in zip(groups, assembled, strict=True):
            for run in runs:
                self.values.append(RunValue(traces[0].key, run.start or 0, run.id, next(values)))
            if not runs:
                self.without_agent += [t.key for t in traces if not all(node.is_log for node in t.nodes)]
                self.lost |= {trace.key: kind for trace in traces if (kind := kind_of_loss(trace))}

    def extend(self, other: "Assembly") -> None:
        """Adds all but the other's values, which a replay keeps apart."""
        self.without_agent += other.without_agent
        self.lost |= other.lost
        self.links |= other.links
        self.groups += other.groups

    def discard(self, keys: set[str]) -> None:
        """Forgets what came of these traces, which are to be read again."""
        if keys:
            self.without_agent = [key for key in self.without_agent if key not in keys]
            self.lost = {key: kind for key, kind in self.lost.items() if key not in keys}
            self.links = {key: links for key, links in self.links.items() if key not in keys}
            self.groups = [group for group in self.groups if keys.isdisjoint(group)]


def read_group(group: TraceGroup, batches: Sequence[Batch], reading: Reading) -> list[Trace]:
    """Returns the traces of a group, given the records of each."""
    return [read_trace(key, batch, reading) for key, batch in zip(group, batches, strict=True)]


def joined_groups(links: dict[str, Sequence[str]], others: Container[str] = ()) -> list[TraceGroup]:
    """Returns the groups that the links form, sorted so that the division of the input does not show.

    `others` are the traces that were seen and have no links of their own.
    """
    if not links:
        return []
    return sorted(
        tuple([key for key in group if key in links or key in others]) for group in group_traces(links)
    )
