"""Drops records that arrived more than once, as they do when an exporter misses the reply and resends."""

from collections.abc import Hashable
from operator import attrgetter
from typing import Any

from otel_evals.model.run import Gap
from otel_evals.telemetry.records import LogRecord, Span, decoded

_MILLISECOND = 1_000_000
_in_time = attrgetter("start", "span_id")


def distinct_spans(spans: list[Span], gaps: list[Gap]) -> list[Span]:
    """Returns one trace's spans, once each, in an order that does not depend on their arrival."""
    by_id = {span.span_id: span for span in spans}
    if len(by_id) < len(spans):
        copies: dict[str, list[Span]] = {}
        for span in spans:
            copies.setdefault(span.span_id, []).append(span)
        for span_id, same_id in sorted(copies.items()):
            fullest = by_id[span_id] = max(same_id, key=_fullness)
            if any(_contradicts(fullest, other) for other in same_id):
                gaps.append(Gap("conflict", f"different spans share the id {span_id}", span_id))
    return sorted(by_id.values(), key=_in_time)


def _fullness(span: Span) -> tuple[Any, ...]:
    text = sorted((key, value) for key, value in span.attributes.items() if type(value) is str)
    return len(span.attributes), len(span.events), span.end, span.status, span.start, span.name, text


def _contradicts(span: Span, other: Span) -> bool:
    """Returns whether two spans of one id differ in more than the rounding and types of two formats."""
    if span.name.lower() != other.name.lower() or abs(span.start - other.start) > _MILLISECOND:
        return True
    return span.parent_id != other.parent_id or any(
        type(value) is str and type(other.attributes.get(key)) is str and other.attributes[key] != value
        for key, value in span.attributes.items()
    )


def distinct_logs(logs: list[LogRecord]) -> list[LogRecord]:
    """Returns the records once each, by time. They have no id, so those of one moment compare by content."""
    distinct: list[LogRecord] = []
    seen: set[Hashable] = set()
    for log in sorted(logs, key=attrgetter("time")):
        if not distinct or distinct[-1].time != log.time:
            seen.clear()
        else:
            if not seen:
                seen.add(_content(distinct[-1]))
            if (content := _content(log)) in seen:
                continue
            seen.add(content)
        distinct.append(log)
    return distinct


def _content(log: LogRecord) -> Hashable:
    pairs = log.attributes.items()
    attributes = frozenset(
        [pair if type(pair[1]) is str else repr((pair[0], decoded(pair[1]))) for pair in pairs]
    )
    return log.span_id, log.event_name, repr(decoded(log.body)), attributes
