"""The files that reports are written to."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from otel_evals.errors import OtelEvalsError

_INPUT_SUFFIXES = {".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".gz", ".zst", ".yaml", ".yml", ".db"}


class ReportPath(click.Path):
    """A file that can be written. It is tried at once, so that a typing error costs no long replay."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, readable=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        if not value or str(value).startswith("-"):
            self.fail(f"it needs the name of a file, not '{value}'.", param, ctx)
        try:
            # `--html traces/*.jsonl` would otherwise replace the first trace file with the report.
            if path.suffix.lower() in _INPUT_SUFFIXES and path.exists():
                self.fail(f"{path} looks like a trace or case file, and would be overwritten.", param, ctx)
            _try_writing(path)
        except OSError as error:
            self.fail(f"cannot write {path}: {error.strerror}.", param, ctx)
        return path


def _try_writing(path: Path) -> None:
    if not path.parent.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file():
        path.open("a").close()
    elif not path.exists():
        path.touch()
        path.resolve().unlink()


def write_report(path: Path, pieces: Iterable[str]) -> None:
    try:
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.writelines(pieces)
    except OSError as error:
        raise OtelEvalsError(f"cannot write {path}: {error.strerror}") from error
