"""Defines spans and log records, whatever format they came in."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

STATUS_UNSET, STATUS_OK, STATUS_ERROR = 0, 1, 2
KIND_INTERNAL, KIND_SERVER, KIND_CLIENT, KIND_PRODUCER, KIND_CONSUMER = 1, 2, 3, 4, 5
FLAGS_OF_A_REMOTE_PARENT = 0x300

Attributes = dict[str, Any]
"""Values are None, bool, int, float, str, bytes, list, dict, or a Deferred that stands for one."""


class Deferred:
    """An attribute value still in its wire form. Most bytes are message history that no rule reads.

    Subclasses must survive pickling, since spans travel between worker processes.
    """

    __slots__ = ()

    @abstractmethod
    def decode(self) -> Any: ...

    @abstractmethod
    def items_after(self, earlier: "Deferred") -> list[Any] | None:
        """Returns the further items of a list whose wire form goes on from that of `earlier`, or None."""


def decoded(value: Any) -> Any:
    return value.decode() if isinstance(value, Deferred) else value


class Event(Struct, gc=False):
    name: str
    time: int
    attributes: Attributes


class Link(Struct, gc=False):
    trace_id: str
    span_id: str
    attributes: Attributes


class Span(Struct, gc=False):
    """Ids are lower-case hex wherever the format allows; a root's `parent_id` is empty.

    Times are nanoseconds since the epoch, and 0 when they were not recorded.
    """

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    attributes: Attributes
    resource: Attributes
    scope: str = ""
    kind: int = 0
    status: int = STATUS_UNSET
    status_message: str = ""
    flags: int = 0
    dropped_attributes: int = 0
    events: Sequence[Event] = ()
    links: Sequence[Link] = ()

    def get(self, key: str) -> Any:
        """Returns its own attribute or, without one, its resource's."""
        value = self.attributes.get(key)
        return decoded(self.resource.get(key) if value is None else value)


class LogRecord(Struct, gc=False):
    """Either id may be empty. `time` is the observed time when the record has none of its own."""

    trace_id: str
    span_id: str
    event_name: str
    time: int
    body: Any
    attributes: Attributes
    resource: Attributes
    scope: str = ""
    severity: int = 0

    def get(self, key: str) -> Any:
        """Returns its own attribute or, without one, its resource's."""
        value = self.attributes.get(key)
        return decoded(self.resource.get(key) if value is None else value)


class Defect(Struct, frozen=True, gc=False):
    """A span or log record that could not be read. It becomes a gap in the run of `trace_id`."""

    trace_id: str
    """Empty when even that was unreadable."""
    message: str
    stray: bool = False
    """Its own trace is unknown, and `trace_id` is one of those that it came with."""


class Batch(Struct):
    """Telemetry in no particular order: one request, one record of a file, or one trace."""

    spans: list[Span] = field(default_factory=list)
    logs: list[LogRecord] = field(default_factory=list)
    defects: list[Defect] = field(default_factory=list)

    def extend(self, other: "Batch") -> None:
        self.spans += other.spans
        self.logs += other.logs
        self.defects += other.defects
