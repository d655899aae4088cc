"""Decompresses gzip and zstd as streams of bounded chunks.

Input that ends early raises EOFError, after what could be recovered. Corrupt input raises ValueError.
"""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")  # pzstd begins with such a frame.


def decompressor_for(head: bytes) -> Callable[[BinaryIO], Iterator[bytes]] | None:
    """Returns the decompressor for data that begins so. No record's length or protobuf request does."""
    if head.startswith(GZIP_MAGIC):
        return gunzip
    if head.startswith(ZSTD_MAGIC) or _ZSTD_SKIPPABLE.match(head):
        return unzstd
    return None


def joined(chunks: Iterator[bytes], limit: int) -> bytes | None:
    """Returns the chunks as one, or None as soon as they are over the limit."""
    whole = io.BytesIO()
    for chunk in chunks:
        if whole.tell() + len(chunk) > limit:
            return None
        whole.write(chunk)
    return whole.getvalue()


def gunzip(file: BinaryIO) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as members:
            while chunk := members.read1(1 << 20):
                yield chunk
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"its gzip data is corrupt ({error})") from None


def unzstd(file: BinaryIO) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.ZstdFile(file) as frames:
            while chunk := frames.read1(1 << 20):
                yield chunk
    except zstd.ZstdError as error:
        raise ValueError(f"its zstd data is corrupt ({error})") from None
