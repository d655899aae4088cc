"""Makes up a text or a value that fits a regular expression, a glob or an expected value."""

import re
import string
from contextlib import suppress
from functools import cache
from random import Random
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from otel_evals.model.globs import expand_braces
from otel_evals.rules.time_limit import TooSlowError, search

_ATTEMPTS = 100
_LONGEST_TEXT = 20_000
_ALPHABET = f"{string.ascii_letters}{string.digits} {string.punctuation}\né"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_NAMING = ("LITERAL", "RANGE")
# Look-arounds, conditions and long repeats, for which a text may exist and not be found.
_INTRICATE = re.compile(r"\(\?(<?[=!]|\()|\{\d{3}")


@cache
def text_matching(regex: str) -> str | None:
    """Returns a text in which the regular expression finds a match, or None if none was found."""
    chance = Random(0)
    with suppress(re.error, TooSlowError, OverflowError):
        tree = _parser.parse(regex)
        for _ in range(_ATTEMPTS):
            core = _Writer(chance).text(tree)
            for text in (core, f"a{core}", f"{core}a", f"a{core}a"):
                if search(regex, text):
                    return text
    return None


def cannot_match(regex: str) -> bool:
    """Says whether a regular expression is plain and yet no text fits it, as with `$100`."""
    return not _INTRICATE.search(regex) and text_matching(regex) is None


class _Writer:
    """Writes one random text along the parse tree of a regular expression. It passes over anchors."""

    def __init__(self, chance: Random) -> None:
        self._chance = chance
        self._groups: dict[int, str] = {}

    def text(self, tree: Any) -> str:
        return "".join(self._part(str(operator), operand) for operator, operand in tree)

    def _part(self, operator: str, operand: Any) -> str:
        match operator:
            case "LITERAL":
                return chr(operand)
            case "ANY" | "NOT_LITERAL":
                return self._chance.choice(_ALPHABET[:-2])
            case "IN":
                return self._character(operand)
            case "BRANCH":
                return self.text(self._chance.choice(operand[1]))
            case "SUBPATTERN":
                self._groups[operand[0]] = self.text(operand[-1])
                return self._groups[operand[0]]
            case "ATOMIC_GROUP":
                return self.text(operand)
            case "GROUPREF":
                return self._groups.get(operand, "")
            case "ASSERT":
                return self._chance.choice([self.text(operand[1]), ""])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._repeated(*operand)
        return ""

    def _repeated(self, least: int, most: int, tree: Any) -> str:
        text, times = self.text(tree), self._chance.randint(least, min(most, least + 1))
        if len(text) * times > _LONGEST_TEXT:
            raise OverflowError
        return text * times

    def _character(self, members: list[tuple[Any, Any]]) -> str:
        kinds = [(str(kind), operand) for kind, operand in members]
        named = [
            chr(operand[0] if kind == "RANGE" else operand) for kind, operand in kinds if kind in _NAMING
        ]
        is_negated = kinds[0][0] == "NEGATE"
        fitting = [
            one for one in (*_ALPHABET, *named) if any(_holds(*kind, one) for kind in kinds) != is_negated
        ]
        return self._chance.choice(fitting or [""])


def _holds(kind: str, operand: Any, character: str) -> bool:
    if kind == "CATEGORY":
        name = str(operand)
        return bool(re.match(_CATEGORIES[name.rpartition("_")[2]], character)) != ("_NOT_" in name)
    if kind == "RANGE":
        return bool(operand[0] <= ord(character) <= operand[1])
    return kind == "LITERAL" and ord(character) == operand


def text_like(glob: str) -> str:
    """Returns a text that is likely to match a glob."""
    text = re.sub(r"\*+|\?|\[([^!]).*?\]|\[.*?\]", lambda found: found[1] or "x", expand_braces(glob)[0])
    return f"{text}x" if text.endswith("/") else text


def value_like(written: Any, usual: Any) -> Any:
    """Returns `usual`, changed so that it is likely to fit an expected value.

    Raises KeyError if that takes a key which `usual` lacks, since a misspelt key must not be made to exist.
    """
    if isinstance(written, list):
        return [value_like(item, _first(usual)) for item in written]
    if not isinstance(written, dict):
        return written
    if operator := next((key for key in written if key.startswith("$") and key != "$absent"), None):
        return _operand_like(operator, written[operator], usual)
    keys = {key: item for key, item in written.items() if key != "$absent"}
    if not keys:
        return usual
    value = dict(usual) if isinstance(usual, dict) else {}
    for key, item in keys.items():
        if item == {"$absent": True}:
            value.pop(key, None)
        else:
            value[key] = value_like(item, value[key])
    return value


def _operand_like(operator: str, operand: Any, usual: Any) -> Any:
    match operator:
        case "$in":
            return value_like(operand[0], usual)
        case "$glob":
            return text_like(operand)
        case "$regex":
            return text_matching(operand)
        case "$contains" if isinstance(usual, list):
            return [value_like(operand, _first(usual))]
        case "$contains":
            return value_like(operand, usual)
    return operand


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None
