"""Reads an OTLP JSON request inside other JSON. One that stands alone has a faster decoder."""

from otel_evals.errors import TraceError
from otel_evals.telemetry.formats import otlp_json
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Batch, Defect

NAME = "OTLP"
TYPICAL_KEYS = "resourceSpans scopeSpans startTimeUnixNano stringValue"


def recognises(document: Json) -> bool:
    return otlp_json.is_request(document)


def read(requests: list[Json]) -> Batch:
    batch = Batch()
    for request in requests:
        try:
            batch.extend(otlp_json.read(request))
        except TraceError as error:
            batch.defects.append(Defect("", str(error)))
    return batch
