"""Splits a plain script into its commands, several times faster than the grammar does.

A plain script has only words, quotes, pipes, `&&`, `||`, redirections and here-documents. Most of what
agents run is plain.
"""

import re
from collections.abc import Mapping

from msgspec import Struct

from otel_evals.coding.shell.syntax import Heredoc, without_heredocs
from otel_evals.coding.shell.words import without_escapes

# `"$(cat <<'EOF' ...)"` is how agents pass a commit message, here with its document taken out.
MESSAGE = r'"\$\(cat +< (\w+)\s*\)"'
_QUOTED = r"""'[^']*+'|"(?:[^"\\`$]++|\\.|\$(?=["|/ ]))*+\""""
_TOKEN = re.compile(
    r"(?s)(?:[ \t]++|#[^\n]*+)*+(?:(&&|\|\||[|;\n])|([12&]?>>?&?|<(?= ))"
    rf"""|{MESSAGE}(?![^\s;&|])|((?:[^\s;&|<>()`$'"\\{{}}]++|{_QUOTED})++)(?![^\s;&|])|(.+))"""
)
_IS_QUOTED = re.compile(rf"(?s){_QUOTED}")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_RESERVED = frozenset(
    """if then else elif fi for select while until do done case esac function ! [ [[ export declare local
    readonly typeset unset unsetenv""".split()  # noqa: SIM905
)


class PlainCommand(Struct, gc=False):
    """One command of a chain such as `a && b | c > file`."""

    operator: str
    """What joins it to the command before."""
    words: list[str]
    redirects: list[tuple[str, str]]
    """Each operator, with its target."""


def split_plain(text: str, prefix: str) -> tuple[list[list[PlainCommand]], dict[str, Heredoc]] | None:
    """Returns the script's chains, and its here-documents as `syntax.parse` does. None if it is not plain."""
    script, documents = without_heredocs(text, prefix, ())
    chains: list[list[PlainCommand]] = [[]]
    command, redirect, unused = PlainCommand("", [], []), "", len(documents)
    for separator, operator, message, word, other in _TOKEN.findall(f"{script}\n"):
        if word and command.words and not redirect:
            command.words.append(_unquoted(word) if "'" in word or '"' in word else word)
        elif other or (redirect and not word):
            return None
        elif redirect:
            command.redirects.append((redirect, _unquoted(word)))
            redirect, unused = "", unused - (word in documents)
        elif operator:
            redirect = operator.lstrip("12")
        elif not separator:
            if not _add_word(command, word, message, documents):
                return None
            unused -= bool(message)
        elif command.words:
            command = _end_command(command, separator, chains)
        elif separator != "\n" or command.redirects:
            return None
    # A document that no command reads was lifted out of quotes or a comment.
    return None if unused or command.operator else (chains[:-1], documents)


def _end_command(command: PlainCommand, separator: str, chains: list[list[PlainCommand]]) -> PlainCommand:
    """Adds the command to the last chain, and returns the next one."""
    chains[-1].append(command)
    if separator in ";\n":
        chains.append([])
        return PlainCommand("", [], [])
    return PlainCommand(separator, [], [])


def _add_word(command: PlainCommand, word: str, message: str, documents: Mapping[str, Heredoc]) -> bool:
    """Adds the command's first word, or a message. Returns False if it takes the grammar to read."""
    if message:
        document = documents.get(message)
        command.words.append(document.text if document else "")
        return document is not None and not document.expands and len(command.words) > 1
    if word in _RESERVED or ("=" in word and _ASSIGNMENT.match(word)):
        return False
    command.words.append(_unquoted(word))
    return True


def _unquoted(word: str) -> str:
    if "'" in word or '"' in word:
        return (
            _inside_quotes(whole)
            if (whole := _IS_QUOTED.fullmatch(word))
            else _IS_QUOTED.sub(_inside_quotes, word)
        )
    return word


def _inside_quotes(match: re.Match[str]) -> str:
    text = match[0]
    return without_escapes(text[1:-1]) if text[0] == '"' else text[1:-1]
