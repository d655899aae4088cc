"""What the exit code of a piece of script says about the commands in it."""

from msgspec import Struct

from otel_evals.coding.shell.commands import SEARCHERS, Command

# These hardly ever fail, so a failure of the script is someone else's.
_FILTERS = frozenset(("tail", "head", "tee", "cat", "sort", "uniq", "wc", "cut", "tr"))
_STEADY = _FILTERS | {"", "echo", "printf", "true", ":", "set", "sleep", "pwd", "date", "exit", "popd"}


class Status(Struct, frozen=True):
    """`proved` and `blamed` are as in `Script`."""

    proved: tuple[Command, ...] = ()
    blamed: tuple[Command, ...] = ()
    always_fails: bool = False

    def then(self, other: "Status") -> "Status":
        """`a && b`."""
        return Status(self.proved + other.proved, self.blamed + other.blamed, other.always_fails)

    def otherwise(self, other: "Status") -> "Status":
        """`a || b`."""
        return Status(self.proved, self.blamed) if other.always_fails else Status((), other.blamed)

    def piped_to(self, other: "Status", program: str) -> "Status":
        """`a | b`. The agent's shell may have pipefail on without saying so, which only a failure shows."""
        if program in _FILTERS or program in SEARCHERS:
            return Status(other.proved, self.blamed + other.blamed)
        return other


def status_of(command: Command) -> Status:
    program = command.program
    fails = program == "false" or (program in ("exit", "return") and list(command.words[1:]) != ["0"])
    return Status((command,), () if program in _STEADY else (command,), fails)
