"""Reads OTLP JSON's attribute values, in every spelling."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from otel_evals.errors import TraceError
from otel_evals.telemetry import json_text
from otel_evals.telemetry.limits import MAX_NESTING
from otel_evals.telemetry.records import Attributes, Deferred, decoded


class _TooDeepError(Exception):
    pass


class NestedValue(Deferred):
    """The bytes of a list or a map, and the name of the AnyValue field that held them."""

    __slots__ = ("data", "kind")

    def __init__(self, kind: str, data: bytes) -> None:
        self.kind = kind
        self.data = data

    def __eq__(self, other: object) -> bool:
        """Compares decoded values, so that a resent span equals its first copy however it was encoded."""
        return bool(self.decode() == decoded(other))

    def __repr__(self) -> str:
        return repr(self.decode())


class _Usual(msgspec.Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    """An AnyValue in its usual spelling, which is decoded three times as fast as any other."""

    string_value: str | None = None
    # Not None, since msgspec would then take the text "null" for it.
    kvlist_value: "_UsualMap | UnsetType" = UNSET
    array_value: "_UsualArray | UnsetType" = UNSET
    int_value: int | None = None
    bool_value: bool | None = None
    double_value: float | None = None


class _UsualPair(msgspec.Struct, gc=False):
    key: str
    value: _Usual


class _UsualMap(msgspec.Struct, gc=False):
    values: tuple[_UsualPair, ...] = ()


class _UsualArray(msgspec.Struct, gc=False):
    values: tuple[_Usual, ...] = ()


_decode_array = msgspec.json.Decoder(_UsualArray, strict=False).decode
_decode_map = msgspec.json.Decoder(_UsualMap, strict=False).decode


def _plain(value: _Usual, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise RecursionError
    if value.kvlist_value is not UNSET:
        mapping = {}
        for pair in value.kvlist_value.values:
            mapping[pair.key] = pair.value.string_value or _plain(pair.value, depth + 1)
        return mapping
    if value.array_value is not UNSET:
        return [item.string_value or _plain(item, depth + 1) for item in value.array_value.values]
    for scalar in (value.string_value, value.int_value, value.bool_value):
        if scalar is not None:
            return scalar
    return value.double_value


class DeferredJson(NestedValue):
    __slots__ = ()

    def items_after(self, earlier: Deferred) -> list[Any] | None:
        if type(earlier) is not DeferredJson or not self.kind == earlier.kind == "arrayValue":
            return None
        end = len(earlier.data) - len(b"]}")
        if self.data[end : end + 1] != b"," or not self.data.startswith(earlier.data[:end]):
            return None
        rest = DeferredJson(self.kind, b'{"values":[' + self.data[end + 1 :]).decode()
        return rest if type(rest) is list else None

    def decode(self) -> Any:
        try:
            if self.kind == "arrayValue":
                return _plain(_Usual(None, UNSET, _decode_array(self.data)), 1)
            return _plain(_Usual(None, _decode_map(self.data)), 1)
        except (ValueError, RecursionError):
            pass
        try:
            return read_value({self.kind: json_text.parse(self.data)})
        except TraceError:
            return None


def read_value(wire: Any) -> Any:
    """Reads an AnyValue. One that does not fit its declared type is kept as it was written."""
    try:
        return _value(wire, 0)
    except (_TooDeepError, RecursionError):
        return None


def read_attributes(wire: Any) -> Attributes:
    if isinstance(wire, dict):  # Hand-written files use a plain mapping.
        return {key: read_value(value) if _is_typed(value) else value for key, value in wire.items()}
    if not _is_pairs(wire):
        raise ValueError("its attributes are not a list of keys and values")
    return {pair.get("key", ""): read_value(pair.get("value")) for pair in wire}


def _is_typed(wire: Any) -> bool:
    return isinstance(wire, dict) and len(wire) == 1 and next(iter(wire)) in _READERS


def _is_pairs(wire: Any) -> bool:
    return isinstance(wire, list) and all(
        isinstance(pair, dict) and isinstance(pair.get("key", ""), str) for pair in wire
    )


def _value(wire: Any, depth: int) -> Any:
    if not isinstance(wire, dict):
        return wire
    for kind, content in wire.items():
        if content is not None and kind in _READERS:
            try:
                return _READERS[kind](content, depth)
            except (ValueError, TypeError, OverflowError):
                return content
    return None


def _members(content: Any, depth: int) -> list[Any]:
    if depth >= MAX_NESTING:
        raise _TooDeepError
    members = (content.get("values") or []) if isinstance(content, dict) else content
    if not isinstance(members, list):
        raise TypeError
    return members


def _array(content: Any, depth: int) -> list[Any]:
    return [_value(member, depth + 1) for member in _members(content, depth)]


def _map(content: Any, depth: int) -> dict[str, Any]:
    pairs = _members(content, depth)
    if not _is_pairs(pairs):
        raise TypeError
    return {pair.get("key", ""): _value(pair.get("value"), depth + 1) for pair in pairs}


def _scalar(kind: type) -> Callable[[Any, int], Any]:
    """Returns a reader with the typed decoder's rules, so that both decoders give the same value."""
    wanted: Any = kind | None

    def read(content: Any, _: int) -> Any:
        if kind is int and isinstance(content, float) and content.is_integer():
            return int(content)  # Node writes a large whole double so.
        return msgspec.convert(content, wanted, strict=False)

    return read


_READERS: dict[str, Callable[[Any, int], Any]] = {
    spelling: reader
    for kind, reader in {
        "string": lambda content, _: content,
        "int": _scalar(int),
        "double": _scalar(float),
        "bool": _scalar(bool),
        "bytes": lambda content, _: base64.b64decode(content + "==", altchars=b"-_"),
        "array": _array,
        "kvlist": _map,
    }.items()
    for spelling in (f"{kind}Value", f"{kind}_value")
}
