"""Decodes the usual spelling of OTLP JSON in one typed pass.

Every struct forbids unknown fields, so that another spelling is declined rather than read as empty.
Fields typed `Raw` and never used are there only to be allowed.
"""

import re
from collections.abc import Callable
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from otel_evals.telemetry.formats.otlp_values import DeferredJson, read_value
from otel_evals.telemetry.ids import canonical_id
from otel_evals.telemetry.limits import (
    MIB,
    MIN_BYTES_A_PART,
    PARTS_ALLOWANCE,
    UNCOUNTED_BYTES,
    refuse_too_many_parts,
)
from otel_evals.telemetry.records import Attributes, Batch, Event, Link, LogRecord, Span

_Unsigned = Annotated[int, Meta(ge=0, lt=2**63 - 1)]
_Key = TypeVar("_Key", bound=str)
_ABSENT = Raw()
_BYTES_BEFORE_LEARNING = 2 * MIB
_MOST_LESSONS, _MOST_KEYS = 16, 1000
_REQUEST_KEY = re.compile(rb'"resource_?(?:[sS]pans|[lL]ogs)"')
_NO_QUOTE_OR_COMMA = bytes(set(range(256)) - set(b'",'))


class _Wire(Struct, rename="camel", forbid_unknown_fields=True, frozen=True, gc=False):
    pass


class _Value(_Wire, frozen=True):
    string_value: str | None = None
    int_value: int | None = None
    bool_value: bool | None = None
    double_value: float | None = None
    array_value: Raw = _ABSENT
    kvlist_value: Raw = _ABSENT
    bytes_value: str | None = None


class _KeyValue(_Wire, Generic[_Key], frozen=True):
    key: _Key
    value: _Value = _Value()


class _Status(_Wire, frozen=True):
    code: _Unsigned = 0
    message: str = ""


class _Attributed(_Wire, frozen=True, kw_only=True):
    attributes: tuple[_KeyValue[str], ...] = ()
    dropped_attributes_count: _Unsigned = 0


class _Event(_Attributed, frozen=True):
    time_unix_nano: _Unsigned = 0
    name: str = ""


class _Link(_Attributed, frozen=True):
    trace_id: str = ""
    span_id: str = ""
    trace_state: Raw = _ABSENT
    flags: Raw = _ABSENT


class _Span(Struct, Generic[_Key], rename="camel", forbid_unknown_fields=True, gc=False):
    """msgspec looks for each key where the last one ended, so fields are in the order writers use."""

    trace_id: str
    span_id: str
    parent_span_id: str = ""
    flags: _Unsigned = 0
    name: str = ""
    kind: _Unsigned = 0
    start_time_unix_nano: _Unsigned = 0
    end_time_unix_nano: _Unsigned = 0
    attributes: list[_KeyValue[_Key]] = []
    dropped_attributes_count: _Unsigned = 0
    events: tuple[_Event, ...] = ()
    dropped_events_count: Raw = _ABSENT
    status: _Status = _Status()
    links: tuple[_Link, ...] = ()
    dropped_links_count: Raw = _ABSENT
    trace_state: Raw = _ABSENT
    attributes_by_key: Any = None

    def __post_init__(self) -> None:
        """Frees the pairs at once, so that the next span reuses memory that is still in the cache."""
        by_key = self.attributes_by_key = {}
        for pair in self.attributes:
            value = pair.value
            by_key[pair.key] = value.string_value or value.int_value or _value(value)
        self.attributes.clear()


class _Log(_Attributed, frozen=True):
    time_unix_nano: _Unsigned = 0
    observed_time_unix_nano: _Unsigned = 0
    severity_number: _Unsigned = 0
    severity_text: Raw = _ABSENT
    body: _Value | str | None = None
    flags: Raw = _ABSENT
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""


class _Resource(_Attributed, frozen=True):
    entity_refs: Raw = _ABSENT
    schema_url: Raw = _ABSENT


class _Scope(_Attributed, frozen=True):
    name: str = ""
    version: Raw = _ABSENT


class _ScopeSpans(_Wire, Generic[_Key], frozen=True):
    scope: _Scope = _Scope()
    spans: tuple[_Span[_Key], ...] = ()
    schema_url: Raw = _ABSENT


class _ScopeLogs(_Wire, frozen=True):
    scope: _Scope = _Scope()
    log_records: tuple[_Log, ...] = ()
    schema_url: Raw = _ABSENT


class _ResourceSpans(_Wire, Generic[_Key], frozen=True):
    resource: _Resource = _Resource()
    scope_spans: tuple[_ScopeSpans[_Key], ...] = ()
    schema_url: Raw = _ABSENT


class _ResourceLogs(_Wire, frozen=True):
    resource: _Resource = _Resource()
    scope_logs: tuple[_ScopeLogs, ...] = ()
    schema_url: Raw = _ABSENT


class _Request(_Wire, Generic[_Key], frozen=True):
    resource_spans: tuple[_ResourceSpans[_Key], ...] = ()
    resource_logs: tuple[_ResourceLogs, ...] = ()


def _decoder(key: Any) -> Callable[[bytes], _Request[str]]:
    # Not strict, because 64-bit integers are written as strings.
    return msgspec.json.Decoder(_Request[key], strict=False).decode


class _LearningDecoder:
    """Learns the keys of a large input's spans, since msgspec shares the strings of a Literal.

    All spans then have the same few key objects, which need not be made, hashed, compared or freed.
    """

    def __init__(self) -> None:
        self._for_any_keys = _decoder(str)
        self._for_known_keys: Callable[[bytes], _Request[str]] | None = None
        self._keys: set[str] = set()
        self._bytes = self._lessons = 0

    def __call__(self, data: bytes) -> _Request[str]:
        if decode_known := self._for_known_keys:
            try:
                return decode_known(data)
            except msgspec.ValidationError:
                pass
        request = self._for_any_keys(data)
        self._bytes += len(data)
        if self._bytes > _BYTES_BEFORE_LEARNING and self._lessons < _MOST_LESSONS:
            self._learn(request)
        return request

    def _learn(self, request: _Request[str]) -> None:
        """Gives up if new keys keep coming, as each request with one is decoded twice."""
        spans = (span for group in request.resource_spans for one in group.scope_spans for span in one.spans)
        keys = self._keys.union(*(span.attributes_by_key for span in spans))
        if len(keys) > len(self._keys):
            self._keys = keys
            self._lessons = self._lessons + 1 if len(keys) <= _MOST_KEYS else _MOST_LESSONS
            self._for_known_keys = _decoder(Literal[tuple(keys)]) if self._lessons < _MOST_LESSONS else None


_decode_request = _LearningDecoder()


def decode(data: bytes) -> Batch | None:
    """Returns None unless `data` is one request in the usual spelling with nothing wrong in it.

    Every JSON record comes here first, so here TraceError is raised for one with too many parts.
    """
    _check_parts(data)
    try:
        request = _decode_request(data)
    except (ValueError, RecursionError):
        return None
    batch = Batch()
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            if not _add_spans(scoped, resource, batch.spans):
                return None
    for log_group in request.resource_logs:
        resource = _attributes(log_group.resource.attributes)
        for logs in log_group.scope_logs:
            batch.logs += [_log(log, resource, logs.scope.name) for log in logs.log_records]
    return batch


def _check_parts(data: bytes) -> None:
    """Counts the members of lists and objects by the commas that stand outside strings."""
    if len(data) <= UNCOUNTED_BYTES or data.count(b",") <= PARTS_ALLOWANCE + len(data) // MIN_BYTES_A_PART:
        return
    if _REQUEST_KEY.search(data):  # Other formats may hold long lists of small numbers.
        refuse_too_many_parts(_commas_outside_strings(data), len(data))


def _commas_outside_strings(data: bytes) -> int:
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NO_QUOTE_OR_COMMA)
    commas = quotes = 0
    for start in range(0, len(marks), MIB):
        stretches = marks[start : start + MIB].split(b'"')
        commas += sum(map(len, stretches[quotes % 2 :: 2]))
        quotes += len(stretches) - 1
    return commas


def _add_spans(scoped: _ScopeSpans[str], resource: Attributes, spans: list[Span]) -> bool:
    """Adds a scope's spans, or returns False if one lacks an id. It is a replay's hottest loop."""
    scope = scoped.scope.name
    written_trace = trace_id = written_parent = parent_id = ""
    for span in scoped.spans:
        if span.trace_id != written_trace:
            trace_id = written_trace = span.trace_id
            if len(trace_id) != 32 or not trace_id.islower():
                trace_id = canonical_id(trace_id)
        if span.parent_span_id != written_parent:
            parent_id = written_parent = span.parent_span_id
            if parent_id and (len(parent_id) != 16 or not parent_id.islower()):
                parent_id = canonical_id(parent_id)
        span_id = span.span_id
        if len(span_id) != 16 or not span_id.islower():
            span_id = canonical_id(span_id)
        if not (trace_id and span_id):
            return False
        status = span.status
        spans.append(
            Span(
                trace_id,
                span_id,
                parent_id,
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                span.attributes_by_key,
                resource,
                scope,
                span.kind,
                status.code,
                status.message,
                span.flags,
                span.dropped_attributes_count,
                _events(span) if span.events else (),
                _links(span) if span.links else (),
            )
        )
    return True


def _events(span: _Span[str]) -> list[Event]:
    return [Event(event.name, event.time_unix_nano, _attributes(event.attributes)) for event in span.events]


def _links(span: _Span[str]) -> list[Link]:
    return [
        Link(canonical_id(link.trace_id), canonical_id(link.span_id), _attributes(link.attributes))
        for link in span.links
    ]


def _log(log: _Log, resource: Attributes, scope: str) -> LogRecord:
    return LogRecord(
        canonical_id(log.trace_id),
        canonical_id(log.span_id),
        log.event_name,
        log.time_unix_nano or log.observed_time_unix_nano,
        _value(log.body) if isinstance(log.body, _Value) else log.body,
        _attributes(log.attributes),
        resource,
        scope,
        log.severity_number,
    )


def _attributes(pairs: tuple[_KeyValue[str], ...]) -> Attributes:
    return {pair.key: pair.value.string_value or pair.value.int_value or _value(pair.value) for pair in pairs}


def _value(value: _Value) -> Any:
    # Copied, because a Raw would keep the whole request alive.
    if value.array_value is not _ABSENT and (text := bytes(value.array_value)) != b"null":
        return DeferredJson("arrayValue", text)
    for scalar in (value.string_value, value.int_value, value.bool_value, value.double_value):
        if scalar is not None:
            return scalar
    if value.kvlist_value is not _ABSENT and (text := bytes(value.kvlist_value)) != b"null":
        return DeferredJson("kvlistValue", text)
    return None if value.bytes_value is None else read_value({"bytesValue": value.bytes_value})
