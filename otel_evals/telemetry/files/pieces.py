"""Defines the pieces that a file is read in, and turns one JSON value into a piece."""

import re
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from otel_evals.telemetry import json_text
from otel_evals.telemetry.files.evidence import looks_like_a_span
from otel_evals.telemetry.files.sources import TraceFile
from otel_evals.telemetry.formats import otlp_json, otlp_json_typed
from otel_evals.telemetry.records import Batch

PieceKind = Literal["otlp", "foreign", "unknown_span", "other_json", "other_text", "blank"]
EncodingState = Literal["sound", "cut_character", "garbled"]

GARBLED = "text that is not UTF-8 could not be read. Save the file as UTF-8"
OTLP_START = re.compile(rb'\{\s*"resource_?(?:[sS]pans|[lL]ogs|[mM]etrics)"')
_OTLP_ARRAY_START = re.compile(rb"\s*\[\s*" + OTLP_START.pattern)
_BAD_BYTE = re.compile("[\udc80-\udcff]")
# SDKs that shorten a value by bytes leave the start of a character at its end.
_CUT_CHARACTER = re.compile('[\udcc2-\udcf4][\udc80-\udcbf]{0,2}(?="|\\.\\.\\.|…)')


class Piece(Struct, gc=False):
    """A range of a file's content. Reading may begin again at the `start` of one that has a batch."""

    start: int
    stop: int
    kind: PieceKind
    batch: Batch | None = None
    size: int = 0
    """Of the batch, in bytes and uncompressed."""
    encoding: EncodingState = "sound"
    """Whether all of its bytes were UTF-8."""
    depth: int = 0
    """For other text, how many more brackets it opens than it closes."""


def read_json(data: bytes, start: int, stop: int, source: TraceFile) -> Piece:
    """Reads one JSON value. Raises JsonError if `data` is none, and TraceError if it is a broken trace."""
    batch = _usual_otlp(data)
    if batch is not None and (batch.spans or batch.logs):
        return Piece(start, stop, "otlp", batch, len(data))
    kind, batch = _read_document(data, start, source)
    if batch is None:
        return Piece(start, stop, "unknown_span" if looks_like_a_span(data) else kind)
    return Piece(start, stop, kind, batch, len(data), encoding_state(data))


def encoding_state(data: bytes) -> EncodingState:
    """Returns whether all of `data` is UTF-8, and if not, what became of it."""
    text = "" if data.isascii() else data.decode(errors="surrogateescape")
    if not _BAD_BYTE.search(text):
        return "sound"
    return "garbled" if _BAD_BYTE.search(_CUT_CHARACTER.sub("", text)) else "cut_character"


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


def _read_document(data: bytes, start: int, source: TraceFile) -> tuple[PieceKind, Batch | None]:
    document = json_text.parse(data)
    if not isinstance(document, dict | list):
        return "other_json", None
    requests = document if isinstance(document, list) else [document]
    if any(map(otlp_json.is_request, requests)):
        whole = Batch()
        for request in requests:
            whole.extend(otlp_json.read(request))
        return "otlp", whole

    # Checking OTLP starts faster without the readers of the other formats.
    from otel_evals.telemetry.files.whole_files import read_conversations
    from otel_evals.telemetry.formats import registry
    from otel_evals.telemetry.transcripts.registry import wrapped_conversations

    batch = read_conversations(document, data, source, start) or registry.read(document)
    if batch is None and isinstance(document, dict):
        batch = read_conversations(wrapped_conversations(document), data, source, start)
    return ("other_json", None) if batch is None else ("foreign", batch)
