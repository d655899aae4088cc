"""Remembers where every trace's records lie, and plans how to read chosen traces again at the least cost."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from otel_evals.model.spool import Spool
from otel_evals.replay.assembly import TraceGroup
from otel_evals.replay.first_pass import FirstPass, Location
from otel_evals.replay.partition import FilePart, Task
from otel_evals.replay.second_pass import Bucket, ShuffleInput
from otel_evals.telemetry.files.reader import ByteRange
from otel_evals.telemetry.files.sources import TraceFile

_PILES = 64  # Counting a pile at a time takes little memory.


class LocationIndex:
    """Maps each trace's key to the locations of its records.

    Few traces are ever looked up, so the index is a list on disk, and is searched for many keys at once.
    """

    def __init__(self, sources: Sequence[TraceFile], most_held: int) -> None:
        self._sources = sources
        self._filed = Spool[tuple[Location, str]](most_held)
        self._hashes = [array("q") for _ in range(_PILES)]
        self._found: dict[str, list[Location]] = {}

    def add(self, task: int, result: FirstPass) -> None:
        for location, keys in result.locations:
            location.task = task
            for key in keys:
                self._filed.append((location, key))
                self._hashes[hash(key) % _PILES].append(hash(key))

    def scattered(self) -> list[str]:
        """Returns the traces of which no window saw everything."""
        repeated = {one for pile in self._hashes for one, times in Counter(pile).items() if times > 1}
        keys = {key for _, key in self._filed if hash(key) in repeated} if repeated else ()
        return [key for key in self.look_up(keys) if len(self._found[key]) > 1]

    def look_up(self, keys: Iterable[str]) -> set[str]:
        """Returns those of the keys that are in the input, and keeps their locations at hand."""
        wanted = set(keys)
        if missing := wanted - self._found.keys():
            for location, key in self._filed:
                if key in missing:
                    self._found.setdefault(key, []).append(location)
        return wanted & self._found.keys()

    def sources_of(self, group: TraceGroup) -> list[TraceFile]:
        """Returns the files that hold records of these traces."""
        self.look_up(group)
        extents = (extent for key in group for location in self._found[key] for extent in location.extents)
        return [self._sources[number] for number in sorted({number for number, _, _ in extents})]

    def in_file_order(self, groups: Sequence[TraceGroup]) -> list[TraceGroup]:
        self.look_up(chain.from_iterable(groups))
        return sorted(groups, key=lambda group: (self._found[group[0]][0].extents, group[0]))

    def buckets(self, groups: Sequence[TraceGroup], size: int) -> Iterator[Bucket]:
        """Yields the groups in order, so many at a time as fit in `size` bytes, or one that does not."""
        self.look_up(chain.from_iterable(groups))
        members: list[TraceGroup] = []
        locations: set[Location] = set()
        weight = 0
        for group in groups:
            own = [location for key in group for location in self._found[key]]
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
                for location in self._found[key]:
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
