"""Decodes one OTLP JSON export request, of traces or logs."""

from otel_evals.telemetry import json_text
from otel_evals.telemetry.formats import otlp_json_typed
from otel_evals.telemetry.formats.otlp_json_tolerant import UnknownKeysError, is_request, read
from otel_evals.telemetry.records import Batch

__all__ = ["UnknownKeysError", "decode", "is_request", "read"]


def decode(data: bytes) -> Batch:
    """Raises TraceError if `data` is no request at all. A malformed span in it is only a Defect."""
    return otlp_json_typed.decode(data) or read(json_text.parse(data))
