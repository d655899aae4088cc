"""Defines `otel-evals init`, which writes a case and sample traces to try it on."""

import os
from importlib.resources import files
from pathlib import Path

import click

from otel_evals.cli import console
from otel_evals.cli.suggested_commands import shell_words
from otel_evals.errors import OtelEvalsError
from otel_evals.model.text import printable
from otel_evals.reports import schemas

_STARTERS = ("cases/refund.yaml", "traces/good.jsonl", "traces/bad.jsonl", "traces/chats.jsonl")
_OWN_AGENT = (
    "\nFor an agent of your own that exports OpenTelemetry, edit the case and type\n"
    "`otel-evals run {cases} -- YOUR COMMAND {{input}}`."
)


@click.command("init")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a starter case and sample traces into DIR, or here.

    Beside the case goes its JSON Schema, with which editors complete and check case files. A file that
    already exists is left as it is.
    """
    starter = files("otel_evals.cli") / "starter"
    contents = {name: (starter / Path(name).name).read_bytes() for name in _STARTERS}
    contents[f"cases/{schemas.file_name('case')}"] = schemas.text("case").encode()
    for name, data in sorted(contents.items()):
        path = printable(str(folder / name))
        console.write([f"Wrote {path}" if _create(folder / name, data) else f"Kept  {path}, which was there"])
    case, good, bad, _ = (str(folder / name) for name in _STARTERS)
    steps = {
        "Next, find common faults, with no case:": ("scan", str(folder / "traces")),
        "Check a good run against the case:": ("check", case, good),
        "See a bad one caught:": ("check", case, bad),
        "See what a trace holds, this one or your own:": ("show", bad),
    }
    console.write(f"\n{purpose}\n  {shell_words(['otel-evals', *words])}" for purpose, words in steps.items())
    console.write([_OWN_AGENT.format(cases=shell_words([str(folder / "cases")]))])


def _create(path: Path, data: bytes) -> bool:
    if os.path.lexists(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise OtelEvalsError(f"cannot write {path}: {error.strerror}") from error
    return True
