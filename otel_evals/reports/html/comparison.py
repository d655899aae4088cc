"""Aligns a run with the passing runs that are most like it, and says how each pair of steps differs."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from heapq import nsmallest
from itertools import groupby, starmap
from operator import eq

from msgspec import Struct, field

from otel_evals.coding.repeats import canonical, without_timings
from otel_evals.coding.tools import kind_of
from otel_evals.model.results import RunResult
from otel_evals.model.text import printable
from otel_evals.reports.html.drawing import Room
from otel_evals.reports.html.outline import Aspect, EntryKind, OutlineEntry
from otel_evals.reports.html.text_changes import TextChange, shared_ends, text_changes

_MOST_CANDIDATES = 20
_LONGEST_EQUAL_STRETCH, _KEPT_OF_A_STRETCH = 30, 3
_UNPAIRED_WEIGHT = 3
_ASPECTS: tuple[Aspect, ...] = ("agent", "arguments", "status", "result", "words", "overlap")
_NAMES = {"arguments": "args", "words": ""}
# Each pairs up what the ones before it left over.
_LIKENESSES: tuple[Callable[[OutlineEntry], Hashable], ...] = (
    lambda entry: (entry.kind, entry.tool, entry.keys.get("arguments"), entry.keys.get("words")),
    lambda entry: (entry.kind, entry.tool, entry.purpose),
    lambda entry: (entry.kind, entry.tool),
)

Outline = Sequence[OutlineEntry]
_Place = tuple[EntryKind, int | None]
_Pair = tuple[OutlineEntry | None, OutlineEntry | None]


class _AlignedRow(Struct, omit_defaults=True, gc=False):
    """An entry of each run, or of only one. `own` and `other` are their numbers."""

    kind: EntryKind = "step"
    tool: str = ""
    own: int | None = None
    other: int | None = None
    differs: tuple[Aspect, ...] = ()
    changes: list[TextChange] = field(default_factory=list)


class Alignment(Struct, gc=False):
    """A run beside one that passed."""

    other: str
    rows: list[_AlignedRow | int]
    """A number stands for so many equal rows that are left out."""
    more: int
    """How many further rows there was no room for."""


def alignments(
    runs: Sequence[RunResult], outlines: Mapping[str, Outline], room: Room
) -> dict[str, list[Alignment]]:
    """Returns, for each run of a case in which something did not pass, the most alike passing runs first."""
    outlined = [run for run in runs if run.id in outlines]
    troubled = [run for run in outlined if is_troubled(run)]
    passing = sorted((run for run in outlined if run.verdict == "pass"), key=is_troubled)
    features = {run.id: _features(outlines[run.id]) for run in passing if troubled}
    found = {}
    for run in troubled:
        # Runs of the same dataset row were asked the same.
        others = sorted((one for one in passing if one is not run), key=lambda one: one.row != run.row)
        own = _features(outlines[run.id])
        distances = {one.id: _distance(own, features[one.id]) for one in others[:_MOST_CANDIDATES]}
        found[run.id] = [
            _alignment(outlines[run.id], outlines[other], other, _pointed(run, outlines[run.id]), room)
            for other in nsmallest(room.comparisons, distances, key=distances.__getitem__)
        ]
    return found


def _pointed(run: RunResult, outline: Outline) -> set[_Place]:
    """Returns the entries that checks point at. The last answer is always among them."""
    checks = [check for check in run.checks if check.outcome != "pass"]
    turns = {check.turn for check in checks if check.turn} | {outline[-1].number}
    steps = {number for check in checks for number in check.steps}
    return {*(("step", number) for number in steps), *(("answer", number) for number in turns)}


def is_troubled(run: RunResult) -> bool:
    """Returns whether the run did not pass, or passed with a warning."""
    return run.verdict != "pass" or any(check.outcome != "pass" for check in run.checks)


def _features(outline: Outline) -> Counter[Hashable]:
    """Counts what a run holds, whatever the order, which is far quicker to compare than to align it."""
    counts = Counter[Hashable]((entry.tool, *key) for entry in outline for key in entry.keys.items())
    counts.update([(entry.kind, entry.tool) for entry in outline] * _UNPAIRED_WEIGHT)
    return counts


def _distance(own: Counter[Hashable], other: Counter[Hashable]) -> int:
    return own.total() + other.total() - 2 * (own & other).total()


def _alignment(
    own: Outline, other: Outline, other_id: str, pointed: Collection[_Place], room: Room
) -> Alignment:
    pairs = list(_paired(own, other, _LIKENESSES))
    rows = [_aligned_row(pair, pointed) for pair in pairs]
    unequal = {at: (row.kind, row.own) in pointed for at, row in enumerate(rows) if row.differs}
    for at in sorted(unequal, key=unequal.__getitem__, reverse=True)[: room.changes]:
        rows[at].changes = list(_changes(pairs[at], rows[at].differs, unequal[at]))
    folded = list(_folded(rows))
    most = 2 * room.steps
    return Alignment(printable(other_id), folded[:most], len(folded[most:]))


def _paired(
    own: Outline, other: Outline, likenesses: Sequence[Callable[[OutlineEntry], Hashable]]
) -> Iterator[_Pair]:
    if not (own and other and likenesses):
        yield from ((entry, None) for entry in own)
        yield from ((None, entry) for entry in other)
        return
    likeness, *looser = likenesses
    left, right = list(map(likeness, own)), list(map(likeness, other))
    head, tail = shared_ends(left, right)
    matcher = SequenceMatcher(
        None, left[head : len(left) - tail], right[head : len(right) - tail], autojunk=False
    )
    yield from zip(own[:head], other[:head], strict=True)
    for kind, start, stop, other_start, other_stop in matcher.get_opcodes():
        block = own[head + start : head + stop], other[head + other_start : head + other_stop]
        yield from zip(*block, strict=True) if kind == "equal" else _paired(*block, looser)
    yield from zip(own[len(own) - tail :], other[len(other) - tail :], strict=True)


def _aligned_row(pair: _Pair, pointed: Collection[_Place]) -> _AlignedRow:
    own, other = pair
    entry = own or other
    assert entry
    row = _AlignedRow(entry.kind, entry.tool, own.number if own else None, other.number if other else None)
    if own and other:
        is_pointed = (own.kind, own.number) in pointed
        row.differs = tuple(aspect for aspect in _ASPECTS if _differ(own, other, aspect, is_pointed))
    return row


def _differ(own: OutlineEntry, other: OutlineEntry, aspect: Aspect, is_pointed: bool) -> bool:
    """Returns whether both recorded the aspect, and differ in it by more than good runs do by chance."""
    if aspect not in own.keys or aspect not in other.keys or own.keys[aspect] == other.keys[aspect]:
        return False
    if aspect == "result" and not _times_count(own, is_pointed):
        return not _differ_only_in_timings(canonical(own.values[aspect]), canonical(other.values[aspect]))
    return aspect != "overlap" or is_pointed


def _times_count(entry: OutlineEntry, is_pointed: bool) -> bool:
    """Returns whether a time in the result may be what broke a rule, as that of a booking can be."""
    return is_pointed and kind_of(entry.tool) == "other"


def _differ_only_in_timings(own: str, other: str) -> bool:
    if own == other or own.count("\n") != other.count("\n"):  # If equal, they differ in a masked secret.
        return False
    pairs = zip(own.split("\n"), other.split("\n"), strict=True)
    return all(starmap(_equal_but_for_timings, pairs))


def _equal_but_for_timings(own: str, other: str) -> bool:
    return own == other or without_timings(own) == without_timings(other)


def _changes(pair: _Pair, aspects: Sequence[Aspect], is_pointed: bool) -> Iterator[TextChange]:
    own, other = pair
    assert own
    assert other
    for aspect in (aspect for aspect in aspects if aspect in own.values and aspect in other.values):
        is_loose = aspect == "result" and not _times_count(own, is_pointed)
        are_alike = _equal_but_for_timings if is_loose else eq
        yield from text_changes(
            _NAMES.get(aspect, aspect), own.values[aspect], other.values[aspect], are_alike
        )


def _folded(rows: Sequence[_AlignedRow]) -> Iterator[_AlignedRow | int]:
    """Yields the rows, with a count in place of the middle of each long stretch of equal ones."""
    for is_equal, group in groupby(rows, lambda row: bool(row.own and row.other and not row.differs)):
        stretch = list(group)
        if is_equal and len(stretch) > _LONGEST_EQUAL_STRETCH:
            yield from stretch[:_KEPT_OF_A_STRETCH]
            yield len(stretch) - 2 * _KEPT_OF_A_STRETCH
            yield from stretch[-_KEPT_OF_A_STRETCH:]
        else:
            yield from stretch
