"""Shell syntax from tree-sitter-bash, regrouped as the shell groups it."""

from functools import cache

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

_OPERATORS = ("&&", "||", "|", "|&")
REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")


class Link(Struct):
    """One command or block of a chain such as `a && b | c > file`."""

    operator: str
    """What joins it to the link before."""
    node: Node | None
    redirects: list[Node]


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def parse(text: str) -> Node:
    source = text.replace("\r\n", "\n").encode(errors="replace") + b"\n"
    return Parser(_bash()).parse(source).root_node


def links_of(statement: Node) -> list[Link]:
    """A statement's chain, flat.

    The grammar hangs a redirection on the whole chain before it, and the rest of the line on a
    here-document. The shell does neither.
    """
    links: list[Link] = []
    operator, pending = "", [statement]
    while pending:
        node = pending.pop()
        if node.type in _OPERATORS:
            operator = node.type
        elif node.type in ("list", "pipeline", "redirected_statement"):
            pending.extend(reversed(node.children))
        elif node.type in REDIRECTS:
            if operator or not links:
                links.append(Link(operator, None, []))
                operator = ""
            links[-1].redirects.append(node)
            if node.type == "heredoc_redirect":
                pending.extend(reversed(_rest_of_line(node)))
        elif node.is_named and node.type != "comment":
            links.append(Link(operator, node, []))
            operator = ""
    return links


def _rest_of_line(heredoc: Node) -> list[Node]:
    return [
        child
        for at, child in enumerate(heredoc.children)
        if child.type == "pipeline" or heredoc.field_name_for_child(at) in ("redirect", "operator", "right")
    ]


def lines_of(command: Node) -> list[list[Node]]:
    """A command's parts. After a long pipeline the grammar can run several lines into one command."""
    source, end = command.text or b"", 0
    lines: list[list[Node]] = [[]]
    for part in command.named_children:
        between = source[end : part.start_byte - command.start_byte]
        if b"\n" in between.replace(b"\\\n", b""):
            lines.append([])
        if part.type != "comment":
            lines[-1].append(part)
        end = part.end_byte - command.start_byte
    return [line for line in lines if line]
