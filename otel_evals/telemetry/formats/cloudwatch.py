"""Reads CloudWatch Logs events, whose `message` is a flat span, a log record or OTLP, as JSON text."""

import re
from typing import Any

from otel_evals.telemetry.formats import flat_logs, flat_spans, wrapped_otlp
from otel_evals.telemetry.formats.fields import Json, at, from_json_text
from otel_evals.telemetry.records import Batch, Defect

NAME = "CloudWatch"
TYPICAL_KEYS = "logStreamName ingestionTime eventId durationNano"

_SPAN_FIELD = re.compile(r'"(?:spanId|\w*[tT]imeUnixNano)"\s*:')


def recognises(event: Json) -> bool:
    return isinstance(event.get("message"), str) and not event.keys().isdisjoint(
        ("logStreamName", "ingestionTime", "@ptr")
    )


def message_of_row(row: list[Any]) -> Json | None:
    """Returns the event in a row of `aws logs get-query-results`, or None if this is no such row."""
    if not all(isinstance(cell, dict) and cell.keys() == {"field", "value"} for cell in row):
        return None
    return next(({"message": cell["value"], "@ptr": ""} for cell in row if cell["field"] == "@message"), None)


def is_partial(reply: Json) -> bool:
    """Returns whether a query was still running, or matched more events than its limit let through."""
    rows, matched = reply.get("results"), at(reply, "statistics", "recordsMatched")
    if not (isinstance(rows, list) and isinstance(matched, int | float)):
        return False
    return matched > len(rows) or reply.get("status", "Complete") != "Complete"


def read(events: list[Json]) -> Batch:
    """Reads the events that hold telemetry, and passes over the program's own output."""
    spans, logs, batch = [], [], Batch()
    for event in events:
        record = from_json_text(event["message"])
        if not isinstance(record, dict):
            if _SPAN_FIELD.search(event["message"]):
                batch.defects.append(Defect("", "a CloudWatch event holds only part of a record"))
        elif flat_logs.recognises(record):
            logs.append(record)
        elif flat_spans.recognises(record):
            spans.append(record)
        elif wrapped_otlp.recognises(record):
            batch.extend(wrapped_otlp.read([record]))
    batch.extend(flat_spans.read(spans))
    batch.extend(flat_logs.read(logs))
    return batch
