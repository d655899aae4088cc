"""What the readers of each framing yield, and how one JSON value becomes telemetry."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from otel_evals.telemetry import json_text
from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats import otlp_json, otlp_json_typed
from otel_evals.telemetry.records import Batch

Kind = Literal["otlp", "foreign", "other_json", "other_text", "blank"]

OTLP_START = re.compile(rb'\{\s*"resource_?(?:[sS]pans|[lL]ogs|[mM]etrics)"')
_OTLP_ARRAY_START = re.compile(rb"\s*\[\s*" + OTLP_START.pattern)


class Piece(Struct, gc=False):
    """A stretch of a file's content. Reading may begin again at the `start` of one that has a batch."""

    start: int
    stop: int
    kind: Kind
    batch: Batch | None = None
    size: int = 0
    """Of the batch, in bytes and uncompressed."""
    garbled: bool = False
    """Some of its bytes were not UTF-8."""


def read_json(data: bytes, start: int, stop: int) -> Piece:
    """Raises JsonError unless `data` is one JSON value, and TraceError if that is a broken trace."""
    batch = _usual_otlp(data)
    if batch is not None and (batch.spans or batch.logs):
        return Piece(start, stop, "otlp", batch, len(data))
    kind, batch = _read_document(json_text.parse(data))
    garbled = not data.isascii() and data.decode(errors="ignore").encode() != data
    return Piece(start, stop, kind, batch, len(data), garbled)


def _usual_otlp(data: bytes) -> Batch | None:
    if not _OTLP_ARRAY_START.match(data):
        return otlp_json_typed.decode(data)
    try:
        requests = msgspec.json.decode(data, type=list[Raw])
    except (ValueError, RecursionError):
        return None
    whole = Batch()
    for request in requests:
        if (batch := otlp_json_typed.decode(bytes(request))) is None:
            return None
        whole.extend(batch)
    return whole


def _read_document(document: Any) -> tuple[Kind, Batch | None]:
    if not isinstance(document, dict | list):
        return "other_json", None
    requests = document if isinstance(document, list) else [document]
    if any(map(otlp_json.is_request, requests)):
        whole = Batch()
        for request in requests:
            whole.extend(otlp_json.read(request))
        return "otlp", whole

    from otel_evals.telemetry.formats import registry

    batch = registry.read(document)
    return ("other_json", None) if batch is None else ("foreign", attribute_defects(batch))
