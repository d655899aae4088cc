"""Divides work into portions of a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def portions(items: Iterable[T], size_of: Callable[[T], int], enough: int) -> Iterator[list[T]]:
    """Yields the items in order, in lists that each end as soon as their sizes add up to `enough`."""
    portion, size = [], 0
    for item in items:
        portion.append(item)
        size += size_of(item)
        if size >= enough:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion
