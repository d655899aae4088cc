"""Protobuf files, and the length-prefixed records of the Collector's file exporter."""

import io
from collections.abc import Iterator

from otel_evals.errors import TraceError
from otel_evals.telemetry.files.compression import decompressor_for, joined
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.pieces import Piece, read_json
from otel_evals.telemetry.files.problems import CutOffError, DamageError, record_too_large
from otel_evals.telemetry.limits import MAX_RECORD_BYTES
from otel_evals.telemetry.records import Batch

PREFIX_BYTES = 4


def read_message(content: Content) -> Iterator[Piece]:
    data = content.peek(MAX_RECORD_BYTES + 1)
    if len(data) > MAX_RECORD_BYTES:
        raise record_too_large(0)
    content.advance(len(data))
    try:
        yield Piece(0, len(data), "otlp", _read_protobuf(data), len(data))
    except TraceError as error:
        raise DamageError(0, f"{error}: it is cut off or damaged") from None


def read_frames(content: Content, stop: int) -> Iterator[Piece]:
    while (start := content.offset) < stop and (prefix := content.peek(PREFIX_BYTES)):
        length = int.from_bytes(prefix)
        if len(prefix) < PREFIX_BYTES:
            raise CutOffError(start)
        if length > MAX_RECORD_BYTES:
            raise record_too_large(start)
        content.advance(PREFIX_BYTES)
        data = content.peek(length)
        if len(data) < length:
            raise CutOffError(start)
        content.advance(length)
        try:
            piece = _read_frame(_decompressed(data, start), start, content.offset)
        except (TraceError, ValueError) as error:
            raise DamageError(start, str(error)) from None
        yield piece


def _decompressed(data: bytes, start: int) -> bytes:
    decompress = decompressor_for(data)
    if decompress is None:
        return data
    try:
        plain = joined(decompress(io.BytesIO(data)), MAX_RECORD_BYTES)
    except EOFError:
        raise ValueError("the record's compressed data ends early") from None
    if plain is None:
        raise record_too_large(start)
    return plain


def _read_frame(data: bytes, start: int, stop: int) -> Piece:
    if not data:
        return Piece(start, stop, "blank")
    if data.startswith(b"{"):
        return read_json(data, start, stop)
    return Piece(start, stop, "otlp", _read_protobuf(data), len(data))


def _read_protobuf(data: bytes) -> Batch:
    from otel_evals.telemetry.formats import otlp_proto

    return otlp_proto.decode(data)
