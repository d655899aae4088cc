"""Limits the time of a case's regular expressions, schemas and expressions.

Rules run a user's regular expression only through the functions here, which stop in any thread.
Limits count processor time, so that a busy machine changes no verdict.
"""

import re
import time
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from otel_evals.errors import OtelEvalsError
from otel_evals.model.masks import HOLE
from otel_evals.model.text import printable

if TYPE_CHECKING:
    import regex

T = TypeVar("T")

MAX_SECONDS = 5.0
_LEAST_SECONDS = 0.01
_SECONDS_PER_CHARACTER = 2e-7
_TICKS_PER_READING = 16
# To `regex`, the braces of `/users/{i}` ask for fuzzy matching. To Python they are text.
_FUZZY_BRACE = re.compile(r"\\N\{|\\.|(\{)(?=[\d<=]*[deis])")

_END_ANCHOR = re.compile(r"(?<!\\)\$|\\Z")
_stops: Counter[str] = Counter()


class TooSlowError(OtelEvalsError):
    """A check was stopped at a limit, so it is inconclusive."""


def _allowance(subject: str, characters: int = 0) -> float:
    """Returns the seconds that a pattern, schema or expression may take.

    Each stop quarters them, down to what a plain scan needs: a thousand slow runs cost little more than one.
    """
    least = _LEAST_SECONDS + characters * _SECONDS_PER_CHARACTER
    return min(MAX_SECONDS, max(least, MAX_SECONDS * 0.25 ** _stops[subject]))


def _record_stop(subject: str, name: str, advice: str) -> TooSlowError:
    _stops[subject] += 1
    return TooSlowError(f"{name} took too long on what the run recorded, and was stopped. {advice}")


class Deadline:
    """Stops a computation that calls `tick` at each of its small steps."""

    def __init__(self, subject: str, name: str, advice: str) -> None:
        self._subject, self._name, self._advice = subject, name, advice
        self._ticks = 0
        self._end: float | None = None

    def tick(self) -> None:
        """Raises TooSlowError once the time is up. Short computations never read the clock."""
        self._ticks += 1
        if self._ticks % _TICKS_PER_READING:
            return
        if self._end is None:
            self._end = time.thread_time() + _allowance(self._subject)
        elif time.thread_time() > self._end:
            raise _record_stop(self._subject, self._name, self._advice)


def search(pattern: str, text: str) -> "regex.Match[str] | None":
    """Returns the first match of a regular expression. Raises TooSlowError."""
    return _limited(pattern, text, lambda compiled, seconds: compiled.search(text, timeout=seconds))


def search_around_holes(pattern: str, text: str) -> "regex.Match[str] | None":
    """Returns the first match in a text with holes, unless what they hide could undo it."""
    found = search(pattern, text)
    if found is None or HOLE not in text:
        return found
    if "(?!" in pattern or "(?=" in pattern or (HOLE in found[0] and _END_ANCHOR.search(pattern)):
        return None
    # To `\W`, `\b` or `[^a-z]`, the hole itself looks like punctuation.
    return found if all(search(pattern, text.replace(HOLE, filling)) for filling in "aA0") else None


def find_all(pattern: str, text: str) -> "list[regex.Match[str]]":
    """Returns the matches of a regular expression that are not empty. Raises TooSlowError."""
    return _limited(
        pattern, text, lambda compiled, seconds: [m for m in compiled.finditer(text, timeout=seconds) if m[0]]
    )


def _limited(pattern: str, text: str, work: "Callable[[regex.Pattern[str], float], T]") -> T:
    try:
        return work(_compiled(pattern), _allowance(pattern, len(text)) if _stops else MAX_SECONDS)
    except (TimeoutError, MemoryError):
        advice = "Look for a repeat inside a repeat, as in (\\w+ ?)+, or one at the start, as in \\w+@"
        raise _record_stop(pattern, f"the regular expression /{printable(pattern, 80)}/", advice) from None


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    literal_braces = _FUZZY_BRACE.sub(lambda found: r"\{" if found[1] else found[0], pattern)
    try:
        return regex.compile(literal_braces, regex.VERSION0)
    except regex.error as error:
        raise re.error(str(error)) from error
