"""The records of a file, and what becomes of whatever else is in it."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from otel_evals.errors import TraceError
from otel_evals.telemetry.files.binary import read_frames, read_message
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.notes import Note, Notes, describe
from otel_evals.telemetry.files.pieces import Piece
from otel_evals.telemetry.files.problems import CutOffError, DamageError, UnrecognisedError
from otel_evals.telemetry.files.sources import Source, unreadable
from otel_evals.telemetry.files.text import read_text
from otel_evals.telemetry.limits import MAX_IDLE_PIECES
from otel_evals.telemetry.records import Batch, Defect

END = 1 << 62
"""An offset past the end of any content."""

Range = tuple[int, int]
WHOLE: Sequence[Range] = ((0, END),)

Reached = Callable[[int], None]
"""Is told how far reading has come, in bytes as stored."""

_NO_TRACE = "not a trace file: found neither OTLP nor any other known format"
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.zst", ".7z", ".xz", ".bz2", ".lz4")
_PACKED = "an archive, or a compression other than gzip and zstd. Unpack it if it holds traces"
_GARBLED = "text that is not UTF-8 was read as U+FFFD. If accents are affected, save the file as UTF-8"


class Record(Struct, gc=False):
    start: int
    stop: int
    size: int
    batch: Batch


def read_records(
    source: Source, notes: Notes, ranges: Sequence[Range] = WHOLE, reached: Reached | None = None
) -> Iterator[Record]:
    """The records that begin within `ranges`, which ascend and each begin at a record or at 0."""
    reader = _Reader(source, notes, from_start=ranges[0][0] == 0)
    try:
        with source.open() as file:
            for record in reader.read(Content(file, source.size), ranges):
                yield record
                if reached:
                    reached(file.tell())
    except DamageError as damage:
        reader.stop_at(damage)
    except OSError as error:
        raise unreadable(source.name, error) from None


def _pieces(content: Content, ranges: Sequence[Range]) -> Iterator[Piece]:
    for start, stop in ranges:
        content.advance(max(0, start - content.offset))
        if content.framing == "text":
            yield from read_text(content, stop)
        elif content.framing == "frames":
            yield from read_frames(content, stop)
        elif content.framing == "message":
            yield from read_message(content)


class _Reader:
    """OTLP files hold nothing but JSON, so other text in one is damage. Console output may hold anything."""

    def __init__(self, source: Source, notes: Notes, *, from_start: bool) -> None:
        self.source = source
        self.notes = notes
        self.is_trace = not from_start
        self.is_otlp = False
        self.first_other: dict[str, int] = {}

    def read(self, content: Content, ranges: Sequence[Range]) -> Iterator[Record]:
        idle = 0
        for piece in _pieces(content, ranges):
            batch = piece.batch
            self._classify(piece)
            if batch is not None and (batch.spans or batch.logs or batch.defects):
                idle = 0
                yield Record(
                    piece.start, piece.stop, piece.size, self._with_defects_noted(batch, piece.start)
                )
            elif batch is None and (idle := idle + 1) > MAX_IDLE_PIECES:
                raise UnrecognisedError(
                    piece.start, f"no telemetry in {MAX_IDLE_PIECES:,} lines or records in a row"
                )
        if content.ends_early and not content.peek(1):
            raise CutOffError(content.offset)
        if self.is_trace:
            return
        if self.source.name.lower().endswith(_ARCHIVES):
            self._pass_over(Note(self.source, None, _PACKED), _PACKED)
        elif content.framing == "binary" or self.first_other:
            self._pass_over(Note(self.source, min(self.first_other.values(), default=None), _NO_TRACE))
        else:
            self.notes.add(Note(self.source, None, "the file is empty"))

    def _classify(self, piece: Piece) -> None:
        if piece.batch is not None:
            self.is_trace = True
            if piece.garbled:
                self.notes.add(Note(self.source, piece.start, _GARBLED))
        if piece.kind == "otlp" and not self.is_otlp:
            self.is_otlp = True
            if "other_json" in self.first_other:
                self._note_other_json(self.first_other["other_json"])
        elif piece.kind in ("other_json", "other_text"):
            self.first_other.setdefault(piece.kind, piece.start)
            if self.is_otlp and piece.kind == "other_json":
                self._note_other_json(piece.start)
        if self.is_otlp and "other_text" in self.first_other:
            raise DamageError(self.first_other["other_text"], "not valid JSON, in a file of OTLP records")

    def _note_other_json(self, offset: int) -> None:
        self.notes.add(Note(self.source, offset, "skipped JSON that is not telemetry"))

    def _with_defects_noted(self, batch: Batch, offset: int) -> Batch:
        if batch.defects:
            for message in dict.fromkeys(defect.message for defect in batch.defects):
                self.notes.add(Note(self.source, offset, message))
            # What names no trace stands as a run of its own, which can never pass.
            unknown = f"{self.source.name}@{offset}"
            batch.defects = [Defect(defect.trace_id or unknown, defect.message) for defect in batch.defects]
        return batch

    def stop_at(self, damage: DamageError) -> None:
        note = Note(self.source, damage.offset, damage.reason)
        if isinstance(damage, CutOffError):
            # A writer killed in its first record must not make a whole folder unreadable.
            if self.is_trace or (damage.telemetry and damage.appended and self.source.in_folder):
                self.notes.add(
                    Note(self.source, damage.offset, "the last record is half-written, and is left out")
                )
                return None
            if not damage.telemetry:
                return self._pass_over(note)
        elif isinstance(damage, UnrecognisedError) and not self.is_trace:
            return self._pass_over(note)
        raise TraceError(*describe([note])) from None

    def _pass_over(self, note: Note, briefly: str = "not a trace file") -> None:
        if not self.source.in_folder:
            raise TraceError(*describe([note])) from None
        self.notes.add(Note(self.source, None, f"skipped, {briefly}"))
