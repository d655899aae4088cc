"""Writes reports to files, and sees to it that no earlier round's report is taken for this one's."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from otel_evals.errors import OtelEvalsError

_INPUT_SUFFIXES = {".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".gz", ".zst", ".yaml", ".yml", ".db"}
# Every report names the program near its start.
_SIGNATURE, _SIGNED_WITHIN = b"otel-evals", 1000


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
            if ctx is None or not ctx.resilient_parsing:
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


def write_report(path: Path, rendered: str | Iterable[bytes]) -> None:
    """Writes a report as UTF-8."""
    pieces = [rendered.encode(errors="backslashreplace")] if isinstance(rendered, str) else rendered
    try:
        with path.open("wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise OtelEvalsError(f"cannot write {path}: {error.strerror}") from error


def remove_reports(paths: Iterable[Path]) -> None:
    """Removes report files. A link, or a file that cannot be removed, is emptied instead."""
    for path in paths:
        with suppress(OSError):
            if path.is_file() and path.stat().st_size:
                os.truncate(path, 0)
                if not path.is_symlink():
                    path.unlink()


@contextmanager
def removed_on_error(paths: Iterable[Path]) -> Iterator[None]:
    """Removes these reports if the command ends in an error, which a green file would contradict."""
    try:
        yield
    except BaseException:
        remove_reports(paths)
        raise


def remove_earlier_reports(command: click.Command, arguments: Sequence[str]) -> None:
    """Removes the reports that a command line names, before anything in it can be refused.

    The line may be mistyped and name some other file, so only one that we wrote is removed.
    """
    options = [one for one in command.params if isinstance(one.type, ReportPath)]
    flags = {flag for option in options for flag in option.opts}
    given = {word.partition("=")[0] for word in arguments}
    if not given & flags or given & {"-h", "--help"}:
        return
    context = command.make_context(
        command.name, list(arguments), resilient_parsing=True, ignore_unknown_options=True
    )
    paths = (context.params.get(option.name or "") for option in options)
    remove_reports(path for path in paths if isinstance(path, Path) and _is_ours(path))


def _is_ours(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _SIGNATURE in file.read(_SIGNED_WITHIN)
    return False
