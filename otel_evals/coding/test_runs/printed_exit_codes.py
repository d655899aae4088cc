"""Reads the exit codes that a script prints itself, as agents have it do behind a pipe."""

import re
from collections.abc import Sequence

from otel_evals.coding.shell.commands import Script, ShellCommand

_AROUND_TESTS = ("cd", "echo", "source", ".")


def echoed_code(script: Script, tests: Sequence[ShellCommand], output: str) -> int | None:
    """Returns the tests' exit code, as `echo "exit: $?"` or `&& echo good || echo bad` shows it."""
    codes = [
        _number(script, test, output) if test.echoed_status else _branch(script, test, output)
        for test in tests
        if not test.repeated
    ]
    return next(filter(None, codes), 0 if codes == [0] * len(tests) else None)


def _number(script: Script, test: ShellCommand, output: str) -> int | None:
    before, after = map(re.escape, test.echoed_status or ("", ""))
    codes = re.findall(rf"(?m)^{before} ?(\d{{1,3}}) ?{after}\s*$", output)
    # The same words may follow several commands, and then only their order tells them apart.
    alike = [command for command in script.commands if command.echoed_status == test.echoed_status]
    return int(codes[alike.index(test) - len(alike)]) if len(codes) >= len(alike) else None


def _branch(script: Script, test: ShellCommand, output: str) -> int | None:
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
