"""Finds the places in which two recorded values differ, and cuts each out with a little of its context."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice, takewhile
from operator import eq
from typing import Any, TypeVar

from msgspec import Struct

from otel_evals.model.text import printable
from otel_evals.reports.html.texts import lines

_MOST_CHANGES = 3
_MOST_LINES = 2_000
_CONTEXT, _LONGEST_CHANGE = 80, 240
_WORD = re.compile(r"\d+\.\d+|\w+|\W")
_ABSENT = object()

_T = TypeVar("_T")


class TextChange(Struct, omit_defaults=True, gc=False):
    """One place where the values differ: `own` and `other` each stand between `before` and `after`."""

    name: str
    before: str
    own: str
    other: str
    after: str


def text_changes(name: str, own: Any, other: Any, are_alike: Callable[[str, str], bool]) -> list[TextChange]:
    """Returns the first few differences, but none that is only between lines that `are_alike`."""
    found = (
        change
        for key, own_text, other_text in _paired_texts(name, own, other)
        for change in _line_changes(key, own_text, other_text, are_alike)
    )
    return list(islice(found, _MOST_CHANGES))


def shared_ends(
    left: Sequence[_T], right: Sequence[_T], are_alike: Callable[[_T, _T], bool] = eq
) -> tuple[int, int]:
    """Returns how many like items two sequences start with, and how many of the rest they end with."""
    head = sum(takewhile(bool, map(are_alike, left, right)))
    return head, sum(takewhile(bool, map(are_alike, reversed(left[head:]), reversed(right[head:]))))


def _paired_texts(name: str, own: Any, other: Any) -> Iterator[tuple[str, str, str]]:
    """Yields the two values as text under their name or, for mappings, those of each key."""
    if isinstance(own, dict) and isinstance(other, dict):
        for key in own | other:
            inner = printable(f"{name}.{key}", 80)
            yield from _paired_texts(inner, own.get(key, _ABSENT), other.get(key, _ABSENT))
    elif isinstance(own, str) and isinstance(other, str):
        yield name, own, other
    else:  # With quotes, since rules tell "1" from 1.
        yield name, _as_json(own), _as_json(other)


def _as_json(value: Any) -> str:
    return "" if value is _ABSENT else json.dumps(value, ensure_ascii=False, default=str, indent=1)


def _line_changes(
    name: str, own: str, other: str, are_alike: Callable[[str, str], bool]
) -> Iterator[TextChange]:
    if own == other:
        return
    own_lines, other_lines = own.split("\n", _MOST_LINES), other.split("\n", _MOST_LINES)
    for _, start, stop, other_start, other_stop in SequenceMatcher(
        None, own_lines, other_lines
    ).get_opcodes():
        left, right = own_lines[start:stop], other_lines[other_start:other_stop]
        head, tail = shared_ends(left, right, are_alike)
        left, right = left[head : len(left) - tail], right[head : len(right) - tail]
        if left or right:
            yield _trimmed(name, "\n".join(left), "\n".join(right))


def _trimmed(name: str, own: str, other: str) -> TextChange:
    """Returns the change without the words that both texts start and end with."""
    left, right = _WORD.findall(own), _WORD.findall(other)
    head, tail = shared_ends(left, right)
    before, after = "".join(left[:head]), "".join(left[len(left) - tail :])
    return TextChange(
        name,
        lines(before if len(before) <= _CONTEXT else f"…{before[-_CONTEXT:]}"),
        _both_ends(own[len(before) : len(own) - len(after)]),
        _both_ends(other[len(before) : len(other) - len(after)]),
        lines(after if len(after) <= _CONTEXT else f"{after[:_CONTEXT]}…"),
    )


def _both_ends(text: str) -> str:
    half = _LONGEST_CHANGE // 2
    return lines(text if len(text) <= _LONGEST_CHANGE else f"{text[:half]} […] {text[-half:]}")
