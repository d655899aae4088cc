"""Decompresses a request's body by its Content-Encoding, and never far past the limit."""

import io
import zlib
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import BinaryIO

from otel_evals.receiver.request import RefusedError
from otel_evals.telemetry.files.compression import gunzip, joined, unzstd

_DEFLATE_STEP = 16 * 1024  # It gives 17 MB at most.


def _inflate(body: BinaryIO) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    while not inflater.unused_data and (data := body.read(_DEFLATE_STEP)):
        yield inflater.decompress(data)
    if inflater.unused_data or not inflater.eof:
        raise EOFError


_CODINGS: dict[str, Callable[[BinaryIO], Iterator[bytes]]] = {
    "gzip": gunzip,
    "deflate": _inflate,
    "zlib": _inflate,  # The Collector's name for it.
    "zstd": unzstd,
}


def decompress(body: bytes, coding: str, limit: int) -> bytes:
    """Returns the plain body. Raises RefusedError if it is damaged or over `limit` bytes."""
    if coding in ("", "identity"):
        return body
    if coding not in _CODINGS:
        raise RefusedError(HTTPStatus.BAD_REQUEST, "Content-Encoding must be gzip, deflate, zstd or absent")
    try:
        plain = joined(_CODINGS[coding](io.BytesIO(body)), limit) if body else body
    except (ValueError, EOFError, zlib.error):
        raise RefusedError(HTTPStatus.BAD_REQUEST, f"the body is not whole {coding} data") from None
    if plain is None:
        raise RefusedError.too_large(limit)
    return plain
