"""Defines the tasks that read chosen traces again and assemble them whole.

A bucket normally reads its own records. When traces are scattered so widely that every bucket would read
everything, they are shuffled instead: each part of the input is read once, and its records are sent to
their buckets in pickled blocks.
"""

import pickle
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, MutableSequence

from msgspec import Struct

from otel_evals.errors import TraceError
from otel_evals.replay.assembly import Assembly, Job, TraceGroup, read_group
from otel_evals.replay.partition import Task, records_of
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import file_by_trace


class Bucket(Struct):
    """Traces that are read again together, and the parts of the input that hold them."""

    groups: list[TraceGroup]
    task: Task
    joined: bool = False
    """Links were already followed, so each group is complete."""

    def trace_keys(self) -> list[str]:
        return [key for group in self.groups for key in group]


class ShuffleInput(Struct):
    """What to collect from one part of the input: the trace `keys[i]` goes to `buckets[i]`."""

    task: Task
    keys: list[str]
    buckets: MutableSequence[int]


def cost_of(task: Task) -> int:
    """Returns the bytes to read. A file with offsets past its size is compressed, and read from its start."""
    return sum(part.ranges[-1][1] if part.ranges[-1][1] > part.source.size else part.size for part in task)


def _records_with(task: Task, keys: Collection[str]) -> Iterator[tuple[int, dict[str, Batch]]]:
    """Yields each record's size, and what it holds of these traces."""
    missing = set(keys)
    for _, record in records_of(task, Notes()):
        traces: dict[str, Batch] = {}
        file_by_trace(record.batch, traces)
        missing.difference_update(traces)
        yield record.size, {key: batch for key, batch in traces.items() if key in keys}
    if missing:
        names = ", ".join(part.source.name for part in task[:3])
        raise TraceError(f"{names}: changed while it was being read. Check a copy that nothing rewrites")


def _merge(traces: dict[str, Batch], more: dict[str, Batch]) -> None:
    for key, batch in more.items():
        if key in traces:
            traces[key].extend(batch)
        else:
            traces[key] = batch


def load(bucket: Bucket) -> dict[str, Batch]:
    """Returns the records of a bucket's traces, by key."""
    traces: dict[str, Batch] = {}
    for _, more in _records_with(bucket.task, set(bucket.trace_keys())):
        _merge(traces, more)
    return traces


def assemble_from_files(job: Job, bucket: Bucket) -> Assembly:
    return _assemble(job, bucket, load(bucket))


def pack_blocks(job: Job, shuffle_input: ShuffleInput) -> Iterator[tuple[int, bytes]]:
    """Reads one part of the input, and yields its records in blocks, each with its bucket's number."""
    destinations = dict(zip(shuffle_input.keys, shuffle_input.buckets, strict=True))
    blocks: defaultdict[int, dict[str, Batch]] = defaultdict(dict)
    held = 0
    for size, traces in _records_with(shuffle_input.task, destinations):
        for key, batch in traces.items():
            block = blocks[destinations[key]]
            if block.setdefault(key, batch) is not batch:
                block[key].extend(batch)
        held += size
        if held > job.sizes.bucket:
            yield from _pickled(blocks)
            held = 0
    yield from _pickled(blocks)


def _pickled(blocks: dict[int, dict[str, Batch]]) -> Iterator[tuple[int, bytes]]:
    while blocks:
        bucket, traces = blocks.popitem()
        yield bucket, pickle.dumps(traces, pickle.HIGHEST_PROTOCOL)


def assemble_from_blocks(job: Job, bucket: Bucket, blocks: Iterable[bytes]) -> Assembly:
    traces: dict[str, Batch] = {}
    for block in blocks:
        _merge(traces, pickle.loads(block))
    return _assemble(job, bucket, traces)


def _assemble(job: Job, bucket: Bucket, traces: dict[str, Batch]) -> Assembly:
    assembly = Assembly()
    for group in bucket.groups:
        batches = [traces.pop(key) for key in group]
        if bucket.joined:
            assembly.add_groups(job, [read_group(group, batches, job.reading)])
        else:
            assembly.add_trace(job, group[0], batches[0])
    return assembly
