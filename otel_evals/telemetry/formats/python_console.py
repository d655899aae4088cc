"""Log records and metrics from Python's console exporters. Their spans are read as flat spans."""

from otel_evals.telemetry.formats import fields, flat_spans
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Batch, LogRecord

_LOG_KEYS = {"body", "severity_number", "attributes", "trace_id", "resource"}


def recognises(record: Json) -> bool:
    return record.keys() >= _LOG_KEYS or record.keys() == {"resource_metrics"}


def read(records: list[Json]) -> Batch:
    logs = (record for record in records if "resource_metrics" not in record)
    return fields.collect(logs, _log, flat_spans.trace_of, "a log record")


def _log(record: Json) -> LogRecord:
    severity = record["severity_number"]
    if isinstance(severity, str):  # Older SDKs print "<SeverityNumber.INFO: 9>".
        severity = "".join(filter(str.isdecimal, severity.rpartition(":")[2])) or None
    return LogRecord(
        trace_id=fields.trace_id(record["trace_id"]),
        span_id=fields.span_id(record.get("span_id")),
        event_name=fields.text(record.get("event_name"), "`event_name`"),
        time=fields.instant(record.get("timestamp"), "`timestamp`")
        or fields.instant(record.get("observed_timestamp"), "`observed_timestamp`"),
        body=record["body"],
        attributes=fields.attributes(record["attributes"]),
        resource=flat_spans.resource_of(record),
        scope=flat_spans.scope_of(record),
        severity=fields.count(severity, "`severity_number`"),
    )
