"""Remembers where every trace's records lie, and plans how to read chosen traces again at the least cost."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from otel_evals.replay.assembly import TraceGroup
from otel_evals.replay.first_pass import FirstPass, Location
from otel_evals.replay.partition import FilePart, Task
from otel_evals.replay.second_pass import Bucket, ShuffleInput
from otel_evals.telemetry.files.reader import ByteRange
from otel_evals.telemetry.files.sources import TraceFile


class LocationIndex:
    """Maps each trace's key to the locations of its records."""

    def __init__(self, sources: Sequence[TraceFile]) -> None:
        self._sources = sources
        self._first: dict[str, Location] = {}
        self._further: defaultdict[str, list[Location]] = defaultdict(list)

    def __contains__(self, key: object) -> bool:
        return key in self._first

    def add(self, task: int, result: FirstPass) -> None:
        for location, keys in result.locations:
            location.task = task
            for key in keys:
                if key in self._first:
                    self._further[key].append(location)
                else:
                    self._first[key] = location

    def scattered(self) -> Iterable[str]:
        """Returns the traces of which no window saw everything."""
        return self._further.keys()

    def _locations(self, key: str) -> list[Location]:
        return [self._first[key], *self._further.get(key, ())]

    def sources_of(self, group: TraceGroup) -> list[TraceFile]:
        """Returns the files that hold records of these traces."""
        extents = (
            extent for key in group for location in self._locations(key) for extent in location.extents
        )
        return [self._sources[number] for number in sorted({number for number, _, _ in extents})]

    def in_file_order(self, groups: Iterable[TraceGroup]) -> list[TraceGroup]:
        return sorted(groups, key=lambda group: (self._first[group[0]].extents, group[0]))

    def buckets(self, groups: Iterable[TraceGroup], size: int) -> Iterator[Bucket]:
        """Yields the groups in order, so many at a time as fit in `size` bytes, or one that does not."""
        members: list[TraceGroup] = []
        locations: set[Location] = set()
        weight = 0
        for group in groups:
            own = [location for key in group for location in self._locations(key)]
            members.append(group)
            locations.update(own)
            weight += sum(location.weight for location in own)
            if weight >= size:
                yield Bucket(members, self._task(locations))
                members, locations, weight = [], set(), 0
        if members:
            yield Bucket(members, self._task(locations))

    def shuffle_inputs(self, buckets: Sequence[Bucket]) -> list[ShuffleInput]:
        """Returns, for each task of the first pass, what it holds of these buckets' traces."""
        shuffle_inputs: defaultdict[int, ShuffleInput] = defaultdict(lambda: ShuffleInput([], [], array("L")))
        locations: defaultdict[int, set[Location]] = defaultdict(set)
        for number, bucket in enumerate(buckets):
            for key in bucket.trace_keys():
                for location in self._locations(key):
                    locations[location.task].add(location)
                    shuffle_inputs[location.task].keys.append(key)
                    shuffle_inputs[location.task].buckets.append(number)
        for task, shuffle_input in shuffle_inputs.items():
            shuffle_input.task = self._task(locations[task])
        return [shuffle_inputs[task] for task in sorted(shuffle_inputs)]

    def _task(self, locations: Iterable[Location]) -> Task:
        ranges: defaultdict[int, list[ByteRange]] = defaultdict(list)
        for number, start, stop in sorted({extent for location in locations for extent in location.extents}):
            merged = ranges[number]
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
            else:
                merged.append((start, stop))
        return [FilePart(number, self._sources[number], merged) for number, merged in ranges.items()]
