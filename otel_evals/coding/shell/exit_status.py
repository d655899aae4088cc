"""Tells what the exit code of a piece of script says about the commands in it."""

import re
from collections.abc import Sequence

from msgspec import Struct

from otel_evals.coding.shell.commands import SEARCHERS, UNKNOWN, ShellCommand

# These hardly ever fail, so a failure of the script is someone else's.
_FILTERS = frozenset(("tail", "head", "tee", "cat", "sort", "uniq", "wc", "cut", "tr"))
_STEADY = _FILTERS | {"", "echo", "printf", "true", ":", "set", "sleep", "pwd", "date", "exit", "popd"}
# zsh spells it in lower case, and counts from 1.
_REFERENCE = (
    rf"{UNKNOWN}\s*\$(?:\?|\{{\?\}}|(?P<saved>\w+)"
    r"|\{(?:PIPESTATUS\[(?P<bash>\d)\]|pipestatus\[(?P<zsh>[1-9])\])\})"
)


class ExitStatus(Struct, frozen=True, gc=False):
    """What a piece of script's exit code tells. `proved` and `blamed` are as in `Script`."""

    proved: tuple[ShellCommand, ...] = ()
    blamed: tuple[ShellCommand, ...] = ()
    always_fails: bool = False

    def then(self, other: "ExitStatus") -> "ExitStatus":
        """Returns the status of `self && other`."""
        return ExitStatus(self.proved + other.proved, self.blamed + other.blamed, other.always_fails)

    def otherwise(self, other: "ExitStatus") -> "ExitStatus":
        """Returns the status of `self || other`."""
        return ExitStatus(self.proved, self.blamed) if other.always_fails else ExitStatus((), other.blamed)

    def piped_to(self, other: "ExitStatus", program: str) -> "ExitStatus":
        """Returns the status of `self | other`. Only a failure shows if the shell has pipefail on unsaid."""
        if program in _FILTERS or program in SEARCHERS:
            return ExitStatus(other.proved, self.blamed + other.blamed)
        return other


class SavedCodes:
    """Tracks whose exit code `$?`, `${PIPESTATUS[0]}` or a variable holds, as a script is read."""

    def __init__(self) -> None:
        self.last = ExitStatus()
        self.stages: Sequence[ExitStatus] = ()
        self._saved: dict[str, ShellCommand] = {}

    def assigned(self, name: str, value: str) -> str:
        """Returns what the variable is worth from now on."""
        match = re.fullmatch(_REFERENCE, value)
        if match and (owner := self._owner(match)):
            self._saved[name] = owner
            return f"{UNKNOWN}${name}"
        self._saved.pop(name, None)
        return value

    def printed_by(self, printer: ShellCommand) -> None:
        """Notes whose exit code an `echo` or `printf` prints, and between which texts."""
        arguments = printer.words[1:]
        line = " ".join(arguments)
        if UNKNOWN not in line:
            return
        if printer.program == "printf" and len(arguments) == 2:
            line = re.sub(r"%[sd]", lambda _: arguments[1], arguments[0], count=1).replace("\\n", "")
        match = re.search(_REFERENCE, line)
        if match and line.count(UNKNOWN) == 1 and (owner := self._owner(match)):
            owner.echoed_status = line[: match.start()].strip(), line[match.end() :].strip()

    def _owner(self, reference: re.Match[str]) -> ShellCommand | None:
        if reference["saved"]:
            return self._saved.get(reference["saved"])
        status = self.last
        if reference["bash"] or reference["zsh"]:
            stage = int(reference["bash"] or int(reference["zsh"]) - 1)
            status = self.stages[stage] if stage < len(self.stages) else ExitStatus()
        return status.blamed[-1] if status.blamed and status.blamed[-1] in status.proved else None


def status_of(command: ShellCommand) -> ExitStatus:
    """Returns what one command's exit code tells."""
    program = command.program
    fails = program == "false" or (program in ("exit", "return") and list(command.words[1:]) != ["0"])
    return ExitStatus((command,), () if program in _STEADY else (command,), fails)
