"""Runs the tasks on a Dask cluster. Its scheduler repeats those of a worker that is lost."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from otel_evals.errors import MissingExtraError, OtelEvalsError
from otel_evals.replay.assembly import Assembly, Job
from otel_evals.replay.pool import T, collector_paused
from otel_evals.replay.second_pass import Bucket, ShuffleInput, assemble_from_blocks, pack_blocks

try:
    import cloudpickle  # type: ignore[import-untyped]
    import distributed
except ImportError:
    raise MissingExtraError.of("--cluster", "cluster") from None

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60


class ClusterPool:
    """A `TaskPool` on the cluster whose scheduler is at `address`."""

    def __init__(self, job: Job, address: str) -> None:
        self.warnings: list[str] = []
        self._address = address
        self._client: Any
        self._job = cloudpickle.dumps(job)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise OtelEvalsError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self.workers = max(1, sum(self._client.nthreads().values()))

    def runs_here(self, count: int) -> bool:
        return False

    def map(self, function: Callable[[Job, Any], T], items: Sequence[Any]) -> Iterator[T]:
        return self._results([self._submit(function, item) for item in items])

    def shuffle(
        self, shuffle_inputs: Sequence[ShuffleInput], buckets: Sequence[Bucket]
    ) -> Iterator[Assembly]:
        blocks: list[list[Any]] = [[] for _ in buckets]
        for shuffle_input in shuffle_inputs:
            packed = self._submit(_pack, shuffle_input)
            # A future for each bucket's part, so that only that part travels to the bucket's worker.
            for number in set(shuffle_input.buckets):
                blocks[number].append(self._client.submit(_part, packed, number))
        futures = [
            self._submit(_unpack, bucket, *parts) for bucket, parts in zip(buckets, blocks, strict=True)
        ]
        return self._results(futures)

    def close(self) -> None:
        self._client.close()

    def _submit(self, function: Callable[..., Any], item: Any, *futures: Any) -> Any:
        # As bytes, because Dask would search every list and tuple in the item for tasks.
        call = cloudpickle.dumps((function, item))
        return self._client.submit(_run, self._job, call, *futures, pure=False)

    def _results(self, futures: list[Any]) -> Iterator[Any]:
        futures.reverse()
        while futures:
            try:
                yield self._result(futures.pop())
            except distributed.KilledWorker:
                raise self._failure("one part of the input killed every worker that read it") from None
            except (distributed.CancelledError, OSError) as error:
                raise self._failure(f"the connection was lost ({error})") from None
            except ImportError as error:
                raise self._failure(f"its workers lack a module that this machine has ({error})") from None

    def _result(self, future: Any) -> Any:
        staffed = time.monotonic()
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                if future.status == "error":
                    raise
            if self._client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > WORKERLESS_SECONDS:
                raise self._failure(f"it has had no worker for {WORKERLESS_SECONDS} seconds")

    def _failure(self, reason: str) -> OtelEvalsError:
        return OtelEvalsError(f"the cluster at {self._address} decided nothing: {reason}")


def _run(job: bytes, call: bytes, *parts: Any) -> Any:
    function, item = cloudpickle.loads(call)
    with collector_paused():
        return function(cloudpickle.loads(job), item, *parts)


def _pack(job: Job, shuffle_input: ShuffleInput) -> dict[int, list[bytes]]:
    packed = defaultdict(list)
    for bucket, block in pack_blocks(job, shuffle_input):
        packed[bucket].append(block)
    return dict(packed)


def _part(packed: dict[int, list[bytes]], bucket: int) -> list[bytes]:
    return packed[bucket]


def _unpack(job: Job, bucket: Bucket, *parts: list[bytes]) -> Assembly:
    return assemble_from_blocks(job, bucket, chain.from_iterable(parts))
