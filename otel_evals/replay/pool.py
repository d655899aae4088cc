"""Where tasks run: the interface, and the pool for one machine."""

import gc
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from otel_evals.errors import OtelEvalsError
from otel_evals.replay.second_pass import Bucket, Pickup, pack_parcels, settle_from_parcels
from otel_evals.replay.settling import Job, Outcome

Result = TypeVar("Result")

_MOST_DEFAULT_WORKERS = 16
_LARGE_BLOCK = 8 << 20

_Spilled = tuple[str, int, int]
"""A parcel's file, offset and length."""


class Pool(Protocol):
    workers: int
    warnings: list[str]

    def runs_here(self, count: int) -> bool:
        """Whether so many items would be mapped in this process, with nothing pickled."""

    def map(self, function: Callable[[Job, Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        """Results, and so the first error too, come in the order of the items."""

    def exchange(self, pickups: Sequence[Pickup], buckets: Sequence[Bucket]) -> Iterator[Outcome]:
        """Settle each bucket from the parcels that the pickups make for it."""

    def close(self) -> None: ...


@contextmanager
def tuned_for_churn() -> Iterator[None]:
    """Spans form no cycles, but millions of them would set the collector off again and again."""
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
    """A container sees all of its host's cores, but has the memory for few workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_WORKERS)


class LocalPool:
    """Starts processes only when there are several tasks to give them."""

    def __init__(self, job: Job, workers: int, scratch: Callable[[], Path]) -> None:
        self.workers = workers
        self.warnings: list[str] = []
        self._job = job
        self._scratch = scratch
        self._crew: Any = None

    def runs_here(self, count: int) -> bool:
        return self.workers == 1 or count < 2

    def map(self, function: Callable[[Job, Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        if self.runs_here(len(items)):
            return map(partial(function, self._job), items)
        if self._crew is None:
            from otel_evals.replay.processes import Crew

            self._crew = Crew(self._job, self.workers, self.warnings)
        return self._crew.map(function, items)  # type: ignore[no-any-return]

    def exchange(self, pickups: Sequence[Pickup], buckets: Sequence[Bucket]) -> Iterator[Outcome]:
        spilled: list[list[_Spilled]] = [[] for _ in buckets]
        with tempfile.TemporaryDirectory(dir=self._scratch(), ignore_cleanup_errors=True) as folder:
            for parcels in self.map(partial(_spill, folder=folder), pickups):
                for bucket, parcel in parcels:
                    spilled[bucket].append(parcel)
            yield from self.map(_settle_spilled, list(zip(buckets, spilled, strict=True)))

    def close(self) -> None:
        if self._crew is not None:
            self._crew.close()


def _spill(job: Job, pickup: Pickup, folder: str) -> list[tuple[int, _Spilled]]:
    parcels = []
    try:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            for bucket, parcel in pack_parcels(job, pickup):
                parcels.append((bucket, (file.name, file.tell(), len(parcel))))
                file.write(parcel)
    except OSError as error:
        raise OtelEvalsError(
            f"cannot sort scattered spans in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with as much room as the traces take uncompressed"
        ) from None
    return parcels


def _settle_spilled(job: Job, order: tuple[Bucket, list[_Spilled]]) -> Outcome:
    bucket, parcels = order
    return settle_from_parcels(job, bucket, map(_unspill, parcels))


def _unspill(parcel: _Spilled) -> bytes:
    path, offset, length = parcel
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(length)
