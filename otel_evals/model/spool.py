"""Keeps a long list in a temporary file, so that memory does not grow with the number of runs."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import IO, Any, TypeVar

from otel_evals.errors import OtelEvalsError

T = TypeVar("T")

MOST_HELD = 16_384
"""Items that stay in memory. Most rounds have fewer, and never touch the disk."""
_BLOCK = 128


class Spool(Sequence[T]):
    """A list that only grows. Once it has more than `most_held` items, they are pickled in blocks.

    Reading it in order is quick. An item that is read twice may be two equal objects.
    """

    def __init__(self, most_held: int = MOST_HELD) -> None:
        self._most_held = most_held
        self._held: list[T] = []
        """The items after the last block."""
        self._file: IO[bytes] | None = None
        self._offsets = [0]
        self._latest: tuple[int, list[T]] = -1, []

    def append(self, item: T) -> None:
        self._held.append(item)
        if len(self._held) > self._most_held:
            self._write_blocks()

    def as_list_if_held(self) -> Sequence[T]:
        """Returns the items as a list if they are all in memory, and else the spool."""
        return self._held if self._file is None else self

    def between(self, start: int, stop: int) -> Iterator[T]:
        """Yields the items of a slice, and holds one block at a time."""
        while start < stop:
            number = min(start // _BLOCK, len(self._offsets) - 1)
            first = number * _BLOCK
            items = self._block(number)[start - first : stop - first]
            yield from items
            start += len(items)

    def __len__(self) -> int:
        return (len(self._offsets) - 1) * _BLOCK + len(self._held)

    def __iter__(self) -> Iterator[T]:
        return self.between(0, len(self))

    def __getitem__(self, index: int | slice) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[one] for one in place]
        return next(self.between(place, place + 1))

    def _block(self, number: int) -> list[T]:
        if self._file is None or number == len(self._offsets) - 1:
            return self._held
        if self._latest[0] != number:
            self._file.seek(self._offsets[number])
            self._latest = number, pickle.load(self._file)
        return self._latest[1]

    def _write_blocks(self) -> None:
        whole = len(self._held) - len(self._held) % _BLOCK
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="otel-evals-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(self._offsets[-1])
            for start in range(0, whole, _BLOCK):
                pickle.dump(self._held[start : start + _BLOCK], self._file, pickle.HIGHEST_PROTOCOL)
                self._offsets.append(self._file.tell())
            self._file.flush()
        except OSError as error:
            raise OtelEvalsError(
                f"cannot keep the results of so many runs in a temporary file: {error.strerror or error}. "
                "Set TMPDIR to a folder with room for them"
            ) from None
        self._held, self._most_held = self._held[whole:], _BLOCK
