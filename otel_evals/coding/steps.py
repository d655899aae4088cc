"""What one step runs and edits."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.edits.editors import editor_changes, path_argument
from otel_evals.coding.edits.file_commands import own_changes, redirected_changes
from otel_evals.coding.edits.file_kinds import file_kind, temporary_folder
from otel_evals.coding.edits.paths import resolved, tidy
from otel_evals.coding.shell.code_mode import as_shell, is_code_mode, polled_session
from otel_evals.coding.shell.commands import (
    UNKNOWN,
    UNREADABLE,
    VIEWERS,
    Script,
    ShellCommand,
    as_written,
    operands,
)
from otel_evals.coding.shell.notebooks import cell_as_shell
from otel_evals.coding.shell.parser import read_script
from otel_evals.coding.tool_results import result_of
from otel_evals.coding.tools import kind_of, runs_python, words_of
from otel_evals.model.run import Step

_COMMAND_KEYS = ("command", "cmd", "commands", "full_command", "command_line", "CommandLine", "comando")
_LOOSE_COMMAND_KEYS = ("script", "code", "input")
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory", "working_dir", "Cwd")
_NOTHING = Script()
# Editors that report a refusal as an ordinary result.
_REFUSALS = (
    *("error:", "error ", "<tool_use_error>", "failed to", "apply_patch verification failed", "erro:"),
    *("no replacement was performed", "your proposed edit has introduced", "patch rejected"),
    *("the user doesn't want to proceed", "could not find", "invalid `", "file already exists at"),
)

# How Claude Code, OpenCode and Codex report a call that they were not allowed to start.
_DENIAL = (
    r"the call was rejected|The user (?:has specified a rule which prevents|rejected permission)"
    r"|exec_command failed[^\n]*?\bRejected\("
)


class StepCommands(NamedTuple):
    texts: Sequence[str]
    """Each simple command, as written and also without its wrappers: `timeout 9 git push`, `git push`."""
    complete: bool


class StepEdits(NamedTuple):
    paths: Sequence[str]
    complete: bool
    """False if the step may also have edited a path that is not listed."""


def commands_of(step: Step) -> StepCommands:
    script = script_of(step)
    return StepCommands([text for command in script.commands for text in command.spellings], script.complete)


def edits_of(step: Step) -> StepEdits:
    """Every path that the step writes, moves or removes, or tried to: callers look at its status."""
    script = script_of(step)
    if kind_of(step.tool) == "edit":
        changes = editor_changes(step)
    else:
        changes = [change for command in script.commands for change in changes_of(command)]
    actions = [change.action for change in changes]
    restored = ("stash", "unstash") if actions.count("stash") == actions.count("unstash") else ()
    paths, complete = [], script.complete
    for change in changes:
        if change.action == "make" or change.action in restored:
            continue
        path = change.path or UNKNOWN
        if change.recursive or UNKNOWN in path or "*" in path:
            complete &= file_kind(path) == "generated" or temporary_folder(path) is not None
        if not path.startswith(UNKNOWN) or "/" in path:
            paths.append(as_written(path))
    return StepEdits(list(dict.fromkeys(paths)), complete)


def changes_of(command: ShellCommand) -> list[FileChange]:
    return redirected_changes(command) + own_changes(command)


def script_of(step: Step, start: str = "") -> Script:
    """What a shell step runs, from the folder `start` unless it names its own. For other tools, nothing."""
    kind, arguments = kind_of(step.tool), step.arguments
    if kind == "shell":
        text = _command_text(arguments)
        if text is None:
            return UNREADABLE if _hides_command(step) else _NOTHING
        if runs_python(step.tool):
            text = cell_as_shell(text)
        elif step.tool == "exec" and is_code_mode(text):
            text = as_shell(text)
    elif kind == "poll" and isinstance(arguments, dict):
        # A line typed into a running shell.
        text = arguments.get("chars")
        if not isinstance(text, str) or not text.endswith("\n") or not text.strip():
            return _NOTHING
    else:
        return _NOTHING
    script = read_script(text, _folder(arguments) or start)
    cut = step.partial_arguments and not isinstance(arguments, dict)
    return Script(script.commands, parsed=False) if cut else script


def polled_process(step: Step) -> str | None:
    """The id of the process that this step asks after, "" if it names none, or None if it is no poll."""
    kind = kind_of(step.tool)
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    if kind == "poll":
        names = (key for key in arguments if key.lower().endswith("id"))
        return next((str(arguments[name]) for name in names), "")
    if step.tool == "exec":
        return polled_session(_command_text(step.arguments) or "")
    waits = arguments.get("command") == "" or arguments.get("is_input") in (True, "true")
    return "" if kind == "shell" and waits else None


def viewed_paths(step: Step, start: str = "") -> list[str]:
    """The files that a step shows. For a shell step, search patterns and the like come along."""
    if kind_of(step.tool) == "shell":
        viewers = [command for command in script_of(step, start).commands if command.program in VIEWERS]
        return [resolved(command.folder, word) for command in viewers for word in operands(command.words[1:])]
    path = path_argument(step.arguments) if isinstance(step.arguments, dict) else None
    return [tidy(path)] if path and not (kind_of(step.tool) == "edit" and editor_changes(step)) else []


def was_denied(step: Step) -> bool:
    """Whether the call was not permitted, so that none of it ran."""
    if step.status != "error":
        return False
    return any(isinstance(said, str) and re.match(_DENIAL, said) for said in (step.error, step.result))


def was_refused(step: Step) -> bool:
    """Whether a call to an editor failed."""
    if step.status == "error" or step.exit_code:
        return True
    result = step.result
    if _shows_what_it_wrote(step):
        return False
    if isinstance(result, dict) and (result.get("error") or result.get("success") is False):
        return True
    if result is None or (isinstance(result, str) and len(result) < 6):
        return False
    reply = result_of(step)
    return bool(reply.exit_code) or (reply.text or "")[:80].lstrip().lower().startswith(_REFUSALS)


def _shows_what_it_wrote(step: Step) -> bool:
    """The result of Claude Code's `Write` is the file, whose own words are no refusal."""
    if step.tool != "Write" or not isinstance(step.arguments, dict):
        return False
    content = step.arguments.get("content")
    if not isinstance(content, str):
        return step.partial_arguments and step.partial_result
    try:
        return bool(content == step.result or json.loads(content) == step.result)
    except (ValueError, RecursionError):
        return False


def _hides_command(step: Step) -> bool:
    """For a step with no command in sight. A tool called `execute` may as well take SQL."""
    if not isinstance(step.arguments, dict) or not step.arguments or step.partial_arguments:
        return True
    is_shell = runs_python(step.tool) or not {"bash", "shell", "sh"}.isdisjoint(words_of(step.tool))
    return is_shell and step.arguments.get("restart") is not True


def _command_text(arguments: Any) -> str | None:
    if isinstance(arguments, dict) and isinstance(arguments.get("action"), dict):
        arguments = arguments["action"]
    key, value, more = "command", arguments, None
    if isinstance(arguments, dict):
        key = next((key for key in (*_COMMAND_KEYS, *_LOOSE_COMMAND_KEYS) if key in arguments), "")
        value, more = arguments.get(key), arguments.get("args")
    if isinstance(value, str):
        return f"{value} {shlex.join(map(str, more))}" if isinstance(more, list) else value
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return "\n".join(value) if key == "commands" or len(value) == 1 else shlex.join(value)
    return None


def _folder(arguments: Any) -> str:
    if isinstance(arguments, dict):
        for key in _FOLDER_KEYS:
            if isinstance(folder := arguments.get(key), str) and folder:
                return tidy(folder)
    return ""
