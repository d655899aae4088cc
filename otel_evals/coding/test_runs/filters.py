"""Tells what `head`, `tail` and `grep` may have kept out of a test command's output."""

import re
from itertools import takewhile
from typing import NamedTuple

from otel_evals.coding.shell.commands import SEARCHERS, Script, ShellCommand, has_option, operands

_FILTERS = SEARCHERS | {"head", "tail", "tee"}
_FINDS_FAILURES = r"(?im)fail|(?-i:passed)|result|tests|---|^-[AC]"
# With pipefail, Python ends with one of these when `head` stops reading.
_BROKEN_PIPE_CODES = (1, 120)
_TRIMMED = 2
_TROUBLE = r"""(?m)Error\b|\berror\b|ERROR\b|FAIL|\bfailed\b|Traceback|^[E>] |File "|:\d+: """


class OutputFilters(NamedTuple):
    """The filters that a test command's output is piped through."""

    searches: list[ShellCommand]
    first_lines: int | None
    """How many lines `head` lets through."""
    last_lines: int | None

    @classmethod
    def after(cls, test: ShellCommand, script: Script) -> "OutputFilters":
        later = script.commands[script.commands.index(test) + 1 :]
        filters = list(takewhile(lambda command: command.program in _FILTERS, later))
        heads = [_line_count(command) for command in filters if command.program == "head"]
        tails = [_line_count(command) for command in filters if command.program == "tail"]
        return cls(
            [command for command in filters if command.program in SEARCHERS],
            min(heads, default=None),
            min(tails, default=None),
        )

    def cuts_start(self, output: str) -> bool:
        """Returns whether `tail` may have dropped lines. Agents trim the blank lines at the ends."""
        return self.last_lines is not None and len(output.splitlines()) + _TRIMMED >= self.last_lines

    def drops_end(self) -> bool:
        """Returns whether the last lines, where a summary stands, may be missing."""
        return self.first_lines is not None or bool(self.searches)

    def cuts_end(self, output: str) -> bool:
        """Returns whether `head` let through as many lines as it may."""
        return self.first_lines is not None and len(output.splitlines()) >= self.first_lines

    def hides_failures(self) -> bool:
        """Returns whether a failing test's line would be dropped, as by `grep PASSED`."""
        for search in self.searches:
            arguments = "\n".join(search.words[1:])
            inverted = has_option(search.words[1:], "v")
            if "FAIL" in arguments if inverted else not re.search(_FINDS_FAILURES, arguments):
                return True
        return False

    def may_have_broken_pipe(self, exit_code: int | None, output: str) -> bool:
        """Returns whether the exit code may only mean that `head` stopped reading."""
        if self.first_lines is None or exit_code not in _BROKEN_PIPE_CODES:
            return False
        return not self.searches and re.search(_TROUBLE, output) is None


def shows_match(command: ShellCommand, output: str) -> bool:
    """Returns whether it is a `grep` whose find is in the output, so that it did not fail."""
    arguments = command.words[1:]
    if command.program not in SEARCHERS or has_option(arguments, "q"):
        return False
    if has_option(arguments, "c"):
        return re.fullmatch(r"[1-9]\d*", output.strip()) is not None
    if has_option(arguments, "v"):
        return True
    sought = "".join(operands(arguments, ("-A", "-B", "-C", "-m"))[:1])
    words = (each.strip("^$()") for each in re.split(r"\\?\|", sought))
    return any(len(word) > 3 and word in output for word in words)


def _line_count(command: ShellCommand) -> int:
    count = re.search(r"\d{1,9}", " ".join(command.words[1:]))
    return int(count[0]) if count else 10
