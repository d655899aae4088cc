"""Writes the commands that reports suggest, so that they can be pasted as they stand."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

import click

_MOST_PATHS = 10


def shell_words(words: Sequence[str]) -> str:
    """Returns the words quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def reading_arguments() -> list[str]:
    """Returns the options with which another command finds the same runs as the present one."""
    given = click.get_current_context().params
    grouping = ["--group-by", given["group_by"]] if given["group_by"] else []
    return [*grouping, *(word for path in given["conventions"] for word in ("--convention", str(path)))]


def same_traces(paths: Sequence[str | Path]) -> str | None:
    """Returns the arguments with which another command reads these traces, or None if it cannot."""
    words = list(map(str, paths))
    if not words or "-" in words:
        return None
    if len(words) > _MOST_PATHS:  # The shell expanded a pattern, and their folder holds them all.
        words = [os.path.relpath(os.path.commonpath(map(os.path.abspath, words)))]
    arguments = shell_words([*words, *reading_arguments()])
    return arguments if arguments.isprintable() else None
