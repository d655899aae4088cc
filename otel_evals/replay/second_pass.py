"""The tasks that read chosen traces again and settle them whole.

A bucket normally reads its own records. When traces are scattered so widely that every bucket would read
everything, each part of the input is read once instead, and its records are sent to their buckets as parcels.
"""

import pickle
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, MutableSequence

from msgspec import Struct

from otel_evals.errors import TraceError
from otel_evals.replay.partition import Task, records_of
from otel_evals.replay.settling import Group, Job, Outcome
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import file_by_trace, read_trace


class Bucket(Struct):
    groups: list[Group]
    task: Task
    joined: bool = False
    """Links were already followed, so each group is complete."""

    def trace_keys(self) -> list[str]:
        return [key for group in self.groups for key in group]


class Pickup(Struct):
    """What to collect from one part of the input: the trace `keys[i]` goes to `buckets[i]`."""

    task: Task
    keys: list[str]
    buckets: MutableSequence[int]


def cost_of(task: Task) -> int:
    """Bytes to get through. A file with offsets past its size is compressed, and read from its start."""
    return sum(
        share.ranges[-1][1] if share.ranges[-1][1] > share.source.size else share.size for share in task
    )


def _wanted(task: Task, keys: Collection[str]) -> Iterator[tuple[int, dict[str, Batch]]]:
    """Each record's size, and what it holds of these traces."""
    missing = set(keys)
    for _, record in records_of(task, Notes()):
        traces: dict[str, Batch] = {}
        file_by_trace(record.batch, traces)
        missing.difference_update(traces)
        yield record.size, {key: batch for key, batch in traces.items() if key in keys}
    if missing:
        names = ", ".join(share.source.name for share in task[:3])
        raise TraceError(f"{names}: changed while it was being read. Check a copy that nothing rewrites")


def _merge(traces: dict[str, Batch], more: dict[str, Batch]) -> None:
    for key, batch in more.items():
        if key in traces:
            traces[key].extend(batch)
        else:
            traces[key] = batch


def load(bucket: Bucket) -> dict[str, Batch]:
    traces: dict[str, Batch] = {}
    for _, more in _wanted(bucket.task, set(bucket.trace_keys())):
        _merge(traces, more)
    return traces


def settle_from_files(job: Job, bucket: Bucket) -> Outcome:
    return _settle(job, bucket, load(bucket))


def pack_parcels(job: Job, pickup: Pickup) -> Iterator[tuple[int, bytes]]:
    destinations = dict(zip(pickup.keys, pickup.buckets, strict=True))
    parcels: defaultdict[int, dict[str, Batch]] = defaultdict(dict)
    held = 0
    for size, traces in _wanted(pickup.task, destinations):
        for key, batch in traces.items():
            parcel = parcels[destinations[key]]
            if parcel.setdefault(key, batch) is not batch:
                parcel[key].extend(batch)
        held += size
        if held > job.sizes.bucket:
            yield from _sealed(parcels)
            held = 0
    yield from _sealed(parcels)


def _sealed(parcels: dict[int, dict[str, Batch]]) -> Iterator[tuple[int, bytes]]:
    while parcels:
        bucket, traces = parcels.popitem()
        yield bucket, pickle.dumps(traces, pickle.HIGHEST_PROTOCOL)


def settle_from_parcels(job: Job, bucket: Bucket, parcels: Iterable[bytes]) -> Outcome:
    traces: dict[str, Batch] = {}
    for parcel in parcels:
        _merge(traces, pickle.loads(parcel))
    return _settle(job, bucket, traces)


def _settle(job: Job, bucket: Bucket, traces: dict[str, Batch]) -> Outcome:
    outcome = Outcome()
    for group in bucket.groups:
        batches = [traces.pop(key) for key in group]
        if bucket.joined:
            members = [read_trace(key, batch, job.reading) for key, batch in zip(group, batches, strict=True)]
            outcome.settle_group(job, members, batches)
        else:
            outcome.settle_alone(job, group[0], batches[0])
    return outcome
