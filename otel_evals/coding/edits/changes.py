"""Defines the type that stands for one change to the files."""

from typing import Literal

from msgspec import Struct

Action = Literal[
    "write",  # the whole file, which may be new
    "modify",  # a file that was there
    "append",
    "touch",
    "remove",
    "make",  # a folder or a compiled program: no edit, but the agent's own to remove
    "format",
    "stash",
    "unstash",
]


class FileChange(Struct, frozen=True, gc=False):
    """What an editor or a command does to one path."""

    action: Action
    path: str | None = None
    """None if unknown. It may hold wildcards, and `commands.UNKNOWN`."""
    recursive: bool = False
    content: str | None = None
    source: str | None = None
    """The file that was copied or moved here."""
    folder: str = ""
    """For a change with no path, where its command ran."""
    sure: bool = True
    """False if it may have left the files alone."""
