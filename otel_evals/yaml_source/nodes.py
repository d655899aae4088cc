"""Parses YAML into nodes that remember their line and their spelling.

Only JSON's spellings are numbers, booleans or null. YAML 1.1 would make `NO`, `01234` and `12:30` into
something else, and a prohibition would silently miss them.
"""

import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import yaml
from msgspec import Struct
from msgspec.structs import replace

from otel_evals.errors import CaseError

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
"""In one file, counting an alias as all that it stands for."""

_WORDS = {"": None, "null": None, "true": True, "True": True, "false": False, "False": False}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_BARE = re.compile(r"[\w$/^][\w$/.*@+=^-]*(?: [\w$/.*@+=^-]+)*")
_NUMBERED_COMMENT = re.compile(" #[0-9]")
_NO_BREAK_SPACE = re.compile(r"(?:^ {0,200}-?|\w:)\xa0", re.MULTILINE)
_STARTS_QUOTED = re.compile(r"""require: +(?:'[^'\n]*'|"[^"\n]*"|\[[^\n]*\]) *[^\s,}#']""")
_PLAIN_SPACE = "a no-break space, as copied from a web page, where YAML needs a plain one"
_HARMLESS_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}
_QUOTE_IT = 'Text that starts with one of * & ! % @ ` or holds ": " needs quotes'


class Numeral(str):
    """Text that also stands for the number that it spells: a CSV cell, or a tool's result."""

    __slots__ = ()

    @property
    def number(self) -> int | float:
        digits = self.replace(",", "")
        return int(digits) if digits.strip().removeprefix("-").isdecimal() else float(digits)


class Filling(Struct, frozen=True, gc=False):
    """Says how a dataset's cells were filled into a value."""

    template: str
    pieces: tuple[str, ...]
    """The template's own text and the cells' text, alternately. A list or a mapping has none."""

    def text(self, escape: Callable[[str], str]) -> str:
        """Returns the filled text, with each cell escaped."""
        return "".join(escape(piece) if place % 2 else piece for place, piece in enumerate(self.pieces))


class YamlNode(Struct, frozen=True, gc=False):
    """A YAML value, and where it was written."""

    value: Any
    """None, bool, int, float, str, a list of nodes, or a dict from text to nodes."""
    source: str
    line: int | None = None
    """For a value in a mapping, the line of its key."""
    spelling: str | None = None
    """How a scalar without quotes was written."""
    before_hash: bool = False
    """It is text that a comment such as `#482` follows, which its writer may have meant as part of it."""
    filling: Filling | None = None

    def error(self, message: str) -> CaseError:
        return CaseError(f"{self.place}: {message}")

    @property
    def place(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"

    def blank(self, name: str) -> CaseError:
        """Returns the error for a missing value, which YAML reads as null but is nearly always a slip."""
        causes = "Is the next line indented? Does it need quotes, or a space after a colon?"
        return self.error(f"{name} has no value. {causes}")

    def require_written(self, name: str) -> None:
        """Refuses a value from a dataset in a place where it would be more than data."""
        if self.filling:
            raise self.error(f"{name} must be written in the case, and cannot be {self.filling.template}")

    def require_whole(self) -> None:
        if self.before_hash:
            advice = "Put the whole text in quotes or, if it is a comment, put a space after the #"
            raise self.error(f"YAML would drop everything from the # after {self.value[-40:]!r}. {advice}")

    def holding(self, value: Any) -> "YamlNode":
        return YamlNode(value, self.source, self.line)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value


def load(path: str | os.PathLike[str]) -> list[YamlNode]:
    """Returns the documents of a file, leaving out empty ones."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CaseError(f"{path}: {error.strerror}") from error
    return parse(content, str(path))


def parse(content: str | bytes, source: str) -> list[YamlNode]:
    if len(content) > MAX_BYTES:
        raise CaseError(f"{source}: the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    # Only for spotting slips that YAML would accept, or report as something else.
    text = content.decode("utf-8-sig", "replace") if isinstance(content, bytes) else content
    try:
        return _Composer(source, text).documents(yaml.parse(content, Loader=loader))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source, text) from error
    except yaml.reader.ReaderError as error:
        problem = f"{error.reason} at byte {error.position}"
        raise CaseError(f"{source}: {problem}. Is it a text file, saved as UTF-8?") from error
    except UnicodeError as error:
        raise CaseError(f"{source}: not valid Unicode: {error}") from error


def _syntax_error(error: yaml.MarkedYAMLError, source: str, text: str) -> CaseError:
    problem, context = error.problem or "", error.context or ""
    message = f"not valid YAML: {problem}"
    if context and error.context_mark:
        message += f" ({context} from line {error.context_mark.line + 1})"
    if slip := _NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, slip.start()) + 1
        message += f". Line {line} has {_PLAIN_SPACE}"
    elif "escape" in problem or "hexdecimal" in problem:
        message += ". Put text with backslashes in single quotes"
    elif "cannot start any token" in problem or "tab" in problem:
        message += f". Indent with spaces, never tabs. {_QUOTE_IT}"
    elif _STARTS_QUOTED.search(text):
        message += (
            ". An expression that starts with a quote or a bracket goes on a line of its own, after `>`"
        )
    elif "mapping values" in problem or "alias" in context or "anchor" in context:
        message += f". Check the indentation. {_QUOTE_IT}"
    return YamlNode(None, source, error.problem_mark.line + 1 if error.problem_mark else None).error(message)


def _resolved(spelling: str) -> Any:
    number = _NUMBER.fullmatch(spelling)
    if number is None:
        return _WORDS.get(spelling, spelling)
    if number.lastindex is None:
        return int(spelling)
    # A commit such as 12e4567 is no number that JSON can hold.
    return value if math.isfinite(value := float(spelling)) else spelling


class _Composer:
    """Builds nodes from parser events, so that limits apply before anything is expanded."""

    def __init__(self, source: str, text: str) -> None:
        self.source = source
        self.lines = text.splitlines() if _NUMBERED_COMMENT.search(text) else []
        self.values = 0
        self.deepest = 0
        self.anchors: dict[str, tuple[YamlNode, int, int]] = {}
        """Each with its number of values and its height."""

    def documents(self, events: Iterable[Any]) -> list[YamlNode]:
        self.events = iter(events)
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        documents = [self.node(next(self.events), 0) for _ in starts]
        return [document for document in documents if document.value is not None]

    def node(self, event: Any, depth: int) -> YamlNode:
        here = YamlNode(None, self.source, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise here.error(f"*{event.anchor} names no anchor defined before it. {_QUOTE_IT}")
            node, values, height = self.anchors[event.anchor]
            self.count(here, values, depth + height)
            return replace(node, line=here.line)
        if event.tag not in _HARMLESS_TAGS:
            raise here.error(f"the YAML tag {event.tag!r} is not supported. {_QUOTE_IT}")
        values, deepest, self.deepest = self.values, self.deepest, 0
        self.count(here, 1, depth)
        node = self.content(event, here, depth)
        if event.anchor:
            self.anchors[event.anchor] = node, self.values - values, self.deepest - depth
        self.deepest = max(self.deepest, deepest)
        return node

    def count(self, here: YamlNode, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise here.error(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self.values > MAX_VALUES:
            raise here.error(f"more than the limit of {MAX_VALUES:,} values, once aliases are expanded")

    def hash_follows(self, end: Any) -> bool:
        return end.line < len(self.lines) and bool(_NUMBERED_COMMENT.match(self.lines[end.line], end.column))

    def content(self, event: Any, here: YamlNode, depth: int) -> YamlNode:
        if isinstance(event, yaml.ScalarEvent):
            if event.style or event.tag:
                return here.holding(event.value)
            if _NO_BREAK_SPACE.search(event.value):
                raise here.error(f"{event.value[:40]!r} has {_PLAIN_SPACE}")
            value = _resolved(event.value)
            before_hash = isinstance(value, str) and self.hash_follows(event.end_mark)
            return YamlNode(value, self.source, here.line, event.value, before_hash)
        children = []
        while not isinstance(child := next(self.events), yaml.CollectionEndEvent):
            children.append(self.node(child, depth + 1))
        return here.holding(children if isinstance(event, yaml.SequenceStartEvent) else _mapping(children))


def _mapping(children: list[YamlNode]) -> dict[str, YamlNode]:
    own: dict[str, YamlNode] = {}
    merged: dict[str, YamlNode] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if isinstance(key.value, list | dict):
            raise key.error("a key must be text. Text that starts with { or [ needs quotes")
        name = key.value if key.spelling is None else key.spelling
        if key.spelling == "<<":
            for other in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(other.value, dict):
                    raise key.error("<< merges a mapping or a list of mappings")
                merged |= {name: node for name, node in other.value.items() if name not in merged}
        elif name in own:
            raise key.error(f"the key {name!r} is given twice; it is also on line {own[name].line}")
        else:
            own[name] = value if value.line == key.line else replace(value, line=key.line)
    return merged | own


def from_data(data: Any, source: str, depth: int = 0) -> YamlNode:
    """Returns Python values as nodes with no lines."""
    if depth > MAX_DEPTH:
        raise CaseError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels")
    if isinstance(data, Mapping):
        return YamlNode(
            {str(key): from_data(value, source, depth + 1) for key, value in data.items()}, source
        )
    if isinstance(data, list | tuple):
        return YamlNode([from_data(item, source, depth + 1) for item in data], source)
    if isinstance(data, str | os.PathLike):
        return YamlNode(os.fspath(data), source)
    if data is None or (isinstance(data, int | float) and abs(data) <= sys.float_info.max):
        return YamlNode(data, source, spelling=json.dumps(data))
    raise CaseError(f"{source}: {data!r} is not a JSON value")


def one_line(data: Any) -> str:
    """Returns plain data as one line of YAML that `parse` reads back unchanged."""
    if isinstance(data, dict):
        return "{" + ", ".join(f"{one_line(key)}: {one_line(value)}" for key, value in data.items()) + "}"
    if isinstance(data, list | tuple):
        return "[" + ", ".join(map(one_line, data)) + "]"
    if not isinstance(data, str):
        return json.dumps(data)
    if _BARE.fullmatch(data) and _resolved(data) == data:
        return data
    escaped = data.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in escaped) + '"'
