"""What a shell script was read to do. Reading is in `shell`, which needs the parser."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from msgspec import Struct

UNKNOWN = "\0"
"""Stands in a word before each part whose value only the running shell knew."""
SEARCHERS = frozenset(("grep", "egrep", "rg"))
VIEWERS = SEARCHERS | frozenset(("cat", "tail", "head", "sed", "awk", "nl", "less", "more", "bat"))
INCIDENTAL = (
    VIEWERS
    | frozenset(
        """cd pushd popd source . set echo printf tee true wc sort uniq cut git rm ls pwd sleep wait conda nvm
    mkdir bash sh zsh""".split()  # noqa: SIM905
    )
    | {""}
)
"""Commands that stand around the one that a script is about."""


class ShellCommand(Struct, eq=False):
    """One simple command, with its wrappers taken off. It has no words if it only redirects."""

    words: Sequence[str]
    spellings: Sequence[str] = ()
    """As written, then without each wrapper in turn."""
    folder: str = ""
    """Where it runs, relative to where the script starts unless absolute."""
    overwrites: Sequence[str] = ()
    appends: Sequence[str] = ()
    stdin: str | None = None
    background: bool = False
    repeated: bool = False
    """It stands in a loop, so it may run any number of times."""
    opaque: bool = False
    """What it runs comes from outside the script, as in `$RUNNER` or `curl URL | sh`."""
    fallback_for: "Sequence[ShellCommand]" = ()
    """It runs only if one of these failed."""
    echoed_status: tuple[str, str] | None = None
    """The texts between which a later `echo` prints its exit code."""

    @property
    def program(self) -> str:
        return program_of(self.words)


class Script(Struct, frozen=True):
    commands: Sequence[ShellCommand] = ()
    """In the order they run."""
    parsed: bool = True
    """False if it was not recorded whole, is too large, or has a syntax error."""
    proved: Collection[ShellCommand] = ()
    """The commands that succeeded if the script did."""
    blamed: Sequence[ShellCommand] = ()
    """The commands whose failure can be the script's, in order."""
    folder: str = ""
    """Where it leaves the shell."""

    @property
    def complete(self) -> bool:
        """Whether all that it runs is known."""
        return self.parsed and not any(command.opaque for command in self.commands)


UNREADABLE = Script(parsed=False)


def program_of(words: Sequence[str]) -> str:
    """`.venv/bin/python3.12` is `python`."""
    if not words:
        return ""
    name = words[0].replace("\\", "/").rpartition("/")[2]
    for suffix in (".exe", ".cmd", ".bat", ".phar", "@latest"):
        name = name.removesuffix(suffix)
    unversioned = name.rstrip("0123456789.-")
    if unversioned in ("python", "pypy", "py") or (UNKNOWN in name and "-m" in words[1:2]):
        return "python"
    return unversioned if unversioned in ("pytest", "pip", "php", "ruby", "perl", "clang-format") else name


def as_written(word: str) -> str:
    return word.replace(UNKNOWN, "")


def operands(arguments: Sequence[str], valued: Collection[str] = ()) -> list[str]:
    """The arguments that are no options. `valued` names the options that take the next one."""
    found: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            found.extend(remaining)
        elif argument in valued:
            next(remaining, None)
        elif not argument.startswith("-"):
            found.append(argument)
    return found


def after_options(arguments: Sequence[str], valued: Collection[str] = ()) -> Sequence[str]:
    """The arguments from the first that is no option."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-") and arguments[at] != "-":
        if arguments[at] == "--":
            return arguments[at + 1 :]
        at += 2 if arguments[at] in valued else 1
    return arguments[at:]


def option_value(arguments: Sequence[str], *names: str) -> str | None:
    for argument, following in pairwise([*arguments, None]):
        name, equals, value = (argument or "").partition("=")
        if name in names:
            return value if equals else following
    return None


def has_option(arguments: Sequence[str], letters: str, *names: str) -> bool:
    """Whether one of these letters is given, alone or bundled as in `-rf`, or one of these long options."""
    for argument in arguments:
        if argument.partition("=")[0] in names:
            return True
        if argument[:1] == "-" and argument[1:].isalpha() and any(each in argument for each in letters):
            return True
    return False
