"""Reads ids, times and enums as exports other than OTLP spell them. A senseless value raises ValueError."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from otel_evals.telemetry import records
from otel_evals.telemetry.formats.otlp_values import read_attributes
from otel_evals.telemetry.ids import canonical_id
from otel_evals.telemetry.records import Attributes, Batch, Defect, LogRecord, Span

Json = dict[str, Any]

JSON_VALUES = ("metadata", "parameters", "json_schema", ".arguments", ".result", ".value")
"""The ends of the keys whose values are JSON by convention. Any other object is a backend's nesting."""

_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE | re.ASCII)
_FRACTION = re.compile(r"[.,](\d+)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = 2**64 - 1
# Between 2014 and 2100, a clock's reading gives away its unit.
_PLAUSIBLE_SECONDS = (1_400_000_000, 4_100_000_000)
_KINDS = {
    "INTERNAL": records.KIND_INTERNAL,
    "SERVER": records.KIND_SERVER,
    "CLIENT": records.KIND_CLIENT,
    "PRODUCER": records.KIND_PRODUCER,
    "CONSUMER": records.KIND_CONSUMER,
}
_STATUSES = {"UNSET": records.STATUS_UNSET, "OK": records.STATUS_OK, "ERROR": records.STATUS_ERROR}


def first(record: Json, *keys: str) -> Any:
    """Returns the value under the first of these spellings that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def at(value: Any, *path: str | int) -> Any:
    """Returns what lies at `path` inside nested objects and lists, or None."""
    for part in path:
        if isinstance(value, dict):
            value = value.get(part)
        elif isinstance(value, list) and isinstance(part, int) and -len(value) <= part < len(value):
            value = value[part]
        else:
            return None
    return value


def mapping(value: Any, what: str) -> Json:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"{what} is not an object")
    return value


def objects(value: Any, what: str) -> list[Json]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"{what} is not a list of objects")
    return value


def text(value: Any, what: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{what} is not text")
    return value


def count(value: Any, what: str) -> int:
    if value is None:
        return 0
    if type(value) is not int:
        value = whole_number(value)
    if type(value) is not int or not 0 <= value <= _LATEST:
        raise ValueError(f"{what} is not a whole number")
    return value


def whole_number(value: Any) -> int | None:
    """Returns the number, also where a table turned it into text or `12.0`, or None if it is none."""
    if isinstance(value, str) and value.removeprefix("-").isdecimal():
        return int(value)
    return int(value) if type(value) is int or (type(value) is float and value.is_integer()) else None


def from_json_text(value: Any) -> Any:
    """Returns what a string of JSON stands for, and anything else as it is."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def as_json_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _identifier(value: Any, digits: int, what: str) -> str:
    if type(value) is int and 0 <= value < 16**digits:
        value = f"{value:x}"
    value = text(value, what)
    if match := _HEX.fullmatch(value):
        value = match[1].zfill(digits)  # Jaeger and Zipkin leave out leading zeros.
    return canonical_id(value)


def trace_id(value: Any) -> str:
    """Reads an id from hex, `0x` hex, base64 or an integer. Other text is kept, and all zeros is empty."""
    return _identifier(value, 32, "the trace id")


def span_id(value: Any) -> str:
    return _identifier(value, 16, "a span id")


def scaled(value: Any, nanoseconds_per_unit: int, what: str) -> int:
    """Converts a number of some unit to nanoseconds."""
    if type(value) is float and 0 <= value <= _LATEST:
        # Multiplying the double would invent digits.
        return count(int(Decimal(repr(value)) * nanoseconds_per_unit), what)
    return count(count(value, what) * nanoseconds_per_unit, what)


def instant(value: Any, what: str) -> int:
    """Returns nanoseconds since the epoch, given a number, ISO 8601 or Node's `[seconds, nanoseconds]`."""
    if isinstance(value, list) and len(value) == 2:
        return count(scaled(value[0], 10**9, what) + scaled(value[1], 1, what), what)
    if isinstance(value, str):
        if value and not value.isdecimal():
            return _iso_instant(value, what)
        value = int(value or 0)
    return scaled(value, _unit_of(value), what)


def is_in_seconds(time: Any) -> bool:
    """Returns whether a number since the epoch makes sense only as seconds."""
    return type(time) in (int, float) and _PLAUSIBLE_SECONDS[0] <= time < _PLAUSIBLE_SECONDS[1]


def _unit_of(value: Any) -> int:
    earliest, latest = _PLAUSIBLE_SECONDS
    if type(value) is float and earliest <= value < latest:
        return 10**9  # A whole number this small is a test clock's nanoseconds.
    if isinstance(value, int | float):
        for per_second in (10**3, 10**6):
            if earliest * per_second <= value < latest * per_second:
                return 10**9 // per_second
    return 1


def _iso_instant(value: str, what: str) -> int:
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise ValueError(f"{what} is not a time") from None
    since = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC) - _EPOCH
    fraction = _FRACTION.search(value)  # datetime stops at microseconds.
    nanoseconds = int(fraction[1][:9].ljust(9, "0")) if fraction else 0
    return count(since // timedelta(seconds=1) * 10**9 + nanoseconds, what)


def _enum_name(value: str) -> str:
    """Returns CLIENT for each of `SpanKind.CLIENT`, `SPAN_KIND_CLIENT` and `client`."""
    return value.upper().replace(".", "_").rpartition("_")[2]


def kind(name: Any) -> int:
    return _KINDS.get(_enum_name(text(name, "the kind")), 0)


def status(value: Any) -> int:
    """Returns the status code. An unknown word is refused, since as unset it would pass for success."""
    if type(value) is int and value in _STATUSES.values():
        return value
    code = _STATUSES.get(_enum_name(text(value, "the status") or "UNSET"))
    if code is None:
        raise ValueError("the status is not UNSET, OK or ERROR")
    return code


def attributes(value: Any) -> Attributes:
    """Reads a plain object or, from a dump that kept the protocol's form, a list of keys and values."""
    return read_attributes(value) if isinstance(value, list) else mapping(value, "`attributes`")


def readable_trace_id(value: Any) -> str:
    """Returns the trace id of a damaged record, or "" if that is damaged too."""
    try:
        return trace_id(value)
    except ValueError:
        return ""


def collect(
    items: Iterable[Any],
    convert: Callable[[Json], Span | LogRecord],
    trace_of: Callable[[Json], str],
    noun: str,
) -> Batch:
    """Converts each item. One that is malformed becomes a defect and never stops the rest."""
    batch = Batch()
    for item in items:
        try:
            record = convert(mapping(item, "it"))
            if isinstance(record, LogRecord):
                batch.logs.append(record)
            elif record.trace_id and record.span_id:
                batch.spans.append(record)
            else:
                raise ValueError(f"it has no {'span' if record.trace_id else 'trace'} id")
        except ValueError as error:
            trace = trace_of(item if isinstance(item, dict) else {})
            batch.defects.append(Defect(trace, f"{noun} could not be read: {error}"))
    return batch
