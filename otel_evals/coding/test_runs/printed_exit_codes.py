"""Exit codes that a script prints itself, as agents have it do behind a pipe or a redirection."""

import re
from collections.abc import Sequence

from otel_evals.coding.shell.commands import UNKNOWN, Command, Script
from otel_evals.coding.shell.exit_status import Status

# zsh spells it in lower case, and counts from 1.
_REFERENCE = (
    rf"{UNKNOWN}\s*\$(?:\?|\{{\?\}}|(?P<saved>\w+)"
    r"|\{(?:PIPESTATUS\[(?P<bash>\d)\]|pipestatus\[(?P<zsh>[1-9])\])\})"
)
_AROUND_TESTS = ("cd", "echo", "source", ".")


class Codes:
    """Whose exit code `$?`, `${PIPESTATUS[0]}` or a variable holds, as a script is read."""

    def __init__(self) -> None:
        self.last = Status()
        self.stages: Sequence[Status] = ()
        self._saved: dict[str, Command] = {}

    def assigned(self, name: str, value: str) -> str:
        """What the variable is worth from now on."""
        match = re.fullmatch(_REFERENCE, value)
        if match and (owner := self._owner(match)):
            self._saved[name] = owner
            return f"{UNKNOWN}${name}"
        self._saved.pop(name, None)
        return value

    def printed_by(self, printer: Command) -> None:
        arguments = printer.words[1:]
        line = " ".join(arguments)
        if printer.program == "printf" and len(arguments) == 2:
            line = re.sub(r"%[sd]", lambda _: arguments[1], arguments[0], count=1).replace("\\n", "")
        match = re.search(_REFERENCE, line)
        if match and line.count(UNKNOWN) == 1 and (owner := self._owner(match)):
            owner.echoed_status = line[: match.start()].strip(), line[match.end() :].strip()

    def _owner(self, reference: re.Match[str]) -> Command | None:
        if reference["saved"]:
            return self._saved.get(reference["saved"])
        status = self.last
        if reference["bash"] or reference["zsh"]:
            stage = int(reference["bash"] or int(reference["zsh"]) - 1)
            status = self.stages[stage] if stage < len(self.stages) else Status()
        return status.blamed[-1] if status.blamed and status.blamed[-1] in status.proved else None


def echoed_code(script: Script, tests: Sequence[Command], output: str) -> int | None:
    """The tests' exit code, as `echo "exit: $?"` or `&& echo good || echo bad` shows it."""
    codes = [
        _number(script, test, output) if test.echoed_status else _branch(script, test, output)
        for test in tests
        if not test.repeated
    ]
    return next(filter(None, codes), 0 if codes == [0] * len(tests) else None)


def _number(script: Script, test: Command, output: str) -> int | None:
    before, after = map(re.escape, test.echoed_status or ("", ""))
    codes = re.findall(rf"(?m)^{before} ?(\d{{1,3}}) ?{after}\s*$", output)
    # The same words may follow several commands, and then only their order tells them apart.
    alike = [command for command in script.commands if command.echoed_status == test.echoed_status]
    return int(codes[alike.index(test) - len(alike)]) if len(codes) >= len(alike) else None


def _branch(script: Script, test: Command, output: str) -> int | None:
    lines = output.splitlines()
    for command in script.commands:
        if test in command.fallback_for and command.program == "echo":
            last = command.fallback_for[-1]
            if last.program == "echo" and " ".join(last.words[1:]) in lines:
                return 0
            alone = all(each is test or each.program in _AROUND_TESTS for each in command.fallback_for)
            if alone and (words := " ".join(command.words[1:])) and words in lines:
                return 1
    return None
