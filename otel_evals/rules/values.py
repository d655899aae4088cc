"""Whether a recorded value is what a case expects: literals, subsets of keys, and the $ operators.

Answers have three values. None means that the part which was cut off or not recorded decides.
"""

import fnmatch
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import Any
from unicodedata import normalize

from otel_evals.coding.edits.paths import with_braces_opened
from otel_evals.model.text import as_text
from otel_evals.rules.time_limit import time_limited

ABSENT: Any = object()
"""Stands for a key that is known not to be there."""


def every(answers: Iterable[bool | None]) -> bool | None:
    verdict: bool | None = True
    for answer in answers:
        if answer is None:
            verdict = None
        elif not answer:
            return False
    return verdict


def some(answers: Iterable[bool | None]) -> bool | None:
    verdict: bool | None = False
    for answer in answers:
        if answer:
            return True
        if answer is None:
            verdict = None
    return verdict


def nfc(text: str) -> str:
    return text if text.isascii() else normalize("NFC", text)


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text or "{" in text


@cache
def glob_matcher(*globs: str) -> Callable[[str], bool]:
    """Whether a text is one of the globs, or matches one as a whole. `*` crosses slashes and lines."""
    names = frozenset(map(nfc, with_braces_opened(*globs)))
    wild = [fnmatch.translate(name) for name in names if is_glob(name)]
    if not wild and all(name.isascii() for name in names):
        return names.__contains__
    expression = re.compile("|".join([*wild, *map(re.escape, names)]))
    return lambda text: expression.fullmatch(nfc(text)) is not None


def identity(value: Any) -> Hashable:
    """Equal for equal JSON values: 1 is 1.0, but neither true nor "1". Key order does not count."""
    tokens: list[Hashable] = []
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            keys = sorted(item, key=str)
            tokens.append((dict, *keys))
            stack += [item[key] for key in keys]
        elif isinstance(item, list):
            tokens.append((list, len(item)))
            stack += item
        else:
            tokens.append(
                nfc(item) if isinstance(item, str) else (bool, item) if type(item) is bool else item
            )
    return tuple(tokens)


def fits(written: Any, value: Any, partial: bool = False) -> bool | None:
    """`partial` says that a mapping may lack keys, or that any other value was cut short."""
    if isinstance(written, dict):
        if not written:
            return isinstance(value, dict) or (None if partial else False)
        return every([_fits_entry(key, inner, value, partial) for key, inner in written.items()])
    if partial:
        return False if isinstance(value, dict) else None
    if isinstance(written, str):
        return isinstance(value, str) and (written == value or nfc(written) == nfc(value))
    if isinstance(written, list):
        return isinstance(value, list) and len(value) == len(written) and every(map(fits, written, value))
    return bool(written == value) and isinstance(written, bool) == isinstance(value, bool)


def fits_result(written: Any, result: Any, partial: bool) -> bool | None:
    """Frameworks record the same result as text or as the value that it spells, so either may fit."""
    if partial:
        return fits(written, as_text(result), True)
    if fits(written, result):
        return True
    if isinstance(result, str):
        return fits(written, _spelt_value(result))
    if isinstance(written, str):
        return _exact(_spelt_value(written), result, False)
    # The operators on text have already read a mapping as text.
    return not isinstance(result, dict) and any(fits(written, text) for text in _json_spellings(result))


def _spelt_value(text: str) -> Any:
    """The value that a text spells, or else the text. `True` is how Python's str() writes one."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text


def _json_spellings(value: Any) -> Iterator[str]:
    """As Python writes JSON, and as JavaScript does. The spacing that was recorded is lost in parsing."""
    yield as_text(value)
    if isinstance(value, list | dict):
        yield json.dumps(value, ensure_ascii=False, default=str, separators=(",", ":"))


def _fits_entry(key: str, written: Any, value: Any, partial: bool) -> bool | None:
    if key in OPERATORS:
        if value is ABSENT and key not in ("$absent", "$in"):
            return False
        return OPERATORS[key](written, value, partial)
    if not isinstance(value, dict):
        return None if partial else False
    if key in value:
        return fits(written, value[key])
    if not key.isascii():
        for other in value:
            if nfc(other) == nfc(key):
                return fits(written, value[other])
    return None if partial else fits(written, ABSENT)


def _texts(value: Any) -> Iterator[str]:
    """A value as text and, since JSON escapes quotes and line ends, each text inside it. Null has none."""
    if value is not None:
        yield from map(nfc, _json_spellings(value))
    stack = [value] if isinstance(value, list | dict) else []
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield nfc(item)
        elif isinstance(item, list | dict):
            stack += item.values() if isinstance(item, dict) else item


def _exact(written: Any, value: Any, partial: bool) -> bool | None:
    if not partial:
        return identity(written) == identity(value)
    if not isinstance(value, dict):
        return None
    agreed = isinstance(written, dict) and identity(value) == identity(
        {k: written.get(k, ABSENT) for k in value}
    )
    return None if agreed else False


def _contains(written: Any, value: Any, partial: bool) -> bool | None:
    if isinstance(value, list):
        found = any(
            fits(written, item)
            or (isinstance(item, dict) and isinstance(written, str) and _has_text(item, written))
            for item in value
        )
    else:
        found = _has_text(value, written) or (isinstance(value, dict) and bool(fits(written, value, partial)))
    return found or (None if partial else False)


def _has_text(value: Any, written: Any) -> bool:
    if isinstance(written, list | dict):
        return False
    wanted = nfc(as_text(written))
    return any(wanted in text for text in _texts(value))


@time_limited()
def _regex(written: str, value: Any, partial: bool) -> bool | None:
    expression = re.compile(written)
    if not partial:
        return any(expression.search(text) for text in _texts(value))
    # A match that leans on where the text ends may not survive the part that was cut off.
    if any(mark in written for mark in ("$", r"\Z", "(?!")):
        return None
    return (
        any((found := expression.search(text)) and found.end() < len(text) for text in _texts(value)) or None
    )


def _glob(written: str, value: Any, partial: bool) -> bool | None:
    found = any(map(glob_matcher(written), _texts(value)))
    return (found and written.endswith("*")) or None if partial else found


def _bound(holds: Callable[[float, float], bool]) -> Callable[[Any, Any, bool], bool | None]:
    return lambda bound, value, partial: (
        None if partial else type(value) in (int, float) and holds(value, bound)
    )


OPERATORS: dict[str, Callable[[Any, Any, bool], bool | None]] = {
    "$exact": _exact,
    "$contains": _contains,
    "$regex": _regex,
    "$glob": _glob,
    "$in": lambda choices, value, partial: some(fits(choice, value, partial) for choice in choices),
    "$min": _bound(lambda value, bound: value >= bound),
    "$max": _bound(lambda value, bound: value <= bound),
    "$absent": lambda absent, value, partial: absent == (value is ABSENT),
}
