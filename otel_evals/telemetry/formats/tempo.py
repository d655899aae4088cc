"""Reads Tempo's replies, which are OTLP JSON under `batches` (API v1, Grafana) or `trace` (API v2)."""

from typing import Any

from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats import fields, otlp_json
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Batch, Defect

NAME = "Tempo"
TYPICAL_KEYS = "batches traceID rootServiceName rootTraceName spanSets"

_SCOPE_KEYS = {"scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans"}


def _resource_spans(document: Json) -> Any:
    trace = document.get("trace")
    if isinstance(trace, dict):
        return fields.first(trace, "resourceSpans", "resource_spans", "batches")
    return document.get("batches")


def recognises(document: Json) -> bool:
    groups = _resource_spans(document)
    return isinstance(groups, list) and any(
        isinstance(group, dict) and not _SCOPE_KEYS.isdisjoint(group) for group in groups
    )


def read(documents: list[Json]) -> Batch:
    batch = Batch()
    for document in documents:
        trace = otlp_json.read({"resourceSpans": _resource_spans(document)})
        if document.get("status") in ("PARTIAL", 1):
            reason = document.get("message") or "the trace is larger than Tempo's limit"
            trace.defects.append(Defect("", f"Tempo's export is partial: {reason!s:.200}"))
        batch.extend(attribute_defects(trace))
    return batch
