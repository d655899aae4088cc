"""Parses the values that a case expects, and tells whether a recorded value fits one.

An expected value is a literal, a subset of keys, or a mapping of $ operators. Answers have three values:
None means that the part which was cut off or not recorded decides.
"""

import fnmatch
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, ClassVar, Self
from unicodedata import normalize

from msgspec import Meta, Struct

from otel_evals.errors import suggestion
from otel_evals.model.globs import escape_glob, expand_braces
from otel_evals.model.masks import HOLE
from otel_evals.model.text import as_text
from otel_evals.rules.time_limit import search, search_around_holes
from otel_evals.yaml_source import COMMENT_MAY_FOLLOW, YamlNode, checked_by, convert, one_line
from otel_evals.yaml_source.nodes import Numeral

_BRACES_ARE_BOUNDED = checked_by(expand_braces, escape_glob)
Text = Annotated[str, Meta(min_length=1)]
Name = Annotated[Text, COMMENT_MAY_FOLLOW]
Glob = Annotated[Name, _BRACES_ARE_BOUNDED]

ABSENT: Any = object()
"""Stands for a key that is known not to be there."""


class Expected(Struct, frozen=True):
    """A value, a subset of a mapping's keys, or a mapping of operators such as $contains."""

    written_as: ClassVar[Any] = Any

    written: Any

    @classmethod
    def from_node(cls, node: YamlNode, name: str) -> Self:
        return cls(_validated(node, name))

    def __str__(self) -> str:
        return one_line(self.written)


def _validated(node: YamlNode, name: str) -> Any:
    """Returns an expected value as plain data, and refuses one that nothing could match."""
    if isinstance(node.value, list):
        return [_validated(item, f"an item of {name}") for item in node.value]
    if not isinstance(node.value, dict):
        # `{id:5}` and `{q: hello, world}` each have a key whose value is null, and would match nothing.
        if node.spelling == "":
            raise node.blank(repr(name))
        node.require_whole()
        return node.value
    if node.filling and any(key.startswith("$") for key in node.value):
        return {"$exact": node.plain()}  # A dataset's cell adds no operator.
    written = {
        key: _operand(key, item) if key.startswith("$") else _validated(item, key)
        for key, item in node.value.items()
    }
    if "$min" in written and "$max" in written and written["$min"] > written["$max"]:
        raise node.error(f"$min {written['$min']} is above $max {written['$max']}, so nothing can match")
    if written.get("$absent") and len(written) > 1:
        raise node.error("nothing can match both $absent: true and the keys beside it")
    return written


def _operand(operator: str, node: YamlNode) -> Any:
    match operator:
        case "$exact":
            return node.plain() if isinstance(node.value, list | dict) else _validated(node, operator)
        case "$contains":
            if node.value == "":
                raise node.error("$contains must not be empty")
            # As a number, 1.10 would be looked for as "1.1".
            respelt = type(node.value) is float and node.spelling != as_text(node.value)
            return node.spelling if respelt else _validated(node, operator)
        case "$regex":
            return convert(node, re.Pattern[str], operator).pattern
        case "$glob":
            return convert(node, Annotated[Text, _BRACES_ARE_BOUNDED], operator)
        case "$in":
            choices = convert(node, Annotated[tuple[Expected, ...], Meta(min_length=1)], operator)
            return [choice.written for choice in choices]
        case "$min" | "$max":
            convert(node, float, operator)
            return node.value.number if isinstance(node.value, Numeral) else node.value
        case "$absent":
            return convert(node, bool, operator)
    advice = "To match a key that starts with $, put its mapping under $exact"
    raise node.error(f"unknown operator {operator!r}. {advice}. {suggestion(operator, OPERATORS)}")


def every(answers: Iterable[bool | None]) -> bool | None:
    """Returns `all` of three-valued answers: one False decides, and otherwise one None leaves it open."""
    verdict: bool | None = True
    for answer in answers:
        if answer is None:
            verdict = None
        elif not answer:
            return False
    return verdict


def some(answers: Iterable[bool | None]) -> bool | None:
    """Returns `any` of three-valued answers: one True decides, and otherwise one None leaves it open."""
    verdict: bool | None = False
    for answer in answers:
        if answer:
            return True
        if answer is None:
            verdict = None
    return verdict


def nfc(text: str) -> str:
    """Returns the text in the Unicode form in which all text is compared."""
    return text if text.isascii() else normalize("NFC", text)


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text or "{" in text


@cache
def glob_matcher(*globs: str) -> Callable[[str], bool]:
    """Returns a test of whether a whole text is or matches one of the globs. `*` crosses / and lines."""
    names = frozenset(nfc(form) for glob in globs for form in expand_braces(glob))
    if "*" in names:
        return lambda _: True
    wild = [fnmatch.translate(name) for name in names if is_glob(name)]
    if not wild and all(name.isascii() for name in names):
        return names.__contains__
    expression = re.compile("|".join([*wild, *map(re.escape, names)]))
    return lambda text: expression.fullmatch(nfc(text)) is not None


def identity(value: Any) -> Hashable:
    """Returns a key that is equal for equal JSON values: 1 is 1.0, but neither true nor "1"."""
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
    """Says whether a value fits. With `partial`, a mapping may lack keys and any other value was cut."""
    if isinstance(written, dict):
        if not written:
            return isinstance(value, dict) or (None if partial else False)
        return every([_fits_entry(key, inner, value, partial) for key, inner in written.items()])
    if partial:
        return False if isinstance(value, dict) else None
    if isinstance(written, str):
        if isinstance(value, str):
            return written == value or nfc(written) == nfc(value)
        return type(written) is Numeral and type(value) in (int, float) and written.number == value
    if isinstance(written, list):
        return isinstance(value, list) and len(value) == len(written) and every(map(fits, written, value))
    return bool(written == value) and isinstance(written, bool) == isinstance(value, bool)


def fits_result(written: Any, result: Any, partial: bool) -> bool | None:
    """Says whether a result fits as text or as the value that it spells, since frameworks record either."""
    if partial:
        return fits(written, as_text(result), True)
    if fits(written, result):
        return True
    if isinstance(result, str):
        return fits(written, spelt_value(result))
    if isinstance(written, str):
        return _exact(spelt_value(written), result, False)
    # The operators on text have already read a mapping as text.
    return not isinstance(result, dict) and any(fits(written, text) for text in _json_spellings(result))


def spelt_value(text: str) -> Any:
    """Returns the value that a text spells in JSON or as Python's `True`, or else the text."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text


def _json_spellings(value: Any) -> Iterator[str]:
    """Yields a value's JSON as Python and as JavaScript space it, since parsing lost the recorded spacing."""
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
    """Yields a value as text and, since JSON escapes quotes and line ends, each text inside it."""
    if value is not None:
        yield from map(nfc, _json_spellings(value))
    stack = [value] if isinstance(value, list | dict) else []
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield nfc(item)
        elif isinstance(item, list | dict):
            stack += item.values() if isinstance(item, dict) else item


def texts_in(value: Any) -> Iterator[str]:
    """Yields a value as text, and each key and text inside it, also where a text holds more JSON."""
    if isinstance(value, dict | list):
        yield as_text(value)
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list | tuple):
            pending += item
        elif item is not None:
            yield (text := as_text(item))
            if text.startswith(("{", "[", '"')):
                with suppress(ValueError, RecursionError):
                    pending.append(json.loads(text))


def _typed_like(written: Any, value: Any) -> Any:
    """Returns an expected value in which each Numeral is a number if the recorded value has one there."""
    if isinstance(written, dict) and isinstance(value, dict):
        return {key: _typed_like(item, value.get(key)) for key, item in written.items()}
    if isinstance(written, list) and isinstance(value, list) and len(written) == len(value):
        return list(map(_typed_like, written, value))
    return written.number if type(written) is Numeral and type(value) in (int, float) else written


def _exact(written: Any, value: Any, partial: bool) -> bool | None:
    written = _typed_like(written, value)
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


def _regex(written: str, value: Any, partial: bool) -> bool | None:
    if not partial:
        return any(search(written, text) for text in _texts(value))
    matches = ((search_around_holes(written, text + HOLE), len(text)) for text in _texts(value))
    return any(found and found.end() < end for found, end in matches) or None


def _glob(written: str, value: Any, partial: bool) -> bool | None:
    found = any(map(glob_matcher(written), _texts(value)))
    return (found and written.endswith("*")) or None if partial else found


def number_in(value: Any) -> float | None:
    """Returns the number that a value is or spells. Frameworks hand a tool "5000" as 5000."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value if type(value) in (int, float) else None


def _bound(holds: Callable[[float, float], bool]) -> Callable[[Any, Any, bool], bool | None]:
    return lambda bound, value, partial: (
        None if partial else (number := number_in(value)) is not None and holds(number, bound)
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
