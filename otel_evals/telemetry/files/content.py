"""Gives a file's content, whatever its compression and text encoding, and tells its framing."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

from otel_evals.telemetry.files.compression import ZSTD_MAGIC, decompressor_for
from otel_evals.telemetry.files.ledger import STORE_FILE_NAME
from otel_evals.telemetry.files.problems import CutOffError, DamageError, LimitError, record_too_large
from otel_evals.telemetry.files.sources import TraceFile
from otel_evals.telemetry.limits import EXPANSION_ALLOWANCE, MAX_EXPANSION, MAX_RECORD_BYTES, MIB

Framing = Literal["text", "frames", "message", "binary"]

_BLOCK = MIB // 16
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

    def __init__(self, file: BinaryIO, source: TraceFile) -> None:
        self.source = source
        self.offset = 0
        self.plain = True
        """Offsets are those of the file itself."""
        self.damage: DamageError | None = None
        """Why decompression stopped before the end of the file."""
        self.signal: Literal["traces", "logs"] | None = None
        """What the records hold, if the file's name says so."""
        self.holds_json_lines = ".jsonl" in source.name or ".ndjson" in source.name
        self._stream = file
        self._buffer = b""
        self._used = 0
        if decompress := decompressor_for(self.peek(4)):
            file.seek(0)
            limit = EXPANSION_ALLOWANCE + MAX_EXPANSION * source.size
            self._read_from(self._bounded(decompress(file), limit))
        # Nothing is guessed about our own store's files, whatever a request in them looks like.
        if source.acknowledged is not None and (stored := STORE_FILE_NAME.search(source.location)):
            self.signal = "logs" if stored[2] == "logs" else "traces"
            self.framing: Framing = "frames" if stored[3] == "pb" else "text"
        else:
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
                    self.damage = LimitError(0, reason)
                    return
                yield chunk
        except EOFError:
            self.damage = CutOffError(total, half_written=False)
        except ValueError as error:
            self.damage = DamageError(total, str(error))

    def _framing(self) -> Framing:
        head = self.peek(_HEAD_BYTES)
        if _FRAME.match(head):
            return "frames"
        if _MESSAGE.match(head):
            return "message"
        if head.startswith(bytes(8)):  # Rotating a log under its writer leaves zeros before the text.
            return "text"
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
        length = len(parts[0])
        while end < 0 and (part := self._stream.read(_BLOCK)):
            parts.append(part)
            end = part.find(b"\n")
            length += len(part) if end < 0 else end + 1
            if length > MAX_RECORD_BYTES:
                raise record_too_large(self.offset)
        if end >= 0 and length > _BLOCK and self._stream.seekable():
            # What follows a long line is put back, or the line would be copied again to part the two.
            self._stream.seek(end + 1 - len(parts[-1]), io.SEEK_CUR)
            parts[-1] = parts[-1][: end + 1]
        self._buffer, self._used = b"".join(parts), 0
        return self._buffer[:length]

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
