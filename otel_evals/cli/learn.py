"""Defines `otel-evals learn`, which drafts a case from good and bad runs."""

import sys
from collections.abc import Sequence

import click

from otel_evals.cli import console, options
from otel_evals.errors import TraceError
from otel_evals.learn.draft import learn
from otel_evals.model.run import Run
from otel_evals.model.text import counted
from otel_evals.replay import Replay
from otel_evals.trajectory.reading import Reading


class _Learn(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Repeats `--bad` before each of its values.

        The shell makes `--bad a b` of `--bad bad/*`, and click would take b for a good trace.
        """
        spread: list[str] = []
        for word in args:
            after_bad = spread[-2:-1] == ["--bad"] and (word == "-" or not word.startswith("-"))
            spread += ["--bad", word] if after_bad else [word]
        return super().parse_args(ctx, spread)


@click.command("learn", cls=_Learn)
@click.argument("traces", nargs=-1)
@click.option("--bad", multiple=True, metavar="TRACES...", help="Runs that the case must fail. Put it last.")
@click.option(
    "--case", "name", metavar="NAME", help="Draft one case of this name, whatever the runs' labels."
)
@options.reading_options
def command(traces: tuple[str, ...], bad: tuple[str, ...], name: str | None, reading: Reading) -> None:
    """Print a case that the runs in TRACES pass and the --bad runs fail.

    It prefers general rules to a transcript, and checks its draft on the same runs. Among 20 runs or more,
    a few may break a rule, and are listed. It exits 1 when it finds nothing that separates some bad run
    from the good ones.

    \b
    Examples:
      otel-evals learn good/ --bad incident.json > cases/refund.yaml
      otel-evals learn --bad incident.json
    """
    if not traces and not bad:
        raise click.UsageError("Give good traces, --bad traces, or both.")
    good_runs, bad_runs = _read(traces, reading), _read(bad, reading)
    draft = learn(good_runs, bad_runs, name)
    console.write([draft.text.encode()])
    console.warn([*draft.warnings, *draft.faults])
    if draft.faults:
        sys.exit(1)
    passes = f"passes {counted(draft.passed, 'good run')}"
    fails = f"fails {counted(len(bad_runs), 'bad run')}"
    if good_runs and bad_runs:
        console.tell(f"Checked: the draft {passes} and {fails}.")
    elif good_runs:
        console.tell(f"Checked: the draft {passes}. `otel-evals audit` shows what it would catch.")
    else:
        console.tell(f"Checked: the draft {fails}. For surer rules, give good traces before --bad.")


def _read(traces: Sequence[str], reading: Reading) -> list[Run]:
    if not traces:
        return []
    with Replay(traces, reading, jobs=1) as replay:
        runs = replay.map(lambda run: run)
        console.warn(replay.remarks)
    if not runs:
        raise TraceError(f"{', '.join(traces)}: no agent run was found. `otel-evals show` says what is there")
    return runs
