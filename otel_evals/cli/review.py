"""Defines `otel-evals review`, in which a person decides on judgements and warnings."""

import sys
from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path

import click

from otel_evals.cli import console, options
from otel_evals.cli.history import history_option
from otel_evals.errors import OtelEvalsError
from otel_evals.history import reviewing
from otel_evals.history.reading import require_case
from otel_evals.history.reviewing import Item
from otel_evals.model.run import Run
from otel_evals.model.text import counted, printable
from otel_evals.replay import Replay
from otel_evals.reports.history_json import Review
from otel_evals.reports.json_output import of_document
from otel_evals.reports.review import agreement_line, item_lines
from otel_evals.trajectory.reading import Reading

_ANSWERS = {spelling: word for word in ("pass", "fail", "skip", "quit") for spelling in (word, word[0])}


@click.command("review")
@click.argument("traces", nargs=-1)
@click.option("--case", metavar="NAME", help="Review this case only.")
@click.option("--redo", is_flag=True, help="Go through the items that were decided already, too.")
@history_option
@options.reading_options
@options.format_option
def command(
    traces: tuple[str, ...], case: str | None, redo: bool, path: Path, reading: Reading, output_format: str
) -> None:
    """Say whether the judge and the warnings were right, and see how often they were.

    For each item, answer whether the run should pass or fail that rule. Answers may be piped in, one a
    line, and each is stored at once. The history holds no answers of the agent: give TRACES to read them
    beside each item. With --format json nothing is asked.

    \b
    Examples:
      otel-evals review traces/
      otel-evals review --format json
    """
    if "-" in traces:
        raise click.UsageError("Standard input carries your answers, so it cannot carry traces too.")
    if case is not None:
        require_case(path, case)
    items = reviewing.items(path, case=case, decided_too=redo)
    if output_format == "json":
        console.write(of_document(Review(agreement=reviewing.agreement(path, case=case), items=items)))
        return
    _ask_about(path, items, _runs(traces, reading, {item.run for item in items}) if traces and items else {})
    left = counted(len(reviewing.items(path, case=case)), "item")
    console.write([*map(agreement_line, reviewing.agreement(path, case=case)), f"{left} left to review"])


def _runs(traces: Sequence[str], reading: Reading, wanted: set[str]) -> dict[str, Run]:
    with Replay(traces, reading) as replay:
        found = wanted.intersection(replay.map(attrgetter("id")))
        console.warn(replay.remarks)
        if len(found) < len(wanted):
            console.warn(
                [f"the traces lack {len(wanted - found):,} of the {counted(len(wanted), 'run')} to review"]
            )
        return {run.id: run for run in replay.runs(found)}


def _ask_about(path: Path, items: Sequence[Item], runs: Mapping[str, Run]) -> None:
    for place, item in enumerate(items, 1):
        console.write(item_lines(item, runs.get(item.run), f"{place}/{len(items)}"))
        answer = _read_answer()
        console.write([""])
        if answer == "quit":
            return
        if answer != "skip":
            reviewing.decide(path, item, "pass" if answer == "pass" else "fail")


def _read_answer() -> str:
    """Reads one answer. The end of the input quits.

    A script's wrong answer is an error, or the rest of its answers would land on other items.
    """
    while True:
        if sys.stdin.isatty():
            console.write_aside("Should this run [p]ass or [f]ail the rule? Or [s]kip, [q]uit: ")
        line = sys.stdin.buffer.readline()
        if not line:
            return "quit"
        word = line.decode("utf-8-sig", "replace").strip().lower()
        if word in _ANSWERS:
            return _ANSWERS[word]
        if word and not sys.stdin.isatty():
            raise OtelEvalsError(f"{printable(word, 40)} is no answer: use pass, fail, skip or quit")
