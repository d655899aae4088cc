"""Where every trace's records lie, and how to read chosen traces again at the least cost."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from otel_evals.replay.first_pass import Place, Survey
from otel_evals.replay.partition import Share, Task
from otel_evals.replay.second_pass import Bucket, Pickup
from otel_evals.replay.settling import Group
from otel_evals.telemetry.files.reader import Range
from otel_evals.telemetry.files.sources import Source


class Index:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._first: dict[str, Place] = {}
        self._further: defaultdict[str, list[Place]] = defaultdict(list)

    def __contains__(self, key: object) -> bool:
        return key in self._first

    def add(self, task: int, survey: Survey) -> None:
        for place, keys in survey.places:
            place.task = task
            for key in keys:
                if key in self._first:
                    self._further[key].append(place)
                else:
                    self._first[key] = place

    def scattered(self) -> Iterable[str]:
        """The traces of which no window saw everything."""
        return self._further.keys()

    def _places(self, key: str) -> list[Place]:
        return [self._first[key], *self._further.get(key, ())]

    def in_file_order(self, groups: Iterable[Group]) -> list[Group]:
        return sorted(groups, key=lambda group: (self._first[group[0]].stretches, group[0]))

    def buckets(self, groups: Iterable[Group], size: int) -> Iterator[Bucket]:
        """The groups in their order, so many at a time as fit in `size` bytes, or one that does not."""
        members: list[Group] = []
        places: set[Place] = set()
        weight = 0
        for group in groups:
            own = [place for key in group for place in self._places(key)]
            members.append(group)
            places.update(own)
            weight += sum(place.weight for place in own)
            if weight >= size:
                yield Bucket(members, self._task(places))
                members, places, weight = [], set(), 0
        if members:
            yield Bucket(members, self._task(places))

    def pickups(self, buckets: Sequence[Bucket]) -> list[Pickup]:
        """For each task of the first pass, what it holds of these buckets' traces."""
        pickups: defaultdict[int, Pickup] = defaultdict(lambda: Pickup([], [], array("L")))
        places: defaultdict[int, set[Place]] = defaultdict(set)
        for number, bucket in enumerate(buckets):
            for key in bucket.trace_keys():
                for place in self._places(key):
                    places[place.task].add(place)
                    pickups[place.task].keys.append(key)
                    pickups[place.task].buckets.append(number)
        for task, pickup in pickups.items():
            pickup.task = self._task(places[task])
        return [pickups[task] for task in sorted(pickups)]

    def _task(self, places: Iterable[Place]) -> Task:
        ranges: defaultdict[int, list[Range]] = defaultdict(list)
        for number, start, stop in sorted({stretch for place in places for stretch in place.stretches}):
            merged = ranges[number]
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
            else:
                merged.append((start, stop))
        return [Share(number, self._sources[number], merged) for number, merged in ranges.items()]
