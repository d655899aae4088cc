"""Reads transcripts, and the other files whose lines make sense only together."""

import codecs
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from otel_evals.telemetry import json_text
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.pieces import GARBLED, Piece, encoding_state
from otel_evals.telemetry.files.problems import CutOffError, DamageError
from otel_evals.telemetry.files.sources import TraceFile
from otel_evals.telemetry.formats import langsmith
from otel_evals.telemetry.formats import registry as exports
from otel_evals.telemetry.json_text import JsonError
from otel_evals.telemetry.limits import MAX_DAMAGED_RECORDS, MAX_RECORD_BYTES, MIB
from otel_evals.telemetry.records import Batch
from otel_evals.telemetry.transcripts import claude_code, message_lines, registry
from otel_evals.telemetry.transcripts.registry import TranscriptFormat
from otel_evals.telemetry.transcripts.transcript import Transcript

_BLANKS = b" \t\r\n\x1a"
_CLAUDE_CODE_STARTS = (b'{"parentUuid":', b'{"type":"file-history-', b'{"type":"queue-operation"')
_STRAY_LINE = "a line of a transcript stands among other text, and was read without the lines around it"
_UNREADABLE_COMPANION = "the file of a sub-agent could not be read"


def read_whole_file(content: Content) -> list[Piece | DamageError] | None:
    """Returns all of the file as one piece after its damaged lines, or None if it is no such file."""
    opening = _opening_lines(content)
    if not opening and (records := _records_back_to_back(content)):
        batch = read_conversations(records, content.peek(MAX_RECORD_BYTES), content.source, 0) or Batch()
        return [Piece(0, content.source.size, "foreign", batch, content.source.size)]
    lines = Lines(content)
    if (format_ := _line_format(content, opening)) is not None:
        transcript = format_.read(lines)
        batch = _to_batch(format_, transcript, content.source, content.source.name, lines.checksum)
    elif any(isinstance(line, dict) and langsmith.needs_its_file(line) for line in opening):
        batch = exports.read([line for line in lines if line is not None]) or Batch()
    else:
        return None
    return [*lines.damage, Piece(0, content.offset, "foreign", batch, content.offset)]


def read_conversations(document: Any, data: bytes, source: TraceFile, offset: int) -> Batch | None:
    """Returns the spans of the transcripts in one JSON value, or None if it holds none."""
    conversations = registry.conversations_in(document)
    if not conversations:
        return None
    batch, checksum = Batch(), zlib.crc32(data.strip())
    for number, (format_, records) in enumerate(conversations):
        name = (
            source.name + (f"@{offset}" if offset else "") + (f"[{number}]" if len(conversations) > 1 else "")
        )
        transcript = format_.read(records)
        if (
            offset
            and format_.ONE_PER_FILE
            and transcript.turns
            and type(document) is dict
            and "messages" not in document
        ):
            transcript.add_gap(_STRAY_LINE)
        batch.extend(_to_batch(format_, transcript, source, name, checksum + number))
    return batch


def _to_batch(
    format_: TranscriptFormat, transcript: Transcript, source: TraceFile, name: str, checksum: int
) -> Batch:
    beside = []
    for companion in source.companions:
        if (child := read_transcript(companion)) is not None:
            beside.append(child)
        elif companion.size:
            transcript.add_gap(_UNREADABLE_COMPANION)
    return registry.to_batch(format_, transcript, beside, name, checksum)


def read_transcript(source: TraceFile) -> Transcript | None:
    """Returns the one conversation in a file, or None if it cannot be read."""
    try:
        with source.open() as file:
            content = Content(file, source)
            if (format_ := _line_format(content, _opening_lines(content))) is not None:
                transcript = format_.read(Lines(content))
            else:
                ((format_, records),) = registry.conversations_in(
                    json_text.parse(content.peek(MAX_RECORD_BYTES))
                )
                transcript = format_.read(records)
    except (OSError, DamageError, JsonError, ValueError):
        return None
    folder, transcript.file_name = os.path.split(source.location)
    transcript.folder_name = os.path.basename(folder)
    return transcript


def _opening_lines(content: Content) -> list[Any]:
    """Returns the first few objects that have a line to themselves."""
    *whole, last = (
        (head := content.peek(MIB // 4)).removeprefix(codecs.BOM_UTF8).split(b"\n", registry.RECORDS_TRIED)
    )
    is_whole = len(head) < MIB // 4 and len(whole) < registry.RECORDS_TRIED
    return list(_objects([*whole, last] if is_whole else whole))


def _records_back_to_back(content: Content) -> list[Any] | None:
    """Returns the lines of a transcript that are no longer one a line, as after `jq .`, or else None."""
    opening = list(islice(_values_in(json_text.decode_text(content.peek(MIB // 4))), registry.RECORDS_TRIED))
    format_ = registry.format_of(opening) if len(opening) > 1 else None
    if format_ is None or format_ is message_lines or not format_.ONE_PER_FILE:
        return None
    try:
        return msgspec.json.Decoder().decode_lines(json_text.decode_text(content.peek(MAX_RECORD_BYTES)))
    except (ValueError, RecursionError) as error:
        raise DamageError(0, f"not valid JSON: {error}") from None


def _values_in(text: str) -> Iterator[Any]:
    """Yields the objects with which the text starts."""
    decoder = json.JSONDecoder()
    with suppress(ValueError, RecursionError):
        while (text := text.lstrip()).startswith("{"):
            value, end = decoder.raw_decode(text)
            yield value
            text = text[end:]


def _objects(lines: Iterable[bytes]) -> Iterator[Any]:
    for line in lines:
        if line.startswith(b"{") and line.rstrip().endswith(b"}"):
            try:
                yield json_text.parse(line)
            except JsonError:
                continue


def _line_format(content: Content, opening: list[Any]) -> TranscriptFormat | None:
    format_ = registry.format_of(opening)
    if format_ is None:  # A pasted picture makes a line of several megabytes.
        head = content.peek(32).removeprefix(codecs.BOM_UTF8)
        return claude_code if head.startswith(_CLAUDE_CODE_STARTS) else None
    if format_ is message_lines and not (content.holds_json_lines and message_lines.recognises(opening[0])):
        return None  # A program may print its messages among a console exporter's spans.
    return format_ if format_.ONE_PER_FILE else None


class Lines:
    """The JSON value of each line. A damaged line is None, which makes a gap where it stood."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self.damage: list[DamageError] = []
        self.checksum = 0

    def __iter__(self) -> Iterator[Any]:
        content = self._content
        while len(self.damage) < MAX_DAMAGED_RECORDS and (line := content.peek_line()):
            start = content.offset
            if content.plain and start >= content.source.size:
                return  # A session that is still being written must give the same run when it is read again.
            content.advance(len(line))
            if text := line.removeprefix(codecs.BOM_UTF8).strip(_BLANKS):
                self.checksum = zlib.crc32(text, self.checksum)
                yield self._value(text, start, is_ended=line.endswith(b"\n"))

    def _value(self, text: bytes, start: int, *, is_ended: bool) -> Any:
        try:
            value = json_text.parse(text)
        except JsonError as error:
            torn = CutOffError(start, half_written=True)
            self.damage.append(DamageError(start, f"not valid JSON: {error.reason}") if is_ended else torn)
            return None
        if encoding_state(text) == "garbled":
            self.damage.append(DamageError(start, GARBLED))
        return value
