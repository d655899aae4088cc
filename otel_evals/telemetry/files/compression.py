"""gzip and zstd as streams of bounded chunks.

Input that ends early raises EOFError, after what could be recovered. Corrupt input raises ValueError.
"""

import io
from collections.abc import Callable, Iterator
from typing import BinaryIO

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = b"\x2a\x4d\x18"  # after one byte; pzstd begins with such a frame


def decompressor_for(head: bytes) -> Callable[[BinaryIO], Iterator[bytes]] | None:
    if head.startswith(GZIP_MAGIC):
        return gunzip
    if head.startswith(ZSTD_MAGIC) or head.startswith(_ZSTD_SKIPPABLE, 1):
        return unzstd
    return None


def joined(chunks: Iterator[bytes], limit: int) -> bytes | None:
    """None as soon as they are over the limit."""
    whole = io.BytesIO()
    for chunk in chunks:
        if whole.tell() + len(chunk) > limit:
            return None
        whole.write(chunk)
    return whole.getvalue()


def gunzip(file: BinaryIO) -> Iterator[bytes]:
    import gzip
    import zlib

    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as members:
            while chunk := members.read1(1 << 20):
                yield chunk
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"its gzip data is corrupt ({error})") from None


def unzstd(file: BinaryIO) -> Iterator[bytes]:
    """The library's own stream reader takes a cut-off frame for a whole one, which would lose spans."""
    import zstandard

    context = zstandard.ZstdDecompressor()
    frame = context.decompressobj()
    try:
        # Output cannot be capped, but 512 bytes of input give 16 MiB at most.
        while data := file.read(512):
            while data:
                if frame.eof:
                    frame = context.decompressobj()
                if chunk := frame.decompress(data):
                    yield chunk
                data = frame.unused_data if frame.eof else b""
    except zstandard.ZstdError as error:
        raise ValueError(f"its zstd data is corrupt ({error})") from None
    if not frame.eof:
        raise EOFError
