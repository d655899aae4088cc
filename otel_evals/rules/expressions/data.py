"""Defines the values that expressions handle besides JSON's: steps, turns and what is not known."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.model.run import Evidence, Gap
from otel_evals.yaml_source.nodes import Numeral

CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
"""The constants, as JSON and as Python write them."""


class Unknown(Struct, frozen=True, eq=False):
    """A value that is not known, or not in full. A plain list or mapping never holds one."""

    reason: str
    evidence: Evidence | None = None
    """The kind of evidence whose absence is the reason."""
    gap: Gap | None = None
    seen: Any = None
    """The part that is known: a text with holes, or a list or mapping whose items may be Unknown."""
    all_items_seen: bool = False
    """`seen` has every item or key."""
    truth: bool | None = None
    """Whether the value counts as true, where that much is known."""

    def opaque(self) -> "Unknown":
        """Returns what is known of a value that was computed from this one, which is only the reason."""
        return Unknown(self.reason, self.evidence, self.gap)


class Record:
    """A step, a turn or a run, whose fields are worked out when they are read."""

    __slots__ = ("_name", "_subject", "fields")

    def __init__(self, name: str, fields: Mapping[str, Callable[..., Any]], *subject: Any) -> None:
        self._name, self.fields, self._subject = name, fields, subject

    @property
    def subject(self) -> Any:
        """The step, turn or run itself."""
        return self._subject[0]

    def read(self, field: str) -> Any:
        return self.fields[field](*self._subject)

    def __repr__(self) -> str:
        return self._name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._name == other._name

    def __hash__(self) -> int:
        return hash(self._name)


def truth(value: Any) -> bool | None:
    """Returns whether a value counts as true, or None if that is not known."""
    if type(value) is Numeral:
        return bool(value.number)
    return value.truth if type(value) is Unknown else bool(value)


def first_unknown(values: Iterable[Any]) -> Unknown | None:
    """Returns the reason why something computed from all these values is not known, if there is one."""
    for value in values:
        if type(value) is Unknown:
            return value.opaque()
    return None


def collection(items: Any, missing: Unknown | None = None) -> Any:
    """Returns a list or mapping as it is if it is whole. `missing` says why it may have further items."""
    unknown = missing or first_unknown(items.values() if isinstance(items, dict) else items)
    if unknown is None:
        return items
    return replace(unknown, seen=items, all_items_seen=missing is None, truth=True if items else None)


def parts(value: Any) -> tuple[Any, Unknown | None]:
    """Returns the items of a list or mapping that were seen, and why there may be others."""
    if type(value) is not Unknown:
        return value, None
    if not isinstance(value.seen, list | dict):
        return (), value.opaque()
    return value.seen, None if value.all_items_seen else value.opaque()
