"""Parses shell syntax with tree-sitter-bash, and regroups it as the shell does."""

import re
from bisect import bisect_left
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

# The parser takes quadratic time over long pipelines and stray brackets.
MOST_OPERATORS = 10_000
_MOST_ATTEMPTS = 5
_OPERATORS = ("&&", "||", "|", "|&")
REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_OPENING = re.compile(r"""<<(?<!<<<)(-?)[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|\\([\w.-]+)|([\w.-]+))""")


class Heredoc(NamedTuple):
    """A here-document that was taken out of its script."""

    text: str
    expands: bool
    opening: tuple[int, int]
    """The line and column of its `<<`."""


class TooLargeError(Exception):
    """The script is past a limit, and counts as unreadable."""


class ChainLink(Struct):
    """One command or block of a chain such as `a && b | c > file`."""

    operator: str
    """What joins it to the link before."""
    node: Node | None
    redirects: list[Node]


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def parse(text: str, prefix: str) -> tuple[Node, dict[str, Heredoc]]:
    """Returns the tree, and the here-documents that it reads, under names made from `prefix`."""
    quoted: set[tuple[int, int]] = set()
    for _ in range(_MOST_ATTEMPTS):
        script, documents = without_heredocs(text, prefix, quoted)
        # Two more things that the grammar misreads: a backslash that starts a line, and `2>&1 <<<`.
        script = re.sub(r"2>&1(?= <<<)", "", script.replace("\n\\", "\n \\"))
        if len(script) > MOST_OPERATORS and sum(map(script.count, "|&;<>(){}[]`")) > MOST_OPERATORS:
            raise TooLargeError
        source = script.encode(errors="replace") + b"\n"
        root = Parser(_bash()).parse(source).root_node
        # Only the parser knows whether a `<<` stood in quotes or a comment.
        misplaced = _misplaced(root, source, prefix, documents)
        if not misplaced:
            break
        quoted.update(misplaced[:1] if root.has_error else misplaced)
    return root, documents


def without_heredocs(
    script: str, prefix: str, kept: Collection[tuple[int, int]]
) -> tuple[str, dict[str, Heredoc]]:
    """Returns the script with `< NAME` for each here-document but those `kept`, and the documents by name.

    Agents write most files this way, and the grammar stumbles on usual forms such as `<<EOF 2>&1 | tail`.
    """
    documents: dict[str, Heredoc] = {}
    if "<<" not in script:
        return script, documents
    lines = script.split("\n")
    numbers: dict[tuple[str, str], list[int]] = {}
    delimiters = {match[match.lastindex or 0].strip() for match in _OPENING.finditer(script)}
    for number, line in enumerate(lines):
        if line.strip() in delimiters:
            numbers.setdefault(("", line.rstrip()), []).append(number)
            numbers.setdefault(("-", line.strip()), []).append(number)
    parts, number = [], 0
    while number < len(lines):
        line, column, following = lines[number], 0, number + 1
        for match in _OPENING.finditer(line):
            ends = numbers.get((match[1], match[match.lastindex or 0]), [])
            at, opening = bisect_left(ends, following), (number, match.start())
            if at < len(ends) and opening not in kept:
                name = f"{prefix}{len(documents)}"
                body = "\n".join([*lines[following : ends[at]], ""])
                documents[name] = Heredoc(body, match[5] is not None, opening)
                parts += [line[column : match.start()], f" < {name} "]
                column, following = match.end(), ends[at] + 1
        parts += [line[column:], "\n"]
        number = following
    return "".join(parts), documents


def _misplaced(
    root: Node, source: bytes, prefix: str, documents: dict[str, Heredoc]
) -> list[tuple[int, int]]:
    return [
        document.opening
        for match in (re.finditer(rf"< ({prefix}\d+)".encode(), source) if documents else ())
        if (document := documents.get(match[1].decode()))
        and (node := root.descendant_for_byte_range(*match.span()))
        and node.type != "file_redirect"
    ]


def links_of(statement: Node) -> list[ChainLink]:
    """Returns a statement's chain, flat. The grammar hangs a redirection on the whole chain before it."""
    links: list[ChainLink] = []
    operator, pending = "", [statement]
    while pending:
        node = pending.pop()
        if node.type in _OPERATORS:
            operator = node.type
        elif node.type in ("list", "pipeline", "redirected_statement"):
            pending.extend(reversed(node.children))
        elif node.type in REDIRECTS:
            if operator or not links:
                links.append(ChainLink(operator, None, []))
                operator = ""
            links[-1].redirects.append(node)
        elif node.is_named and node.type != "comment":
            links.append(ChainLink(operator, node, []))
            operator = ""
    return links


def lines_of(command: Node) -> list[list[Node]]:
    """Returns a command's parts, line by line. After a long pipeline the grammar can run lines together."""
    source, end = command.text or b"", 0
    if b"\n" not in source:
        return [[part for part in command.children if part.type != "comment"]]
    lines: list[list[Node]] = [[]]
    for part in command.children:
        between = source[end : part.start_byte - command.start_byte]
        if b"\n" in between.replace(b"\\\n", b""):
            lines.append([])
        if part.type != "comment":
            lines[-1].append(part)
        end = part.end_byte - command.start_byte
    return [line for line in lines if line]
