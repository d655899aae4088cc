"""Defines where tasks run: the interface of a pool, and the pool for one machine."""

import gc
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from otel_evals.errors import OtelEvalsError
from otel_evals.replay.assembly import Assembly, Job
from otel_evals.replay.second_pass import Bucket, ShuffleInput, assemble_from_blocks, pack_blocks

if TYPE_CHECKING:
    from otel_evals.replay.processes import WorkerProcesses

T = TypeVar("T")

_MOST_DEFAULT_WORKERS = 16
_LARGE_BLOCK = 8 << 20

_Spilled = tuple[str, int, int]
"""A block's file, offset and length."""


class TaskPool(Protocol):
    """Runs the tasks of one replay."""

    workers: int
    warnings: list[str]

    def runs_here(self, count: int) -> bool:
        """Returns whether so many items would be mapped in this process, with nothing pickled."""

    def map(self, function: Callable[[Job, Any], T], items: Sequence[Any]) -> Iterator[T]:
        """Yields the results, and so the first error too, in the order of the items."""

    def shuffle(
        self, shuffle_inputs: Sequence[ShuffleInput], buckets: Sequence[Bucket]
    ) -> Iterator[Assembly]:
        """Reads each input once, sends its records to their buckets, and assembles each bucket."""

    def close(self) -> None: ...


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses garbage collection. Spans form no cycles, but millions would set it off again and again."""
    # Once glibc has freed one large block, it stops returning each record's memory to the kernel.
    bytes(_LARGE_BLOCK)
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def default_workers() -> int:
    """Returns the number of cores, capped because a container sees its host's but has less memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_WORKERS)


class LocalPool:
    """Starts processes only when there are several tasks to give them."""

    def __init__(self, job: Job, workers: int, scratch: Callable[[], Path]) -> None:
        self.workers = workers
        self.warnings: list[str] = []
        self._job = job
        self._scratch = scratch
        self._processes: WorkerProcesses | None = None

    def runs_here(self, count: int) -> bool:
        return self.workers == 1 or count < 2

    def map(self, function: Callable[[Job, Any], T], items: Sequence[Any]) -> Iterator[T]:
        if self.runs_here(len(items)):
            return map(partial(function, self._job), items)
        if self._processes is None:
            from otel_evals.replay.processes import WorkerProcesses  # multiprocessing is slow to import.

            self._processes = WorkerProcesses(self._job, self.workers, self.warnings)
        return self._processes.map(function, items)

    def shuffle(
        self, shuffle_inputs: Sequence[ShuffleInput], buckets: Sequence[Bucket]
    ) -> Iterator[Assembly]:
        spilled: list[list[_Spilled]] = [[] for _ in buckets]
        with tempfile.TemporaryDirectory(dir=self._scratch(), ignore_cleanup_errors=True) as folder:
            for blocks in self.map(partial(_spill, folder=folder), shuffle_inputs):
                for bucket, block in blocks:
                    spilled[bucket].append(block)
            yield from self.map(_assemble_spilled, list(zip(buckets, spilled, strict=True)))

    def close(self) -> None:
        if self._processes is not None:
            self._processes.close()


def _spill(job: Job, shuffle_input: ShuffleInput, folder: str) -> list[tuple[int, _Spilled]]:
    blocks = []
    try:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            for bucket, block in pack_blocks(job, shuffle_input):
                blocks.append((bucket, (file.name, file.tell(), len(block))))
                file.write(block)
    except OSError as error:
        raise OtelEvalsError(
            f"cannot sort scattered spans in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with as much room as the traces take uncompressed"
        ) from None
    return blocks


def _assemble_spilled(job: Job, order: tuple[Bucket, list[_Spilled]]) -> Assembly:
    bucket, blocks = order
    return assemble_from_blocks(job, bucket, map(_unspill, blocks))


def _unspill(block: _Spilled) -> bytes:
    path, offset, length = block
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(length)
