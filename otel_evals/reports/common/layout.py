"""Fitting untrusted text into lines of a terminal or a CI log."""

import re
import textwrap
from typing import Literal
from unicodedata import combining, east_asian_width

from msgspec import Struct

Tone = Literal["pass", "fail", "inconclusive", "strong", "faint"]

SIGNS = {"pass": "✓", "fail": "✗", "inconclusive": "?"}
ASCII_SIGNS = str.maketrans("✓✗▶…→–·├└│─┌∥", "+x>~>--|`|-,|")

_ANSI: dict[Tone, int] = {"pass": 32, "fail": 31, "inconclusive": 33, "strong": 1, "faint": 2}
# GitHub obeys `::` at the start of a line and `##[` anywhere in it; Azure and TeamCity have their own `##`.
_LOG_COMMAND = re.compile(r"^\s*:(?=:)|##\w{0,8}(?=\[)", re.MULTILINE)
_NOT_LATIN = re.compile("[^\x00-\u02ff]")


def inert(text: str) -> str:
    """The text with a backslash in whatever a CI system would take for a command."""
    return _LOG_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##" in text else text


def cells(text: str) -> int:
    """How many columns the text takes."""
    unusual = () if text.isascii() else _NOT_LATIN.findall(text)
    return len(text) + sum(-1 if combining(char) else east_asian_width(char) in "WF" for char in unusual)


def clipped(text: str, width: int) -> str:
    if cells(text) <= width:
        return text
    text = text[: max(width - 1, 0)]
    while text and cells(text) >= width:
        text = text[:-1]
    return f"{text}…"


def padded(text: str, width: int) -> str:
    return text + " " * (width - cells(text))


class Layout(Struct, frozen=True, kw_only=True):
    width: int = 100
    wraps: bool = False
    colour: bool = False

    def paint(self, text: str, tone: Tone | None) -> str:
        return f"\x1b[{_ANSI[tone]}m{text}\x1b[0m" if self.colour and tone and text else text

    def paragraph(self, text: str, indent: int = 0, tone: Tone | None = None, hang: int = 2) -> list[str]:
        """Printable text as indented lines. A long word stays whole, so that it can be copied."""
        margin = " " * indent
        lines = [margin + text]
        if self.wraps and indent + len(text) > self.width:
            lines = textwrap.wrap(
                text,
                self.width,
                initial_indent=margin,
                subsequent_indent=margin + " " * hang,
                break_long_words=False,
                break_on_hyphens=False,
            )
        return [self.paint(inert(line), tone) for line in lines]

    def paragraphs(self, text: str) -> list[str]:
        """Each line of the text as a paragraph, at the indent that it has."""
        indented = ((line.lstrip(), len(line) - len(line.lstrip())) for line in text.splitlines())
        return [line for words, indent in indented for line in self.paragraph(words, indent, hang=0)]
