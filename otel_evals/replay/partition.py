"""Dividing the input into tasks of about equal size."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from msgspec import Struct

from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import END, Range, Reached, Record, read_records
from otel_evals.telemetry.files.sources import Source
from otel_evals.telemetry.files.splitting import cut_points
from otel_evals.telemetry.limits import MIB

_TASKS_A_WORKER = 4
_USUAL_COMPRESSION = 10


class Sizes(Struct, frozen=True, kw_only=True):
    """Bytes of input. They trade memory against reading twice, and never change a result."""

    small_input: int = 16 * MIB
    """Read by this process in one go."""
    smallest_task: int = 8 * MIB
    largest_task: int = 64 * MIB
    sweep: int = MIB // 4
    """Read between two looks for traces that have ended."""
    quiet: int = MIB // 4
    """Read since a trace's last record before it counts as ended. Little, so it is still in the cache."""
    window: int = 24 * MIB
    """Held for traces that have not ended."""
    bucket: int = 16 * MIB
    """Of traces that are read again together."""


class Share(Struct, frozen=True):
    """Parts of one file."""

    number: int
    """The file's place in the input."""
    source: Source
    ranges: Sequence[Range]

    @property
    def size(self) -> int:
        return sum(max(0, min(stop, self.source.size) - start) for start, stop in self.ranges)

    @property
    def effort(self) -> int:
        compressed = self.source.name.endswith((".gz", ".zst", ".zstd"))
        return self.size * (_USUAL_COMPRESSION if compressed else 1)


Task = list[Share]


def records_of(task: Task, notes: Notes, reached: Reached | None = None) -> Iterator[tuple[int, Record]]:
    done = 0
    for share in task:
        in_file = reached and partial(_reach, reached, done, share)
        for record in read_records(share.source, notes, share.ranges, in_file):
            yield share.number, record
        done += share.size


def _reach(in_task: Reached, done: int, share: Share, position: int) -> None:
    in_task(done + min(position - share.ranges[0][0], share.size))


def plan(sources: Sequence[Source], workers: int, sizes: Sizes) -> list[Task]:
    wholes = [Share(number, source, [(0, END)]) for number, source in enumerate(sources)]
    total = sum(share.effort for share in wholes)
    if total <= sizes.small_input:
        return [wholes]
    even = total // (workers * _TASKS_A_WORKER) if workers > 1 else total
    step = max(sizes.smallest_task, min(even, sizes.largest_task))
    tasks: list[Task] = []
    room = 0
    for share in (part for whole in wholes for part in _split(whole, step)):
        if not tasks or share.effort > room:
            tasks.append([])
            room = step
        tasks[-1].append(share)
        room -= share.effort
    return tasks


def _split(whole: Share, step: int) -> list[Share]:
    cuts = cut_points(whole.source, step) if whole.size > step else []
    return [Share(whole.number, whole.source, [bounds]) for bounds in pairwise([0, *cuts, END])]
