"""Fits untrusted text into lines of a terminal or a CI log."""

import re
import textwrap
from collections.abc import Sequence
from typing import Literal

import click
from msgspec import Struct

from otel_evals.model.text import printable

Tone = Literal["pass", "fail", "inconclusive", "strong", "faint"]

SIGNS = {"pass": "✓", "fail": "✗", "inconclusive": "?"}
ASCII_SIGNS = str.maketrans("✓✗▶…→–·├└│─┌∥", "+x>~>--|`|-,|")

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_WIDEST_CELL = 120
# Every character before this one takes one column, so most output need not import rich.
_FIRST_COMBINING = "\u0300"
# GitHub obeys `::` at the start of a line and `##[` anywhere in it; Azure and TeamCity have their own `##`.
_LOG_COMMAND = re.compile(r"^\s*:(?=:)|##\w{0,8}(?=\[)", re.MULTILINE)


def inert(text: str) -> str:
    """Returns the text with a backslash in whatever a CI system would take for a command."""
    return _LOG_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##" in text else text


def cells(text: str) -> int:
    """Returns how many columns the text takes."""
    if max(text, default="") < _FIRST_COMBINING:
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def clipped(text: str, width: int) -> str:
    """Returns the text, shortened to `width` columns if it takes more."""
    if cells(text) <= width:
        return text
    from rich.cells import set_cell_size

    return f"{set_cell_size(text, max(width - 1, 0))}…"


def padded(text: str, width: int) -> str:
    """Returns the text with spaces after it up to `width` columns."""
    return text + " " * (width - cells(text))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Returns the rows in aligned columns. Each stays one line however wide, so that grep finds it whole."""
    rows = [[printable(cell, _WIDEST_CELL) for cell in row] for row in rows]
    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]
    return [inert("  ".join(map(padded, row, widths)).rstrip()) for row in rows]


class Layout(Struct, frozen=True, kw_only=True):
    """How wide lines may be, and whether they are wrapped and coloured."""

    width: int = 100
    wraps: bool = False
    colour: bool = False

    def paint(self, text: str, tone: Tone | None) -> str:
        """Returns the text in the tone's colour or weight, if colours are on."""
        if not (self.colour and tone and text):
            return text
        return click.style(
            text, fg=_COLOURS.get(tone), bold=tone == "strong" or None, dim=tone == "faint" or None
        )

    def paragraph(self, text: str, indent: int = 0, tone: Tone | None = None, hang: int = 2) -> list[str]:
        """Returns printable text as indented lines. A long word stays whole, so that it can be copied."""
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
        """Returns each line of the text as a paragraph, at the indent that it has."""
        indented = ((line.lstrip(), len(line) - len(line.lstrip())) for line in text.split("\n"))
        return [
            line for words, indent in indented for line in self.paragraph(printable(words), indent, hang=0)
        ]
