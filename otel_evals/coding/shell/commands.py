"""Defines the commands that a shell script runs, and reads their arguments."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

UNKNOWN = "\0"
"""Stands in a word before each part whose value only the running shell knew."""
SEARCHERS = frozenset(("grep", "egrep", "rg"))
VIEWERS = SEARCHERS | frozenset(("cat", "tail", "head", "sed", "awk", "nl", "less", "more", "bat"))
LOOKERS = (VIEWERS - {"sed", "awk"}) | frozenset(
    """ls pwd cd echo printf wc uniq cut tr jq true which stat file tree du diff date sleep basename dirname
    realpath ps""".split()  # noqa: SIM905
)
"""Commands that neither change a file nor run another command, whatever their arguments."""
INCIDENTAL = (
    VIEWERS
    | frozenset(
        """cd pushd popd source . set echo printf tee true wc sort uniq cut git rm ls pwd sleep wait conda nvm
    mkdir bash sh zsh""".split()  # noqa: SIM905
    )
    | {""}
)
"""Commands that stand around the one that a script is about."""


class ScriptText(Struct, frozen=True, gc=False):
    """A script that is yet to be parsed."""

    text: str
    folder: str = ""
    """Where it starts, if the call says so."""
    stdin: str | None = None


class ShellCommand(Struct, eq=False):
    """One simple command, with its wrappers taken off. It has no words if it only redirects."""

    words: Sequence[str]
    program: str = ""
    wrapped: Sequence[Sequence[str]] = ()
    """Its words as written, then without each wrapper in turn but the last."""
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
    requires: "Sequence[ShellCommand]" = ()
    """It runs only if all of these succeeded."""
    echoed_status: tuple[str, str] | None = None
    """The texts between which a later `echo` prints its exit code."""

    @property
    def spellings(self) -> list[str]:
        """Its text as written, without each wrapper in turn, and without the program's folder."""
        forms = (*self.wrapped, self.words, [self.program, *self.words[1:]])
        return [as_written(text) for text in dict.fromkeys(map(" ".join, forms)) if text]


class Script(Struct, frozen=True):
    """What a shell step runs."""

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
    complete: bool = True
    """All that it runs is known."""


UNREADABLE = Script(parsed=False, complete=False)


def program_of(words: Sequence[str]) -> str:
    """Returns the program's plain name: `python` for `.venv/bin/python3.12`."""
    if not words:
        return ""
    name = _plain_name(words[0])
    return "python" if UNKNOWN in name and "-m" in words[1:2] else name


@lru_cache(maxsize=1024)
def _plain_name(path: str) -> str:
    name = path.replace("\\", "/").rpartition("/")[2]
    for suffix in (".exe", ".cmd", ".bat", ".phar", "@latest"):
        name = name.removesuffix(suffix)
    unversioned = name.rstrip("0123456789.-")
    if unversioned in ("python", "pypy", "py"):
        return "python"
    return unversioned if unversioned in ("pytest", "pip", "php", "ruby", "perl", "clang-format") else name


def as_written(word: str) -> str:
    """Returns the word without the marks of its unknown parts."""
    return word.replace(UNKNOWN, "")


def operands(arguments: Sequence[str], valued: Collection[str] = ()) -> list[str]:
    """Returns the arguments that are no options. `valued` names the options that take the next one."""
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
    """Returns the arguments from the first that is no option."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-") and arguments[at] != "-":
        if arguments[at] == "--":
            return arguments[at + 1 :]
        at += 2 if arguments[at] in valued else 1
    return arguments[at:]


def option_value(arguments: Sequence[str], *names: str) -> str | None:
    """Returns the value of the first of these options, given as `-n value` or `--name=value`."""
    for argument, following in pairwise([*arguments, None]):
        name, equals, value = (argument or "").partition("=")
        if name in names:
            return value if equals else following
    return None


def has_option(arguments: Sequence[str], letters: str, *names: str) -> bool:
    """Returns whether one of these letters is given, alone or as in `-rf`, or one of these long options."""
    for argument in arguments:
        if argument.partition("=")[0] in names:
            return True
        if argument[:1] == "-" and argument[1:].isalpha() and any(each in argument for each in letters):
            return True
    return False
