"""Request bodies by their Content-Encoding. None is ever inflated past the limit."""

import gzip
import io
import zlib
from collections.abc import Callable
from http import HTTPStatus

import zstandard

from otel_evals.live.export import RefusedError

# A zstd block of 4 bytes can stand for 128 KiB, so this much input gives at most 16 MiB.
_ZSTD_STEP = 512


def _gzip(body: bytes, most: int) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most)


def _deflate(body: bytes, most: int) -> bytes:
    inflater = zlib.decompressobj()
    plain = inflater.decompress(body, most)
    if len(plain) < most and (inflater.unused_data or not inflater.eof):
        raise EOFError
    return plain


def _zstd(body: bytes, most: int) -> bytes:
    """The library's own bounded reader takes a cut-off frame for a whole one, which would lose spans."""
    plain = bytearray()
    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    for start in range(0, len(body), _ZSTD_STEP):
        piece = body[start : start + _ZSTD_STEP]
        while piece:
            if frame.eof:
                frame = decompressor.decompressobj()
            plain += frame.decompress(piece)
            piece = frame.unused_data
        if len(plain) >= most:
            return bytes(plain)
    if not frame.eof:
        raise EOFError
    return bytes(plain)


_INFLATERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gzip,
    "deflate": _deflate,
    "zlib": _deflate,  # The Collector's name for it.
    "zstd": _zstd,
}


def decompress(body: bytes, coding: str, limit: int) -> bytes:
    if coding in ("", "identity") or not body:
        return body
    if coding not in _INFLATERS:
        raise RefusedError(HTTPStatus.BAD_REQUEST, "Content-Encoding must be gzip, deflate, zstd or absent")
    try:
        plain = _INFLATERS[coding](body, limit + 1)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError):
        raise RefusedError(HTTPStatus.BAD_REQUEST, f"the body is not whole {coding} data") from None
    if len(plain) > limit:
        raise RefusedError.too_large(limit)
    return plain
