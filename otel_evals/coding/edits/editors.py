"""Finds what a call to an editor or patch tool changes."""

from functools import lru_cache
from typing import Any

from otel_evals.coding.edits.changes import Action, FileChange
from otel_evals.coding.edits.diff import patch_changes
from otel_evals.coding.edits.file_kinds import is_code
from otel_evals.coding.edits.paths import tidy
from otel_evals.coding.tools import is_about_code, words_of
from otel_evals.model.run import Step

_PATH_KEYS = (
    *("path", "file_path", "filePath", "filepath", "file", "filename", "file_name", "fileName"),
    *("target_file", "TargetFile", "notebook_path", "absolute_path", "relative_path", "uri"),
    *("caminho", "arquivo"),
)
_SOURCE_KEYS = ("source", "src", "from", "old_path", "oldPath", "source_path", "origem")
_TARGET_KEYS = ("destination", "dest", "dst", "to", "new_path", "newPath", "destination_path", "destino")
_CONTENT_KEYS = ("content", "file_text", "contents", "text", "conteudo")
_PATCH_KEYS = ("input", "patch", "patchText", "patch_text", "diff")
_VIEWING = ("view", "read", "open", "list")
_WRITING = {"write", "create", "save", "writefile", "escrever", "criar", "salvar", "gravar"}
_REMOVING = {"delete", "remove", "apagar", "remover", "excluir"}


def path_argument(arguments: dict[str, Any]) -> str | None:
    """Returns the path among a file tool's arguments."""
    return _first(arguments, _PATH_KEYS)


@lru_cache(maxsize=512)  # Each rule of a case asks about the same steps.
def editor_changes(step: Step) -> list[FileChange]:
    """Returns the call's changes. One with no path stands for an edit whose path was not recorded."""
    arguments, action = step.arguments, _action(step.tool)
    if isinstance(arguments, str):
        return _patched(step, arguments) or command_line_changes(arguments, action)
    if not isinstance(arguments, dict):
        return [FileChange("modify", sure=not _also_views(step.tool))]
    operation = arguments.get("command")
    if operation in _VIEWING or _is_a_dry_run(arguments):
        return []
    if operation == "create":
        action = "write"
    if (target := _first(arguments, _TARGET_KEYS)) and (
        source := _first(arguments, _SOURCE_KEYS + _PATH_KEYS)
    ):
        arrival = FileChange("write", tidy(target), source=tidy(source))
        return [arrival] if "copy" in words_of(step.tool) else [arrival, FileChange("remove", tidy(source))]
    if path := _first(arguments, _PATH_KEYS):
        content = _first(arguments, _CONTENT_KEYS) if action == "write" else None
        sure = operation is not None or not (step.partial_arguments and _also_views(step.tool))
        return [FileChange(action, tidy(path), content=content, sure=sure)]
    if changes := _patched(step, _first(arguments, _PATCH_KEYS) or "") or _listed(arguments, action):
        return changes
    if isinstance(operation, str):
        return command_line_changes(operation, action)
    return [FileChange("write" if action == "write" and arguments else "modify")]


def possible_changes(step: Step) -> list[FileChange]:
    """Returns what a tool that only sounds like an editor may change, going by the code that it names."""
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    if _is_a_dry_run(arguments):
        return []
    paths = (path_argument(arguments), *(change.path for change in _listed(arguments, "modify")))
    changes = [FileChange("modify", tidy(path), sure=False) for path in paths if path and is_code(path)]
    return changes or ([FileChange("modify", sure=False)] if is_about_code(step.tool) else [])


def _is_a_dry_run(arguments: dict[str, Any]) -> bool:
    return arguments.get("dryRun") is True or arguments.get("dry_run") is True


def _first(arguments: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if isinstance(value := arguments.get(key), str) and value:
            return value
    return None


@lru_cache(maxsize=1024)
def _action(tool: str) -> Action:
    words = set(words_of(tool))
    if words & _REMOVING and not words & {"lines", "symbol", "code"}:
        return "remove"
    return "write" if words & _WRITING else "modify"


def _also_views(tool: str) -> bool:
    """Returns whether it may be Anthropic's text editor, which shows files too."""
    return words_of(tool)[-1] in ("editor", "tool")


def _patched(step: Step, patch: str) -> list[FileChange]:
    changes = patch_changes(patch)
    return [*changes, FileChange("modify", sure=False)] if changes and step.partial_arguments else changes


def _listed(arguments: dict[str, Any], action: Action) -> list[FileChange]:
    """Returns the changes of a call that lists several edits."""
    entries = [entry for value in arguments.values() if isinstance(value, list) for entry in value]
    paths = [path_argument(entry) for entry in [*entries, *arguments.values()] if isinstance(entry, dict)]
    for key in ("paths", "files", "file_paths"):
        if isinstance(listed := arguments.get(key), list):
            paths += [path for path in listed if isinstance(path, str)]
    return [FileChange(action, tidy(path)) for path in paths if path]


def command_line_changes(line: str, action: Action) -> list[FileChange]:
    """Returns the changes of an editor that takes a command line, as SWE-agent's `create a.py` does."""
    words = [word.strip("'\"") for word in line.partition("\n")[0].split()[:3]]
    if any(word in _VIEWING for word in words[:2]):
        return []
    if words[:1] == ["create"] and len(words) > 1:
        return [FileChange("write", tidy(words[1]))]
    if len(words) == 3 and words[0].endswith("editor"):
        return [FileChange("write" if words[1] == "create" else "modify", tidy(words[2]))]
    if len(words) == 1 and ("/" in line or "." in line):
        return [FileChange(action, tidy(words[0]))]
    return [FileChange("modify")]
