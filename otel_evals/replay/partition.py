"""Divides the input into tasks of about equal size."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, pairwise

from msgspec import Struct

from otel_evals.model.spool import MOST_HELD
from otel_evals.telemetry.files.notes import Note, Notes
from otel_evals.telemetry.files.reader import END, ByteRange, FileRecord, OnProgress, read_records
from otel_evals.telemetry.files.sources import TraceFile
from otel_evals.telemetry.files.splitting import cut_points
from otel_evals.telemetry.limits import MIB
from otel_evals.trajectory.grouping import count_calls_without_trace

_TASKS_A_WORKER = 4
_USUAL_COMPRESSION = 10
_UNTRACED = "a log record shows a tool call, but has no trace id. Give the agent a tracer provider too"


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
    linked: int = 4 * MIB
    """Held for traces that have ended but may have others to join, such as a conversation's next turn."""
    bucket: int = 16 * MIB
    """Of traces that are read again together."""
    most_held: int = MOST_HELD
    """Not bytes, but the results and the locations that stay in memory."""


class FilePart(Struct, frozen=True):
    """Some ranges of one file."""

    number: int
    """The file's place in the input."""
    source: TraceFile
    ranges: Sequence[ByteRange]

    @property
    def size(self) -> int:
        return sum(max(0, min(stop, self.source.size) - start) for start, stop in self.ranges)

    @property
    def effort(self) -> int:
        compressed = self.source.name.endswith((".gz", ".zst", ".zstd"))
        return self.size * (_USUAL_COMPRESSION if compressed else 1)


Task = list[FilePart]


def records_of(
    task: Task, notes: Notes, reached: OnProgress | None = None
) -> Iterator[tuple[int, FileRecord]]:
    """Yields each record of a task with the number of its file."""
    done = 0
    for part in task:
        in_file = reached and partial(_reach, reached, done, part)
        for record in read_records(part.source, notes, part.ranges, in_file):
            if record.batch.logs and (times := count_calls_without_trace(record.batch)):
                notes.add_loss("untraced_log", Note(part.source, record.start, _UNTRACED), times)
            yield part.number, record
        done += part.size


def _reach(in_task: OnProgress, done: int, part: FilePart, position: int) -> None:
    in_task(done + min(position - part.ranges[0][0], part.size))


def plan(sources: Sequence[TraceFile], workers: int, sizes: Sizes) -> list[Task]:
    """Returns tasks that together read every source once."""
    wholes = [FilePart(number, source, [(0, END)]) for number, source in enumerate(sources)]
    total = sum(part.effort for part in wholes)
    if total <= sizes.small_input:
        return [wholes]
    even = total // (workers * _TASKS_A_WORKER) if workers > 1 else total
    step = max(sizes.smallest_task, min(even, sizes.largest_task))
    tasks: list[Task] = []
    room = 0
    for part in chain.from_iterable(_split(whole, step) for whole in wholes):
        if not tasks or part.effort > room:
            tasks.append([])
            room = step
        tasks[-1].append(part)
        room -= part.effort
    return tasks


def _split(whole: FilePart, step: int) -> list[FilePart]:
    cuts = cut_points(whole.source, step) if whole.size > step else []
    return [FilePart(whole.number, whole.source, [bounds]) for bounds in pairwise([0, *cuts, END])]
