"""What `serve` and `run` share."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

PORT = click.IntRange(0, 65535)
FOLDER = click.Path(file_okay=False, path_type=Path)
SETTLE_SECONDS = 6.0
"""Just over the 5 s for which an SDK holds finished spans back."""

_LONGEST_WAIT = 7 * 24 * 3600


class Seconds(click.ParamType):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds: float = click.FLOAT.convert(value, param, ctx)
        if not 0 < seconds <= _LONGEST_WAIT:
            self.fail(f"{value} is not a number of seconds above 0 and within a week.", param, ctx)
        return seconds


class Size(click.ParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
        if not found or not float(found[1]):
            self.fail(f"{value} is not a size such as 500MB or 20GiB.", param, ctx)
        power = " kmgt".index(found[2] or " ")
        return max(1, int(float(found[1]) * (1024 if found[3] else 1000) ** power))


@contextmanager
def store_folder(folder: Path | None) -> Iterator[Path]:
    """The user's folder, or one that lasts until the reports are written."""
    if folder:
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="otel-evals-", ignore_cleanup_errors=True) as temporary:
        yield Path(temporary)
