"""A file's content, whatever its compression and text encoding, and which framing it has."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

from otel_evals.telemetry.files.compression import ZSTD_MAGIC, decompressor_for
from otel_evals.telemetry.files.problems import DamageError, record_too_large
from otel_evals.telemetry.limits import EXPANSION_ALLOWANCE, MAX_EXPANSION, MAX_RECORD_BYTES, MIB

Framing = Literal["text", "frames", "message", "binary"]

_HEAD_BYTES = 4096
# A big-endian length, then protobuf, JSON or zstd. Empty requests have length zero.
_FRAME = re.compile(rb"(?:\0{4})*[\0-\x08]...(?:\n|\{|%s)" % re.escape(ZSTD_MAGIC), re.DOTALL)
# Field 1 and its length, then a resource or a scope. Text can begin alike, but never holds the tag 0x12.
_MESSAGE = re.compile(rb"(?=.*\x12)\n[\x80-\xff]{0,4}[\0-\x7f][\n\x12]", re.DOTALL)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count


class Content:
    """A cursor that can look ahead and only moves forward."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self.offset = 0
        self.plain = True
        """Offsets are those of the file itself."""
        self.ends_early = False
        """The compressed stream was cut off."""
        self._stream = file
        self._buffer = b""
        self._used = 0
        if decompress := decompressor_for(self.peek(4)):
            file.seek(0)
            self._read_from(self._bounded(decompress(file), EXPANSION_ALLOWANCE + MAX_EXPANSION * size))
        self.framing = self._framing()

    def _read_from(self, chunks: Iterator[bytes]) -> None:
        self._stream = io.BufferedReader(_Chunks(chunks), MIB // 4)
        self._buffer, self.plain = b"", False

    def _bounded(self, chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
        total = 0
        try:
            for chunk in chunks:
                total += len(chunk)
                if total > limit:
                    reason = (
                        f"it expands past the limit of {MAX_EXPANSION} times its size. Decompress it first"
                    )
                    raise DamageError(0, reason)
                yield chunk
        except EOFError:
            self.ends_early = True
        except ValueError as error:
            raise DamageError(total, str(error)) from None

    def _framing(self) -> Framing:
        head = self.peek(_HEAD_BYTES)
        if _FRAME.match(head):
            return "frames"
        if _MESSAGE.match(head):
            return "message"
        encoding = json.detect_encoding(head)
        if not encoding.startswith("utf-8"):  # Windows PowerShell redirects output as UTF-16.
            decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
            self._read_from(decoder.decode(chunk).encode() for chunk in _chunks_of(head, self._stream))
        return "binary" if b"\0" in self.peek(512).rstrip(b"\0") else "text"

    def peek(self, count: int) -> bytes:
        missing = count - (len(self._buffer) - self._used)
        if missing > 0 and (more := self._stream.read(missing)):
            self._buffer, self._used = self._buffer[self._used :] + more, 0
        return self._buffer[self._used : self._used + count]

    def peek_line(self) -> bytes:
        end = self._buffer.find(b"\n", self._used)
        if end >= 0:
            return self._buffer[self._used : end + 1]
        # In parts, so that an endless line is refused before it is copied.
        parts = [self._buffer[self._used :]]
        while not parts[-1].endswith(b"\n") and (part := self._stream.readline(16 * MIB)):
            parts.append(part)
            if sum(map(len, parts)) > MAX_RECORD_BYTES:
                raise record_too_large(self.offset)
        self._buffer, self._used = b"".join(parts), 0
        return self._buffer

    def advance(self, count: int) -> None:
        self.offset += count
        self._used += count
        beyond = self._used - len(self._buffer)
        if beyond >= 0:
            self._buffer, self._used = b"", 0
        if beyond > 0 and self._stream.seekable():
            self._stream.seek(beyond, io.SEEK_CUR)
            return
        while beyond > 0 and (skipped := self._stream.read(min(beyond, MIB))):
            beyond -= len(skipped)


def _chunks_of(head: bytes, stream: BinaryIO) -> Iterator[bytes]:
    yield head
    while chunk := stream.read(MIB):
        yield chunk
