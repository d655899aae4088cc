"""Reads the replies of Jaeger's `/api/v3/traces`, which are chunks of OTLP JSON under `result`."""

from otel_evals.telemetry.formats import jaeger, otlp_json, tags
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.records import Batch, Defect, decoded

NAME = "Jaeger"
TYPICAL_KEYS = "grpcCode httpCode httpStatus"


def recognises(document: Json) -> bool:
    result = document.get("result")
    if isinstance(result, dict):
        return isinstance(first(result, "resourceSpans", "resource_spans"), list)
    error = document.get("error")  # How the gateway ends a stream that failed part way.
    return isinstance(error, dict) and error.keys() >= {"grpcCode", "httpCode"}


def read(documents: list[Json]) -> Batch:
    batch = Batch()
    for document in documents:
        if isinstance(document.get("result"), dict):
            batch.extend(otlp_json.read(document["result"]))
        else:
            message = document["error"].get("message")
            batch.defects.append(Defect("", f"Jaeger reported an error: {message!s:.200}"))
    for span in batch.spans:
        tags.restore_description(span)
        batch.defects += jaeger.truncation(span.trace_id, decoded(span.attributes.get("@jaeger@warnings")))
    return batch
