"""Remarks on places in files."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from msgspec import Struct, field

from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.problems import DamageError
from otel_evals.telemetry.files.sources import Source
from otel_evals.telemetry.limits import MIB

MAX_NOTES = 20


class Note(Struct, frozen=True, gc=False):
    source: Source
    offset: int | None
    text: str


class Notes(Struct):
    """The first few notes, and how many there were."""

    first: list[Note] = field(default_factory=list)
    count: int = 0

    def add(self, note: Note) -> None:
        self.extend(Notes([note], 1))

    def extend(self, other: "Notes") -> None:
        self.first += other.first[: MAX_NOTES - len(self.first)]
        self.count += other.count


def describe(notes: Sequence[Note]) -> list[str]:
    """Lines are counted only now, since a worker that starts mid-file cannot know them."""
    lines = []
    for source, neighbours in groupby(notes, key=lambda note: note.source):
        here = list(neighbours)
        places = _places(source, sorted({note.offset for note in here if note.offset is not None}))
        lines += [f"{source.name}{places.get(note.offset, '')}: {note.text}" for note in here]
    return lines


def _places(source: Source, offsets: list[int]) -> dict[int | None, str]:
    places: dict[int | None, str] = {offset: f", byte {offset}" for offset in offsets}
    if not offsets:
        return places
    with suppress(DamageError, OSError), source.open() as file:
        content = Content(file, source.size)
        line, line_start = 1, 0
        for offset in offsets if content.framing == "text" else ():
            while chunk := content.peek(min(MIB, offset - content.offset)):
                if breaks := chunk.count(b"\n"):
                    line, line_start = line + breaks, content.offset + chunk.rindex(b"\n") + 1
                content.advance(len(chunk))
            column = f", column {offset - line_start + 1}" if offset > line_start else ""
            places[offset] = f", line {line}{column}"
    return places
