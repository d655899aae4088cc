"""Reads what one step runs and edits."""

import json
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from otel_evals.coding.agents.registry import any_phrase, phrases, profile_of
from otel_evals.coding.edits.editors import editor_changes, path_argument, possible_changes
from otel_evals.coding.edits.file_commands import changes_of
from otel_evals.coding.edits.file_kinds import file_kind, temporary_folder
from otel_evals.coding.edits.paths import resolved, tidy
from otel_evals.coding.shell.code_mode import is_code_mode, polled_session, scripts_in
from otel_evals.coding.shell.commands import (
    UNKNOWN,
    UNREADABLE,
    VIEWERS,
    Script,
    ScriptText,
    as_written,
    operands,
)
from otel_evals.coding.shell.notebooks import cell_as_shell
from otel_evals.coding.shell.parser import read_script
from otel_evals.coding.shell.powershell import from_powershell, is_powershell
from otel_evals.coding.shell.screening import cannot_name, cannot_run
from otel_evals.coding.tool_results import result_of
from otel_evals.coding.tools import kind_of, language_of, may_edit, words_of
from otel_evals.model.run import Step

_COMMAND_KEYS = (
    *("command", "cmd", "commands", "full_command", "command_line", "CommandLine", "comando"),
    *("script", "code", "input"),
)
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory", "working_dir", "Cwd")
_NOTHING = Script()
# Editors report a refusal as an ordinary result.
_REFUSALS = phrases(lambda agent: agent.refused)
_DENIAL = any_phrase(lambda agent: agent.denied)


class StepCommands(NamedTuple):
    """The commands that a step runs."""

    texts: Sequence[str]
    """Each simple command, as written and also without its wrappers: `timeout 9 git push`, `git push`."""
    complete: bool


class StepEdits(NamedTuple):
    """The paths that a step edits."""

    paths: Sequence[str]
    complete: bool
    """False if the step may also have edited a path that is not listed."""


def commands_of(step: Step) -> StepCommands:
    """Returns the text of every command that the step runs."""
    script = script_of(step)
    return StepCommands([text for command in script.commands for text in command.spellings], script.complete)


def runs_command(step: Step, globs: tuple[str, ...], matches: Callable[[str], bool]) -> bool | None:
    """Returns whether a command of the step fits the globs, as `matches` tells. None if that is unknown."""
    if kind_of(step.tool) not in ("shell", "poll"):
        return False
    texts = None if step.partial_arguments else texts_of(step)
    if texts is not None and all(cannot_run(each.text, globs) for each in texts):
        return False
    commands = commands_of(step)
    return any(map(matches, commands.texts)) or (False if commands.complete else None)


def edits_of(step: Step) -> StepEdits:
    """Returns every path that the step writes, moves or removes, or tried to: callers look at its status."""
    script = script_of(step)
    if kind_of(step.tool) == "edit":
        changes = editor_changes(step)
    elif may_edit(step.tool):
        return StepEdits([], complete=not possible_changes(step))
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


def script_of(step: Step, start: str = "") -> Script:
    """Returns what a shell step runs, from the folder `start` unless it names its own."""
    texts = texts_of(step)
    if not texts:
        return UNREADABLE if texts is None else _NOTHING
    script = read_script(texts, start)
    is_cut = step.partial_arguments and not isinstance(step.arguments, dict)
    return Script(script.commands, parsed=False, complete=False) if is_cut else script


@lru_cache(maxsize=512)  # Each rule of a case asks about the same steps.
def texts_of(step: Step) -> tuple[ScriptText, ...] | None:
    """Returns the scripts that the step hands to a shell, or None if they were not recorded."""
    kind, arguments = kind_of(step.tool), step.arguments
    if kind == "shell":
        text = _command_text(arguments)
        if text is None:
            return None if _hides_command(step) else ()
        return _as_shell(step.tool, text, _folder(arguments))
    # A line typed into a running shell.
    typed = arguments.get("chars") if kind == "poll" and isinstance(arguments, dict) else None
    return (ScriptText(typed),) if isinstance(typed, str) and typed.endswith("\n") and typed.strip() else ()


def _as_shell(tool: str, text: str, folder: str) -> tuple[ScriptText, ...]:
    """Returns the scripts that a call's text runs, whichever language it is in."""
    language = language_of(tool)
    if language == "python":
        return (ScriptText(cell_as_shell(text), folder),)
    if tool == "exec" and is_code_mode(text):
        return tuple(replace(each, text=_from_any_shell(each.text)) for each in scripts_in(text))
    return (ScriptText(from_powershell(text) if language == "powershell" else _from_any_shell(text), folder),)


def _from_any_shell(script: str) -> str:
    return from_powershell(script) if is_powershell(script) else script


def polled_process(step: Step) -> str | None:
    """Returns the id of the process that the step asks after: "" if it names none, None if it is no poll."""
    kind = kind_of(step.tool)
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    if kind == "poll":
        names = (key for key in arguments if key.lower().endswith("id"))
        return next((str(arguments[name]).lower() for name in names), "")
    if step.tool == "exec":
        return polled_session(_command_text(step.arguments) or "")
    waits = arguments.get("command") == "" or arguments.get("is_input") in (True, "true")
    return "" if kind == "shell" and waits else None


def viewed_paths(step: Step, start: str = "") -> list[str]:
    """Returns the files that a step shows. For a shell step, search patterns and the like come along."""
    if kind_of(step.tool) == "shell":
        viewers = [command for command in script_of(step, start).commands if command.program in VIEWERS]
        return [resolved(command.folder, word) for command in viewers for word in operands(command.words[1:])]
    path = path_argument(step.arguments) if isinstance(step.arguments, dict) else None
    return [tidy(path)] if path and not (kind_of(step.tool) == "edit" and editor_changes(step)) else []


def may_name(step: Step, names: Collection[str]) -> bool:
    """Returns False if the step's commands plainly speak of no file with one of these names."""
    texts = texts_of(step)
    return not texts or not all(cannot_name(each.text, names) for each in texts)


def was_denied(step: Step) -> bool:
    """Returns whether the call was not permitted, so that none of it ran."""
    if step.status != "error":
        return False
    return any(isinstance(text, str) and re.match(_DENIAL, text) for text in (step.error, step.result))


def may_have_failed(step: Step) -> bool:
    """Returns whether a call counts as a success only because all that would show a failure is missing."""
    if step.status != "ok" or step.logged or step.exit_code is not None:
        return False
    is_unseen = step.result is None or (step.partial_result and kind_of(step.tool) == "shell")
    return is_unseen and profile_of(step).logs_failures


@lru_cache(maxsize=512)
def was_refused(step: Step) -> bool:
    """Returns whether a call to an editor failed."""
    if step.status == "error" or step.exit_code:
        return True
    recorded = step.result
    if _shows_what_it_wrote(step):
        return False
    if isinstance(recorded, dict) and (recorded.get("error") or recorded.get("success") is False):
        return True
    if recorded is None or (isinstance(recorded, str) and len(recorded) < 6):
        return False
    # An editor's result goes on to show the file, and only its start is about the edit.
    result = result_of(replace(step, result=recorded[:120]) if isinstance(recorded, str) else step)
    return bool(result.exit_code) or (result.text or "")[:80].lstrip().lower().startswith(_REFUSALS)


def _shows_what_it_wrote(step: Step) -> bool:
    """Returns whether the result is the written file, whose own words are no refusal."""
    if step.tool not in profile_of(step).echoing_editors or not isinstance(step.arguments, dict):
        return False
    content = step.arguments.get("content")
    if not isinstance(content, str):
        return step.partial_arguments and step.partial_result
    try:
        return bool(content == step.result or json.loads(content) == step.result)
    except (ValueError, RecursionError):
        return False


def _hides_command(step: Step) -> bool:
    """Returns whether a step with no command in sight ran one. A tool called `execute` may take SQL."""
    if not isinstance(step.arguments, dict) or not step.arguments or step.partial_arguments:
        return True
    is_shell = language_of(step.tool) != "shell" or not {"bash", "shell", "sh"}.isdisjoint(
        words_of(step.tool)
    )
    return is_shell and step.arguments.get("restart") is not True


def _command_text(arguments: Any) -> str | None:
    key, value, more = "command", arguments, None
    if isinstance(arguments, dict):
        arguments = action if isinstance(action := arguments.get("action"), dict) else arguments
        key = next(filter(arguments.__contains__, _COMMAND_KEYS), "")
        value, more = arguments.get(key), arguments.get("args")
    if isinstance(value, str):
        return f"{value} {shlex.join(map(str, more))}" if isinstance(more, list) else value
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return "\n".join(value) if key == "commands" or len(value) == 1 else shlex.join(value)
    return None


def _folder(arguments: Any) -> str:
    if isinstance(arguments, dict):
        for key in filter(arguments.__contains__, _FOLDER_KEYS):
            if isinstance(folder := arguments[key], str) and folder:
                return folder
    return ""
