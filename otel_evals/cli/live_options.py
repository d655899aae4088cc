"""Parses the options that `serve` and `run` share, and provides their store's folder."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

PORT = click.IntRange(0, 65535)
FOLDER = click.Path(file_okay=False, path_type=Path)
SETTLE_SECONDS = 6.0
"""Just over the 5 s for which an SDK holds finished spans back."""

_LONGEST_WAIT = 7 * 24 * 3600


def seconds(text: str | float) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= _LONGEST_WAIT:
            return float(text)
    raise click.BadParameter(f"{text} is not a number of seconds above 0 and within a week.")


def size(text: str | int) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(text).strip().lower())
    if not found or not float(found[1]):
        raise click.BadParameter(f"{text} is not a size such as 500MB or 20GiB.")
    power = " kmgt".index(found[2] or " ")
    return max(1, int(float(found[1]) * (1024 if found[3] else 1000) ** power))


@contextmanager
def store_folder(folder: Path | None) -> Iterator[Path]:
    """Yields the user's folder, or one that lasts until the reports are written."""
    if folder:
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="otel-evals-", ignore_cleanup_errors=True) as temporary:
        yield Path(temporary)


def holds_files(folder: Path) -> bool:
    """Tells whether the folder holds anything but hidden files, such as .gitkeep."""
    return any(folder.glob("[!.]*"))
