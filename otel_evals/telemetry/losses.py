"""Defines a loss: evidence that reached us, or should have, and is in no verdict."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct


class Loss(Struct, frozen=True, gc=False):
    """Evidence that is in no verdict. Reports print it as it is, so it holds no trace content."""

    kind: str
    """A stable word for programs, such as `torn_record`. Later releases may add kinds."""
    where: str
    """The file and position, the run, the attempt or the endpoint."""
    message: str
    """What was lost and, where that is known, how to avoid it."""
    count: int = 1
    """How many times it happened."""

    def __str__(self) -> str:
        times = f" ({self.count:,} times)" if self.count > 1 else ""
        return f"{self.where}: {self.message}{times}"


def merge_losses(losses: Iterable[Loss]) -> list[Loss]:
    """Returns the losses in their order, with equal ones counted together."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for loss in losses:
        counts[loss.kind, loss.where, loss.message] += loss.count
    return [Loss(*fields, count) for fields, count in counts.items()]
