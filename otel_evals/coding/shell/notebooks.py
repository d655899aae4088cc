"""Translates a notebook's cell of Python into a shell script."""

import re
import shlex

_SHELL_MAGICS = ("%%bash", "%%sh", "%%script")
# A shell escape, or a magic that does what the command of its name does.
_SHELL_LINE = r"(?m)^[ \t]*(?:!(?!=)|%(?=(?:cd|pip|rm|mv|cp|mkdir) ))(.*)$"


def cell_as_shell(cell: str) -> str:
    """Returns a shell script that does what the cell does."""
    first, _, rest = cell.lstrip().partition("\n")
    if first.startswith(_SHELL_MAGICS):
        return rest
    if first.startswith("%%writefile"):
        return f"echo {shlex.quote(rest)} | {first.replace('%%writefile', 'tee', 1)}"
    parts = re.split(_SHELL_LINE, cell)
    return "\n".join(
        part if at % 2 else shlex.join(["python", "-c", part])
        for at, part in enumerate(parts)
        if part.strip()
    )
