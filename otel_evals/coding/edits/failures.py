"""Tells from a script's result which of its commands failed, and so changed nothing."""

import re

from msgspec.structs import replace

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.edits.git import did_nothing, was_refused_by_git
from otel_evals.coding.shell.commands import Script, ShellCommand
from otel_evals.coding.tool_results import ToolResult

# Given several files, these change the rest even if one is missing.
_PIECEMEAL = ("rm", "sed", "perl")
# GNU's and BSD's words for a file that is not there.
_MISSING = (
    r"(?m)(?:^|<output>)(rm|mv|cp|sed): (?:cannot (?:remove|stat) |can't read )?['‘`]?(.{1,300}?)['’]?"
    r": No such file or directory"
)


def was_skipped(command: ShellCommand, script: Script, result: ToolResult) -> bool:
    """Returns whether the command failed alone, or follows `&&` after one that visibly failed."""
    if result.failed and len(script.commands) == 1 and not script.blamed:
        return True
    # A long chain is searched only at its start, which keeps a script linear.
    return result.failed and any(_visibly_failed(each, result.text or "") for each in command.requires[:20])


def changes_made(
    command: ShellCommand, changes: list[FileChange], script: Script, result: ToolResult
) -> list[FileChange]:
    """Returns those of a command's own changes that its output and exit code do not rule out."""
    output = result.text or ""
    if command.program == "git" and changes and _is_only_of_its_kind(command, script):
        if did_nothing(command.words[1:], output) or was_refused_by_git(command.words[1:], output):
            return []
    elif missing := _missing_files(command, output):
        if command.program not in _PIECEMEAL:
            return [] if len(command.words) == 3 else changes
        endings = tuple(f"/{name.removeprefix('./')}".replace("//", "/") for name in missing)
        return [change for change in changes if not f"/{change.path}".endswith(endings)]
    if result.failed and script.blamed and script.blamed[-1] is command:
        piecemeal = command.program in _PIECEMEAL and len(changes) > 1
        return [replace(change, sure=False) for change in changes] if piecemeal else []
    return changes


def _visibly_failed(command: ShellCommand, output: str) -> bool:
    if command.program == "git":
        return was_refused_by_git(command.words[1:], output)
    return bool(_missing_files(command, output))


def _missing_files(command: ShellCommand, output: str) -> list[str]:
    """Returns the operands that the command says it could not find."""
    if "No such file" not in output:
        return []
    reports = re.findall(_MISSING, output)
    return [name for program, name in reports if program == command.program and name in command.words]


def _is_only_of_its_kind(command: ShellCommand, script: Script) -> bool:
    """Returns whether git's words can only be this command's. A stash's `pop` is a kind of its own."""
    kind = (*command.words[:2], "pop" in command.words)
    return sum((*each.words[:2], "pop" in each.words) == kind for each in script.commands) == 1
