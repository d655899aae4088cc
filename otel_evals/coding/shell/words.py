"""Expands shell words, as far as the script itself gives their values."""

import re
from collections.abc import Callable

from tree_sitter import Node

from otel_evals.coding.shell.commands import UNKNOWN

# A few lines that double a variable would otherwise fill the memory.
_MOST_EXPANDED = 1_000_000
_LONGEST_WITH_BRACES = 1_000
_MOST_ALTERNATIVES = 64
_BRACES = re.compile(r"\{([^{},\s]*(?:,[^{},\s]*)+)\}")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^$`{}]*))?\}")
# Bash would drop these backslashes, but such a word was written for PowerShell or cmd.
_WINDOWS_PATH = r"(?:[A-Za-z]:|\.{1,2}|\.?\w[\w-]+)(?:\\\w[\w.-]+)+"
_ESCAPE = re.compile(r'\\(?:([$`"\\])|\n)')
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_EXPANSIONS = ("simple_expansion", "expansion")
SUBSTITUTIONS = ("command_substitution", "process_substitution")


def text_of(node: Node) -> str:
    """Returns the node's source text."""
    return (node.text or b"").decode(errors="replace")


class Expander:
    """Expands words. `substitute` is told of each command substitution, and says what it prints if known."""

    def __init__(self, substitute: Callable[[Node], str | None]) -> None:
        self.variables = {"HOME": "~", "TMPDIR": "/tmp", "TEMP": "/tmp", "TMP": "/tmp", "PWD": "."}
        self._substitute = substitute
        self._expanded = 0

    def fields(self, node: Node) -> list[str]:
        """Returns the arguments that one word becomes."""
        kind, value = node.type, self.value(node)
        if kind in _EXPANSIONS and UNKNOWN not in value:
            return value.split()
        if kind == "concatenation" and "{" in value and any(text_of(part) == "{" for part in node.children):
            return _alternatives(value)
        return [value]

    def value(self, node: Node) -> str:
        kind, text = node.type, text_of(node)
        if kind in ("word", "number") or not node.is_named:
            if "\\" in text and re.fullmatch(_WINDOWS_PATH, text):
                return text
            return re.sub(r"\\(.)", r"\1", text, flags=re.S) if "\\" in text else text
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[2:-1])
        if kind == "string":
            return self._interpolated(node)
        if kind in ("concatenation", "command_name", "translated_string"):
            return "".join(map(self.value, node.children))
        if kind == "array":
            return " ".join(map(self.value, node.named_children))
        if kind in _EXPANSIONS and (known := self._variable(text)) is not None:
            return known
        if kind in SUBSTITUTIONS:
            printed = self._substitute(node)
            return UNKNOWN + text if printed is None else printed
        self.run_substitutions(node)
        return UNKNOWN + text

    def in_document(self, text: str) -> str:
        """Returns a here-document's text, with the variables that are known filled in."""
        filled = _VARIABLE.sub(lambda match: self._variable(match[0]) or match[0], text)
        return _unescaped(filled.encode(errors="replace"))

    def run_substitutions(self, node: Node) -> None:
        pending = node.named_children[::-1]
        while pending:
            part = pending.pop()
            if part.type in SUBSTITUTIONS:
                self._substitute(part)
            else:
                pending.extend(reversed(part.named_children))

    def _variable(self, text: str) -> str | None:
        match = _VARIABLE.fullmatch(text.strip().replace("[@]", ""))
        value = self.variables.get(match[1] or match[2], match[3]) if match else None
        self._expanded += len(value or "")
        if value is None or self._expanded > _MOST_EXPANDED:
            return None
        # The parser counts the white space before an expansion in a string as part of it.
        return text[: len(text) - len(text.lstrip())] + value

    def _interpolated(self, node: Node) -> str:
        source, at, parts = node.text or b"", 1, []
        for part in node.named_children:
            if part.type != "string_content":
                parts += [_unescaped(source[at : part.start_byte - node.start_byte]), self.value(part)]
                at = part.end_byte - node.start_byte
        return "".join([*parts, _unescaped(source[at:-1])])


def _unescaped(quoted: bytes) -> str:
    return without_escapes(quoted.decode(errors="replace"))


def without_escapes(text: str) -> str:
    """Returns what stands between double quotes, less the backslashes that the shell drops there."""
    return "".join(filter(None, _ESCAPE.split(text))) if "\\" in text else text


def _alternatives(word: str) -> list[str]:
    """Returns the words that braces stand for: `a.c` and `a.h` for `a.{c,h}`."""
    words = [word]
    while len(word) < _LONGEST_WITH_BRACES and len(words) < _MOST_ALTERNATIVES and _BRACES.search(words[0]):
        words = [
            each[: match.start()] + choice + each[match.end() :] if match else each
            for each in words
            for match in [_BRACES.search(each)]
            for choice in (match[1].split(",")[:_MOST_ALTERNATIVES] if match else [""])
        ]
    return words
