"""Puts trace text, which is untrusted and may be private, into our own messages."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from otel_evals.model.secrets import LOOKAHEAD, mask_secrets

WITHHELD = "[withheld]"
_OPEN, _CLOSE = "\x02", "\x03"
# A quote that lost its end when its message was shortened is still a quote.
_QUOTE = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}?")
# Control characters, line separators, the marks that reorder text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
_MOST_ARGUMENTS = 12


def printable(text: str, limit: int | None = None) -> str:
    """Returns the text as one line that has no effect on a terminal, of about `limit` characters at most."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_text(value: Any) -> str:
    """Returns a recorded value as text: itself if it is text, else its JSON."""
    return value if isinstance(value, str) else _as_json(value)


def one_line(value: Any, limit: int) -> str:
    """Returns the start of a value on one line: `limit` characters, and enough more to tell a secret."""
    room = limit + LOOKAHEAD
    return " ".join(as_text(value).split(maxsplit=room))[:room]


def arguments_line(arguments: Any, limit: int) -> str:
    """Returns the start of a step's arguments as `name=value` pairs, as long as `one_line` would."""
    if not isinstance(arguments, dict):
        return "" if arguments is None else one_line(arguments, limit)
    room = limit + LOOKAHEAD
    pairs = (
        f"{name}={_as_json(value[:room] if isinstance(value, str) else value)}"
        for name, value in islice(arguments.items(), _MOST_ARGUMENTS)
    )
    return " ".join(pairs)[:room]


def quoted(content: Any, limit: int = 80) -> str:
    """Marks a prompt, argument, result or answer inside a message, so that it can be redacted."""
    return f"{_OPEN}{printable(mask_secrets(as_text(content), limit))}{_CLOSE}"


def has_quotes(message: str) -> bool:
    """Returns whether a message holds trace text that `quoted` marked."""
    return _OPEN in message


def unmarked(message: str, show: Callable[[str], str] = str) -> str:
    """Returns the message as one printable line, with what `show` makes of each quote."""
    if message.isprintable():
        return message
    return printable(_QUOTE.sub(lambda match: show(match[1]), message))


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(
    items: Sequence[object], most: int = 8, longest: int = 200, show: Callable[[str, int], str] = printable
) -> str:
    """Returns the first few items with commas between them, and how many more there are.

    For trace content, `show` is `quoted`.
    """
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(show(str(item), longest) for item in items[:most]) + more
