"""Joins two sequences without copying either, so that each turn can remember all those before it."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

T = TypeVar("T")


class Prefix(Sequence[T]):
    """All of `head`, followed by the first `count` items of `tail`."""

    def __init__(self, head: Sequence[T], tail: Sequence[T], count: int) -> None:
        self._head, self._tail, self._count = head, tail, count

    def __len__(self) -> int:
        return len(self._head) + self._count

    def __iter__(self) -> Iterator[T]:
        return chain(self._head, islice(self._tail, self._count))

    def __getitem__(self, index: int | slice) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[one] for one in place]
        return self._head[place] if place < len(self._head) else self._tail[place - len(self._head)]
