"""Reads log records that were written out field by field, by Python's console exporter or CloudWatch."""

from otel_evals.telemetry.formats import agentcore, fields, flat_spans
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.records import Batch, LogRecord

NAME = "flat log dumps"
TYPICAL_KEYS = "severity_number severityNumber observed_timestamp observedTimeUnixNano"

_CONSOLE_KEYS = {"body", "severity_number", "attributes", "trace_id", "resource"}


def recognises(record: Json) -> bool:
    return (
        record.keys() >= _CONSOLE_KEYS
        or record.keys() >= {"timeUnixNano", "resource"}
        or record.keys() == {"resource_metrics"}
    )


def read(records: list[Json]) -> Batch:
    logs = (record for record in records if "resource_metrics" not in record)
    batch = fields.collect(logs, _log, flat_spans.trace_of, "a log record")
    batch.logs = [event for log in batch.logs for event in agentcore.content_events(log) or [log]]
    return batch


def _log(record: Json) -> LogRecord:
    trace_id, span_id = flat_spans.ids_of(record)
    severity = first(record, "severity_number", "severityNumber")
    if isinstance(severity, str):  # Older SDKs print "<SeverityNumber.INFO: 9>".
        severity = "".join(filter(str.isdecimal, severity.rpartition(":")[2])) or None
    return LogRecord(
        trace_id=fields.trace_id(trace_id),
        span_id=fields.span_id(span_id),
        event_name=fields.text(first(record, "event_name", "eventName"), "the event name"),
        time=fields.instant(first(record, "timestamp", "timeUnixNano"), "the time")
        or fields.instant(first(record, "observed_timestamp", "observedTimeUnixNano"), "the observed time"),
        body=record.get("body"),
        attributes=fields.attributes(record.get("attributes")),
        resource=flat_spans.resource_of(record),
        scope=flat_spans.scope_of(record),
        severity=fields.count(severity, "the severity"),
    )
