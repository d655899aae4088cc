"""Finds where a large file can be cut, so that each part is read on its own."""

import re
from collections.abc import Iterator

from otel_evals.telemetry.files.binary import PREFIX_BYTES
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.pieces import OTLP_START
from otel_evals.telemetry.files.problems import DamageError
from otel_evals.telemetry.files.sources import TraceFile
from otel_evals.telemetry.limits import MAX_RECORD_BYTES

_FILE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
_MESSAGE_LIST_START = re.compile(
    rb'\{(?:"[^"\n]{1,40}": ?(?:"[^"\n]{0,200}"|[\w.]+), ?){0,5}"messages": ?\[ ?\{'
)
_HEAD_BYTES = 2048


def cut_points(source: TraceFile, step: int) -> list[int]:
    """Returns offsets of records about `step` bytes apart. A compressed file or one document has none."""
    try:
        with source.open() as file:
            content = Content(file, source)
            if content.plain and content.framing == "frames":
                return list(_between_frames(content, step, source.size))
            if content.plain and content.framing == "text" and (start := _record_start(content)):
                return list(_between_lines(content, start, step, source.size))
    except (DamageError, OSError):
        pass  # Reading the file whole will report it.
    return []


def _record_start(content: Content) -> re.Pattern[bytes] | None:
    """Returns how each record begins, if the file's lines can be read apart."""
    head = _FILE_START.sub(b"", content.peek(_HEAD_BYTES), count=1)
    if OTLP_START.match(head):
        return OTLP_START
    is_message_list = _MESSAGE_LIST_START.match(head) and b'"role"' in head and b'"sessionId"' not in head
    return _MESSAGE_LIST_START if is_message_list else None


def _between_frames(content: Content, step: int, size: int) -> Iterator[int]:
    last = 0
    while content.offset < size:
        if content.offset - last >= step:
            yield (last := content.offset)
        length = int.from_bytes(content.peek(PREFIX_BYTES))
        if not 0 < length <= MAX_RECORD_BYTES:
            return
        content.advance(PREFIX_BYTES + length)


def _between_lines(content: Content, start: re.Pattern[bytes], step: int, size: int) -> Iterator[int]:
    while content.offset + step < size:
        content.advance(step)
        content.advance(len(content.peek_line()))
        if content.offset < size and start.match(content.peek(_HEAD_BYTES)):
            yield content.offset
