"""Trace text inside our own messages. It is untrusted, and it may be private."""

import json
import re
from typing import Any

WITHHELD = "[withheld]"
_OPEN, _CLOSE = "\x02", "\x03"
_QUOTE = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}")
# Control characters, line separators, the marks that reorder text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str, limit: int | None = None) -> str:
    """One line with no effect on a terminal, of about `limit` characters at most."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_text(value: Any) -> str:
    """A recorded value as text: itself if it is text, else its JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def quoted(content: Any, limit: int = 80) -> str:
    """Mark a prompt, argument, result or answer inside a message, so that `unmarked` can withhold it."""
    return f"{_OPEN}{printable(as_text(content), limit)}{_CLOSE}"


def unmarked(message: str, *, content: bool = True) -> str:
    """The message as people read it: one printable line, with its quotes shown or withheld."""
    if message.isprintable():
        return message
    return printable(_QUOTE.sub(r"\1" if content else WITHHELD, message))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
