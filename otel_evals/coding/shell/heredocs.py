"""Takes here-documents out of a script before it is parsed.

Agents write most files this way, and the grammar stumbles on usual forms such as `<<EOF 2>&1 | tail`.
"""

import re
from bisect import bisect_left
from collections.abc import Collection
from typing import NamedTuple

_OPENING = re.compile(r"""(?<!<)<<(-?)[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|\\([\w.-]+)|([\w.-]+))""")


class Document(NamedTuple):
    text: str
    expands: bool
    opening: tuple[int, int]
    """The line and column of its `<<`."""


def lifted(script: str, prefix: str, kept: Collection[tuple[int, int]]) -> tuple[str, dict[str, Document]]:
    """The script with `< NAME` for each here-document but those `kept`, and the documents by name."""
    documents: dict[str, Document] = {}
    if "<<" not in script:
        return script, documents
    lines = script.split("\n")
    numbers: dict[tuple[str, str], list[int]] = {}
    for number, line in enumerate(lines):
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
                body = "".join(f"{each}\n" for each in lines[following : ends[at]])
                documents[name] = Document(body, match[5] is not None, opening)
                parts += [line[column : match.start()], f" < {name} "]
                column, following = match.end(), ends[at] + 1
        parts += [line[column:], "\n"]
        number = following
    return "".join(parts), documents
