"""Lists the export formats, and searches a parsed JSON value for their records."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats import (
    clickhouse,
    cloudwatch,
    flat_logs,
    flat_spans,
    go_stdout,
    jaeger,
    jaeger_v3,
    langfuse,
    langsmith,
    mlflow,
    node_sdk,
    phoenix,
    tables,
    tempo,
    wrapped_otlp,
    zipkin,
)
from otel_evals.telemetry.formats.fields import Json, from_json_text
from otel_evals.telemetry.records import Batch, Defect


class Format(Protocol):
    """What each module in the table has."""

    NAME: str
    TYPICAL_KEYS: str
    """Keys that its files hold, with spaces between. They show what a refused file resembles."""

    def recognises(self, document: Json, /) -> bool: ...

    def read(self, documents: list[Json], /) -> Batch:
        """Reads all the objects of one JSON value that this format recognised."""


# The first to recognise an object reads it, so the loosest shapes come last.
FORMATS: tuple[Format, ...] = (
    wrapped_otlp,
    jaeger,
    jaeger_v3,
    tempo,
    langfuse,
    langsmith,
    mlflow,
    phoenix,
    clickhouse,
    cloudwatch,
    go_stdout,
    node_sdk,
    flat_logs,
    zipkin,
    flat_spans,
)

_SHARED_KEYS = ("trace_id", "traceId", "resource")
_NEXT_PAGE_KEYS = ("next_cursor", "nextCursor", "next_page_token", "nextPageToken", "nextToken", "NextToken")
_USUAL_WRAPPER_KEYS = ("spans", "traces", "data", "runs", "events", "results")
_DEEPEST_WRAPPING = 6
_ITEMS_TRIED = 3

_Found = tuple[Format | None, Any]
"""A record and its format. With no format it is a Defect, or an entry that nothing recognises."""


def read(document: Any) -> Batch | None:
    """Returns the telemetry in one parsed JSON value, or None if it is in no known format."""
    found: dict[Format | None, list[Any]] = {}
    for format_, record in _search(document, _DEEPEST_WRAPPING):
        found.setdefault(format_, []).append(record)
    if not any(found):
        return None
    batch = Batch()
    for format_, records in found.items():
        batch.extend(format_.read(records) if format_ else Batch(defects=list(map(_as_defect, records))))
    return attribute_defects(batch)


def _search(value: Any, depth: int) -> Iterator[_Found]:
    if isinstance(value, dict):
        if (rows := tables.rows_of(value)) is not None:
            value = {"data": rows} if "data" not in value else value | {"data": rows}
        if format_ := next((one for one in FORMATS if one.recognises(value)), None):
            yield format_, value
        else:
            yield from (depth and _unwrap(value, depth)) or [(None, value)]
    elif isinstance(value, list) and depth:
        if (message := cloudwatch.message_of_row(value)) is not None:
            value = [message]
        for item in value:
            yield from _search(item, depth - 1)
    else:
        yield None, value


def _unwrap(wrapper: Json, depth: int) -> list[_Found]:
    """Returns the records under each key that holds any."""
    if "scopeSpans" in wrapper or "scope_spans" in wrapper:
        return []  # It is part of a damaged request, whose spans would be read without their resource.
    found: list[_Found] = []
    for key in wrapper:
        value = _contents(wrapper, key)
        # A large file of another kind should not be searched to its end.
        is_unusual_list = isinstance(value, list) and key not in _USUAL_WRAPPER_KEYS
        if value is None or (is_unusual_list and not _has_records(_search(value[:_ITEMS_TRIED], depth - 1))):
            continue
        if _has_records(inner := list(_search(value, depth - 1))):
            found += inner
    if found and _has_more(wrapper):
        found.append((None, Defect("", "the export is partial: it is one page of several")))
    return found


def _contents(wrapper: Json, key: str) -> Any:
    """Returns the object or list under a key, even as JSON text. Spans inherit their wrapper's trace."""
    value = wrapper[key]
    if isinstance(value, str) and value.startswith(("{", "[")):
        value = from_json_text(value)
    if key == "spans" and isinstance(value, list):
        shared = {name: wrapper[name] for name in _SHARED_KEYS if name in wrapper}
        return [shared | item if isinstance(item, dict) else item for item in value]
    return value if isinstance(value, dict | list) else None


def _has_records(found: Iterable[_Found]) -> bool:
    return any(format_ for format_, _ in found)


def _has_more(reply: Json) -> bool:
    cursors = reply.get("cursors")  # LangSmith
    rows, matching = reply.get("rows"), reply.get("rows_before_limit_at_least")  # ClickHouse
    return (
        any(map(reply.get, _NEXT_PAGE_KEYS))
        or (isinstance(cursors, dict) and bool(cursors.get("next")))
        or cloudwatch.is_partial(reply)
        or (isinstance(rows, int) and isinstance(matching, int) and rows < matching)
    )


def _as_defect(entry: Any) -> Defect:
    """Returns a defect for an entry among spans that is no span, since it is most likely a damaged one."""
    if isinstance(entry, Defect):
        return entry
    trace_id = flat_spans.trace_of(entry) if isinstance(entry, dict) else ""
    return Defect(trace_id, "an entry among the spans is not a span in any known format")
