"""Reads the records of a file, and accounts for every byte that is in none of them.

Bytes that were not read are a loss, unless they are plainly something else: a program's other output, JSON
of another kind, or the tail of one of our own store's files that was never acknowledged.
"""

import os
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from otel_evals.errors import TraceError
from otel_evals.telemetry.files.agent_folders import OPENCODE_DATABASE
from otel_evals.telemetry.files.binary import read_frames, read_message
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.evidence import MISNAMED, NO_TRACE, why_lost
from otel_evals.telemetry.files.notes import Note, Notes
from otel_evals.telemetry.files.pieces import GARBLED, OTLP_START, Piece
from otel_evals.telemetry.files.problems import CutOffError, DamageError, LimitError
from otel_evals.telemetry.files.sources import TraceFile, unreadable
from otel_evals.telemetry.files.text import read_text
from otel_evals.telemetry.limits import MAX_DAMAGED_RECORDS, MAX_IDLE_PIECES
from otel_evals.telemetry.records import Batch

END = 1 << 62
"""An offset past the end of any content."""

ByteRange = tuple[int, int]
WHOLE: Sequence[ByteRange] = ((0, END),)

OnProgress = Callable[[int], None]
"""Is told how far reading has come, in bytes as stored."""

_TELLING_BYTES = 64 * 1024
_CUT_CHARACTER = "a character that is not UTF-8 ends a text, and was read as U+FFFD"


class FileRecord(Struct, gc=False):
    """The telemetry between two offsets of a file."""

    start: int
    stop: int
    size: int
    batch: Batch


def read_records(
    source: TraceFile, notes: Notes, ranges: Sequence[ByteRange] = WHOLE, reached: OnProgress | None = None
) -> Iterator[FileRecord]:
    """Yields the records that begin within `ranges`, which ascend and each begin at a record or at 0.

    All else goes to `notes`. Raises TraceError for a file that the user named and that gives nothing.
    """
    reader = _Reader(source, notes, whole=tuple(ranges[0]) == WHOLE[0])
    try:
        with source.open() as file:
            for record in reader.read(Content(file, source), ranges):
                yield record
                if reached:
                    reached(file.tell())
        reader.finish()
    except OSError as error:
        if not source.in_folder:
            raise unreadable(source.name, error) from None
        notes.add_loss("unreadable_file", Note(source, None, f"cannot be read: {error.strerror or error}"))


def _pieces(content: Content, ranges: Sequence[ByteRange]) -> Iterator[Piece | DamageError]:
    for start, stop in ranges:
        content.advance(max(0, start - content.offset))
        if content.framing == "text":
            yield from _whole_file(content) or read_text(content, stop)
        elif content.framing == "frames":
            yield from read_frames(content, stop)
        elif content.framing == "message":
            yield read_message(content)
        elif OPENCODE_DATABASE.fullmatch(os.path.basename(content.source.location)):
            from otel_evals.telemetry.files.opencode_database import read_sessions

            yield from read_sessions(content.source.location, start, stop)


def _whole_file(content: Content) -> list[Piece | DamageError] | None:
    is_ours = content.source.acknowledged is not None
    if content.offset or is_ours or OTLP_START.match(content.peek(64)):
        return None
    from otel_evals.telemetry.files.whole_files import read_whole_file  # OTLP starts faster without it.

    return read_whole_file(content)


class _Reader:
    """Keeps what was not read until the end, when it is known what kind of file this is."""

    def __init__(self, source: TraceFile, notes: Notes, *, whole: bool) -> None:
        self.source = source
        self.notes = notes
        self.is_trace = not whole or source.acknowledged is not None  # Only trace files are split.
        self.is_otlp = False
        self.is_binary = False
        self.damage: list[DamageError] = []
        self.others: dict[str, tuple[int, int]] = {}
        """For each kind of piece without telemetry, the offset of the first and their number."""
        self.depth = 0
        """The brackets that other text has left open. Below 0, it is the rest of a record."""

    def read(self, content: Content, ranges: Sequence[ByteRange]) -> Iterator[FileRecord]:
        self.is_binary = content.framing == "binary"
        try:
            yield from self._records(_pieces(content, ranges))
        except DamageError as damage:
            if not (content.damage and isinstance(damage, CutOffError)):
                self.damage.append(damage)
        if content.damage:
            self.damage.append(content.damage)

    def _records(self, pieces: Iterator[Piece | DamageError]) -> Iterator[FileRecord]:
        idle = 0
        for piece in pieces:
            if isinstance(piece, DamageError):
                self.damage.append(piece)
                if len(self.damage) >= MAX_DAMAGED_RECORDS:
                    reason = f"the rest was not read, after {MAX_DAMAGED_RECORDS:,} damaged records"
                    raise DamageError(piece.offset, reason, telemetry=piece.telemetry)
            elif (batch := piece.batch) is not None:
                self._note_flaws(piece, batch)
                if batch.spans or batch.logs or batch.defects:
                    idle = 0
                    yield FileRecord(piece.start, piece.stop, piece.size, batch)
                    continue
            else:
                self._note_other(piece)
            if not isinstance(piece, DamageError) and (idle := idle + 1) > MAX_IDLE_PIECES:
                reason = f"no telemetry in {MAX_IDLE_PIECES:,} lines or records in a row"
                raise LimitError(piece.start, reason, telemetry=False)

    def _note_other(self, piece: Piece) -> None:
        first, times = self.others.get(piece.kind, (piece.start, 0))
        self.others[piece.kind] = first, times + 1
        self.depth += piece.depth
        if self.depth < 0 and not self.damage and not self.is_otlp:
            reason = "this closes a record whose beginning is lost"
            self.damage.append(DamageError(piece.start, reason, telemetry=False))

    def _note_flaws(self, piece: Piece, batch: Batch) -> None:
        self.is_trace = True
        self.is_otlp = self.is_otlp or piece.kind == "otlp"
        if piece.encoding == "garbled":
            self.notes.add_loss("garbled_text", Note(self.source, piece.start, GARBLED))
        elif piece.encoding == "cut_character":
            self.notes.add(Note(self.source, piece.start, _CUT_CHARACTER))
        if not batch.defects:
            return
        for message, stray in dict.fromkeys((d.message, d.stray or not d.trace_id) for d in batch.defects):
            if stray:  # With no trace id, it may have been a run of its own.
                self.notes.add_loss("unreadable_span", Note(self.source, piece.start, message))
            else:
                self.notes.add(Note(self.source, piece.start, message))

    def finish(self) -> None:
        if not self.source.name.endswith(".pb"):  # A protobuf request begins with a line feed.
            self.others.pop("blank", None)
        if not self.source.in_folder:
            for damage in self.damage:
                if isinstance(damage, LimitError):
                    raise TraceError(str(self._note_of(damage)))
        if self.is_trace:
            self._account_for_the_rest()
        elif self.damage or self.others or self.is_binary:
            self._account_for_the_file()
        else:
            self.notes.add(Note(self.source, None, "the file is empty"))

    def _account_for_the_rest(self) -> None:
        """Records each unread part of a trace file as a loss or a note.

        OTLP files hold nothing but JSON, so other text in one is damage. Console output holds anything.
        """
        for damage in self.damage:
            if self._was_never_acknowledged(damage):
                text = "the last record is half-written. It was never acknowledged, and is left out"
                self.notes.add(Note(self.source, damage.offset, text))
            else:
                self.notes.add_loss(damage.kind, self._note_of(damage))
        only_json = self.is_otlp or self.source.acknowledged is not None
        for kind, (offset, times) in self.others.items():
            if kind == "unknown_span":
                text = "this JSON holds the ids of a span, but is in no known format"
                self.notes.add_loss("unreadable_span", Note(self.source, offset, text), times)
            elif only_json and kind == "other_text":
                text = "not valid JSON, in a file of OTLP records"
                self.notes.add_loss(DamageError.kind, Note(self.source, offset, text), times)
            elif only_json and kind == "other_json":
                self.notes.add(Note(self.source, offset, "skipped JSON that is not telemetry"))

    def _was_never_acknowledged(self, damage: DamageError) -> bool:
        acknowledged = self.source.acknowledged
        half_written = isinstance(damage, CutOffError) and damage.half_written
        return half_written and acknowledged is not None and damage.offset >= acknowledged

    def _account_for_the_file(self) -> None:
        """Decides on a file that is not empty and gave no telemetry."""
        kind, note = "unreadable_file", None
        if damage := next((damage for damage in self.damage if damage.telemetry), None):
            kind, note = damage.kind, self._note_of(damage)
        else:
            all_json = not (self.damage or self.is_binary or self.others.keys() & {"other_text", "blank"})
            reason = why_lost(self.source, all_json=all_json)
            if reason == MISNAMED and self.damage:
                note = self._note_of(self.damage[0])
            elif reason and (self.source.in_folder or reason != MISNAMED):
                note = Note(self.source, None, reason)
        if not self.source.in_folder:
            offset = min((first for first, _ in self.others.values()), default=None)
            raise TraceError(str(self._with_advice(note or Note(self.source, offset, NO_TRACE))))
        if note:
            self.notes.add_loss(kind, self._with_advice(note))
        else:
            self.notes.add(Note(self.source, None, "skipped, not a trace file"))

    def _with_advice(self, note: Note) -> Note:
        """Adds the list of formats to a note that says that the file is in none of them."""
        if not note.text.endswith("known format"):
            return note
        from otel_evals.telemetry.files.resemblance import advice_on

        with self.source.open() as file:
            head = Content(file, self.source).peek(_TELLING_BYTES)
        return Note(self.source, note.offset, f"{note.text}. {advice_on(head)}")

    def _note_of(self, damage: DamageError) -> Note:
        return Note(self.source, damage.offset, damage.reason)
