"""Collects the notes and losses of reading files, and words their positions."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct, field

from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.problems import DamageError
from otel_evals.telemetry.files.sources import TraceFile
from otel_evals.telemetry.limits import MIB
from otel_evals.telemetry.losses import Loss

MAX_NOTES = 20


class Note(Struct, frozen=True, gc=False):
    """A remark on a file, or on an offset in its content."""

    source: TraceFile
    offset: int | None
    text: str

    def __str__(self) -> str:
        return f"{_positions([self])[self]}: {self.text}"


class Notes(Struct):
    """The first few notes and their number, and the first loss of each kind in each file with theirs."""

    first: list[Note] = field(default_factory=list)
    count: int = 0
    lost: dict[tuple[str, str], tuple[Note, int]] = field(default_factory=dict)

    def add(self, note: Note) -> None:
        self.extend(Notes([note], 1))

    def add_loss(self, kind: str, note: Note, times: int = 1) -> None:
        first, before = self.lost.get((note.source.location, kind), (note, 0))
        self.lost[note.source.location, kind] = first, before + times

    def extend(self, other: "Notes") -> None:
        self.first += other.first[: MAX_NOTES - len(self.first)]
        self.count += other.count
        for (_, kind), (note, times) in other.lost.items():
            self.add_loss(kind, note, times)

    def describe(self) -> tuple[list[str], list[Loss]]:
        """Returns the notes as text, and the losses. This reads the files again, to count their lines."""
        positions = _positions([*self.first, *(note for note, _ in self.lost.values())])
        warnings = [f"{positions[note]}: {note.text}" for note in self.first]
        losses = [Loss(kind, positions[n], n.text, times) for (_, kind), (n, times) in self.lost.items()]
        return warnings, losses


def _positions(notes: Iterable[Note]) -> dict[Note, str]:
    """Lines are counted only now, since a worker that starts mid-file cannot know them."""
    by_source = defaultdict(list)
    for note in notes:
        by_source[note.source].append(note)
    positions: dict[Note, str] = {}
    for source, here in by_source.items():
        places = _places(source, sorted({note.offset for note in here if note.offset is not None}))
        positions |= {note: source.name + places.get(note.offset, "") for note in here}
    return positions


def _places(source: TraceFile, offsets: list[int]) -> dict[int | None, str]:
    places: dict[int | None, str] = {offset: f", byte {offset}" for offset in offsets}
    if not offsets:
        return places
    with suppress(DamageError, OSError), source.open() as file:
        content = Content(file, source)
        line, line_start = 1, 0
        for offset in offsets if content.framing == "text" else ():
            while chunk := content.peek(min(MIB, offset - content.offset)):
                if breaks := chunk.count(b"\n"):
                    line, line_start = line + breaks, content.offset + chunk.rindex(b"\n") + 1
                content.advance(len(chunk))
            column = f", column {offset - line_start + 1}" if offset > line_start else ""
            places[offset] = f", line {line}{column}"
    return places
