"""Turns recorded values into text that is safe to show and of bounded length."""

import json
from contextlib import suppress
from typing import Any

from msgspec import Struct

from otel_evals.model.text import as_text, printable

_MOST_FIELDS = 24


class ShownText(Struct, omit_defaults=True, gc=False):
    text: str
    name: str | None = None
    """Its key, where the value is a mapping."""
    quoted: bool = False
    """It is a string under a key. Rules tell "1" from 1, so the reader must be able to."""
    cut: int = 0
    """How many characters the page leaves out."""


class Shortener:
    """Prepares the content of one run, which is already redacted."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
        self.shortened = False

    def of(self, value: Any) -> list[ShownText] | None:
        """Returns None for what was not recorded. A mapping gives a text a key, so code keeps its lines."""
        if value is None:
            return None
        if not isinstance(value, dict) or not 0 < len(value) <= _MOST_FIELDS:
            return [self._text(value, None, self._longest)]
        room, texts = self._longest, []
        for done, (key, one) in enumerate(value.items()):
            # Half of an even share is kept back for each later key.
            later = (len(value) - done - 1) * self._longest // (2 * len(value))
            texts.append(self._text(one, printable(str(key), 80), max(room - later, 20)))
            room -= len(texts[-1].text)
        return texts

    def _text(self, value: Any, name: str | None, longest: int) -> ShownText:
        text, quoted = as_text(value), name is not None and isinstance(value, str)
        if not isinstance(value, str) and 80 < len(text) < longest:
            with suppress(RecursionError):
                indented = json.dumps(value, ensure_ascii=False, indent=2, default=str)
                text = indented if len(indented) <= longest else text
        if len(text) <= longest:
            return ShownText(lines(text), name, quoted)
        self.shortened = True
        # Test runners and tracebacks say what matters last.
        head, tail = text[: longest // 2], text[-(longest // 2) :]
        return ShownText(f"{lines(head)} […] {lines(tail)}", name, quoted, len(text) - len(head) - len(tail))


def lines(text: str) -> str:
    """Returns printable text that keeps its line breaks and indentation."""
    return "\n".join(map(printable, text.replace("\r\n", "\n").replace("\t", "    ").split("\n")))
