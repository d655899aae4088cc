"""Defines the command line. Each command is a module that is imported only when it is run."""

import gc
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from otel_evals.cli import console
from otel_evals.cli.report_files import remove_earlier_reports
from otel_evals.errors import OtelEvalsError, suggestion

_BAD_USAGE, _CRASH, _INTERRUPTED, _CLOSED_PIPE = 2, 4, 130, 141
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

# The summaries stand here so that `--help` imports no command.
_COMMANDS = {
    "init": "Write a starter case and sample traces.",
    "scan": "Find common faults in traces, with no case written.",
    "check": "Check recorded traces against cases.",
    "show": "Print each run as a tree, with what its telemetry lacks.",
    "run": "Start an agent on each case, then check it.",
    "serve": "Receive traces over OTLP, to store or check them.",
    "pull": "Copy traces from Jaeger, Tempo, Langfuse, Phoenix or MLflow.",
    "hook": "Check Claude Code's last turn, as its Stop hook.",
    "learn": "Draft a case from good and bad runs.",
    "audit": "Damage passing runs to see what the cases catch.",
    "history": "List earlier rounds, or one case's trend.",
    "compare": "Show what changed between two rounds.",
    "review": "Say whether the judge and the warnings were right.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            command: click.Command = import_module(f"{__name__}.{cmd_name}").command
            return command
        if ctx.resilient_parsing:
            return None
        guess = suggestion(cmd_name, _COMMANDS, choices=False)
        raise click.UsageError(f"No such command {cmd_name!r}. {guess}".strip(), ctx)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Finds the command, and removes the earlier reports that its options name."""
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            remove_earlier_reports(command, arguments)
        return name, command, arguments

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """Runs the command. Left to click, these two errors would exit 1, which means that a case failed."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            console.discard(sys.stdout)
            sys.exit(_CLOSED_PIPE)
        except EOFError as error:
            _crash(error)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="otel-evals", message="%(package)s %(version)s")
def _otel_evals() -> None:
    """Check the path an AI agent took, from its OpenTelemetry traces or its transcripts.

    \b
    To start:
      otel-evals init          # writes sample traces, if you have none
      otel-evals scan traces   # finds common faults
      otel-evals scan traces --write-cases gate/findings.yaml
      otel-evals check gate traces

    \b
    Exit codes of check, run and serve:
      0  every case passed
      1  a case failed
      2  bad usage, no cases, or a file that cannot be used
      3  inconclusive: nothing failed, but evidence or a run is missing or lost
      4  a bug in otel-evals
    """


def _crash(error: Exception) -> NoReturn:
    import traceback

    console.tell("".join(traceback.format_exception(error)))
    console.error(
        "otel-evals crashed. This is a bug in it, not a verdict: please report the traceback above."
    )
    sys.exit(_CRASH)


def main() -> NoReturn:
    """Runs a command, and turns whatever ends it into one of the documented exit codes."""
    console.prepare()
    # Imports make many lasting objects and no garbage, so the usual 700 only wastes time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        sys.exit(_otel_evals.main(prog_name="otel-evals", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(_BAD_USAGE)
    except OtelEvalsError as error:
        console.error(str(error))
        sys.exit(_BAD_USAGE)
    except (click.Abort, KeyboardInterrupt):
        console.tell("Interrupted.")
        sys.exit(_INTERRUPTED)
    except Exception as error:  # noqa: BLE001 - Python would exit 1, and a crash must not look like a failed case
        _crash(error)
    finally:
        gc.freeze()  # Or Python would walk every object once more, to free memory that is about to go.
