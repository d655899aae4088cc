"""Finds Markdown code fences, as models write them."""

import re
from collections.abc import Iterator

from msgspec import Struct

_OPENING = re.compile(r"(?:^[ \t]*|(?<=[:.] ))(`{3,}(?!`)|~{3,}(?!~))[ \t]*([A-Za-z][\w+#-]*)?", re.MULTILINE)


class Fence(Struct, frozen=True):
    """One fenced block of a text."""

    language: str
    """In lower case, and empty if none is named."""
    body: str
    start: int
    end: int


def fences(text: str) -> Iterator[Fence]:
    """Yields each fenced block. A closing fence may share the last line of code, or be missing."""
    position = 0
    while opening := _OPENING.search(text, position):
        mark = opening[1]
        closer = re.compile(rf"(?<!{mark[0]}){mark}{mark[0]}*+[ \t\r]*$", re.MULTILINE)
        closing = closer.search(text, opening.end())
        body_end, position = closing.span() if closing else (len(text), len(text))
        body = text[opening.end() : body_end]
        attributes, _, code = body.partition("\n")
        if re.match(r"[ \t]+\w+=|:\S", attributes):  # ```json title="a.json", or ```json:a.json
            body = code
        yield Fence((opening[2] or "").lower(), body, opening.start(), position)


def without_fences(text: str) -> str:
    """Returns the text that stands outside fenced blocks."""
    kept, position = [], 0
    for fence in fences(text):
        kept.append(text[position : fence.start])
        position = fence.end
    return "\n\n".join([*kept, text[position:]])
