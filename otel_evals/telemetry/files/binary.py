"""Reads protobuf files, and the length-prefixed records of the Collector's file exporter and our store."""

import io
from collections.abc import Iterator
from itertools import count

from otel_evals.errors import TraceError
from otel_evals.telemetry.files.compression import decompressor_for, joined
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.pieces import Piece, read_json
from otel_evals.telemetry.files.problems import CutOffError, DamageError, record_too_large
from otel_evals.telemetry.files.text import ZEROS, skip_zeros
from otel_evals.telemetry.limits import MAX_RECORD_BYTES
from otel_evals.telemetry.records import Batch

PREFIX_BYTES = 4


def read_message(content: Content) -> Piece:
    """Reads a file that is one protobuf message."""
    data = content.peek(MAX_RECORD_BYTES + 1)
    if len(data) > MAX_RECORD_BYTES:
        raise record_too_large(0)
    content.advance(len(data))
    try:
        return Piece(0, len(data), "otlp", _read_protobuf(data, content), len(data))
    except TraceError as error:
        raise DamageError(0, f"{error}: it is cut off or damaged") from None


def read_frames(content: Content, stop: int) -> Iterator[Piece | DamageError]:
    """Yields each record that begins before `stop`, or what is wrong with it. A bad length raises."""
    while (start := content.offset) < stop and (prefix := content.peek(PREFIX_BYTES)):
        length = int.from_bytes(prefix)
        if len(prefix) < PREFIX_BYTES:
            raise CutOffError(start, half_written=True)
        if length > MAX_RECORD_BYTES:
            raise DamageError(start, f"{record_too_large(start).reason}, or its length is damaged")
        if not length and content.peek(len(ZEROS)) == ZEROS:
            raise skip_zeros(content)
        content.advance(PREFIX_BYTES)
        data = content.peek(length)
        if len(data) < length:
            raise CutOffError(start, half_written=_begins_one_message(data))
        content.advance(length)
        try:
            yield _read_frame(_decompressed(data, start), start, content)
        except (TraceError, ValueError) as error:
            yield DamageError(start, str(error))


def _begins_one_message(data: bytes) -> bool:
    """Returns whether the data is the start of a single request.

    After a damaged length, by contrast, come a whole message and perhaps further records.
    """
    at = 0
    while data[at : at + 1] == b"\n":  # Field 1, the only one of a request. Its length is a varint.
        length = 0
        for shift in count(0, 7):
            at += 1
            if at >= len(data) or shift > 28:
                return at >= len(data)
            length |= (data[at] & 0x7F) << shift
            if data[at] < 0x80:
                break
        at += 1 + length
    return at > len(data) or not data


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


def _read_frame(data: bytes, start: int, content: Content) -> Piece:
    if not data:
        return Piece(start, content.offset, "blank")
    if data.startswith(b"{"):
        return read_json(data, start, content.offset, content.source)
    return Piece(start, content.offset, "otlp", _read_protobuf(data, content), len(data))


def _read_protobuf(data: bytes, content: Content) -> Batch:
    from otel_evals.telemetry.formats import otlp_proto  # Importing protobuf would slow every JSON check.

    return otlp_proto.decode(data, content.signal)
