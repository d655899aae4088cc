"""Tells what git commands do to the working tree."""

import re
from collections.abc import Sequence

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.shell.commands import has_option, operands

_REWRITING = ("merge", "rebase", "pull", "cherry-pick", "revert", "am")
_FILE_LIKE = re.compile(r"(?:\.[A-Za-z]\w{0,9}|/|\*|^\.|file)$")

_UP_TO_DATE = r"Already up[ -]to[ -]date|Current branch \S+ is up to date"
_IDLE_WORDS = {
    **dict.fromkeys(("pull", "merge", "rebase"), _UP_TO_DATE),
    **dict.fromkeys(("checkout", "switch"), "Already on '"),
    "stash": "No local changes to save",
}
# What git says when it gives up before it touches the tree.
_BLOCKED = (
    r"would be overwritten by|Please commit or stash them|You have unstaged changes|invalid upstream"
    r"|Not possible to fast-forward|not something we can merge|because you have unmerged files"
)
_NOT_STARTED = r"[Nn]o (?:rebase|cherry-pick or revert) in prog|There is no merge (?:to abort|in progress)"
_REFUSALS = {
    **dict.fromkeys(("merge", "rebase", "cherry-pick", "revert"), rf"{_BLOCKED}|bad revision|{_NOT_STARTED}"),
    "pull": (
        rf"{_BLOCKED}|Could not read from remote|unable to access '|no tracking information"
        r"|[Cc]ouldn't find remote ref|Need to specify how to reconcile|no such ref was fetched"
    ),
    **dict.fromkeys(
        ("checkout", "switch", "restore"),
        r"would be overwritten by checkout|did not match any file|invalid reference|' already exists"
        r"|is already (?:checked out|used by worktree)",
    ),
    "apply": r"patch does not apply|corrupt patch at|No valid patches",
    "stash": r"No stash entries found",
}
_MOVED = r"Fast-forward\b|Successfully rebased|Merge made by|CONFLICT \(|Switched to "
_EARLIER_COMMIT = r"(?:HEAD|[0-9a-f]{7,40})(?:[~^]\d*)*"


def did_nothing(arguments: Sequence[str], output: str) -> bool:
    """Returns whether a git command that succeeded left the tree as it was."""
    operation = arguments[0]
    if operation == "rebase" and "--autosquash" in arguments and "--onto" not in arguments:
        # Folding fixups into earlier commits of the branch ends in the same files.
        is_on_own_history = all(
            re.fullmatch(_EARLIER_COMMIT, base) for base in operands(arguments)[1:] or "?"
        )
        if is_on_own_history and "CONFLICT" not in output:
            return True
    return operation in _IDLE_WORDS and re.search(_IDLE_WORDS[operation], output) is not None


def was_refused_by_git(arguments: Sequence[str], output: str) -> bool:
    """Returns whether the output shows that the git command gave up, and that nothing moved the tree."""
    refusal = _REFUSALS.get("".join(arguments[:1]))
    # After a quiet success, the refusal may be a later command's.
    if refusal is None or has_option(arguments, "q", "--quiet"):
        return False
    return re.search(refusal, output) is not None and re.search(_MOVED, output) is None


def git_changes(operation: str, arguments: Sequence[str]) -> list[FileChange]:
    """Returns the changes of any operation but `apply` and `mv`, which work like `patch` and `mv`."""
    if operation == "stash":
        return _stash(arguments)
    if operation in ("checkout", "switch"):
        return _checkout(operation, arguments)
    if operation == "restore":
        index_only = has_option(arguments, "S", "--staged") and not has_option(arguments, "W", "--worktree")
        return [] if index_only else _restored(operands(arguments, ("-s", "--source")))
    if operation == "reset":
        return [FileChange("modify")] if {"--hard", "--merge", "--keep"} & set(arguments) else []
    if operation == "rm" and not has_option(arguments, "n", "--cached", "--dry-run"):
        recursive = has_option(arguments, "r")
        return [FileChange("remove", path, recursive) for path in operands(arguments)]
    if operation == "clean" and not has_option(arguments, "nX", "--dry-run"):
        # Untracked files are mostly scratch, but a new source file is untracked too.
        return [
            FileChange("remove", path, True, sure=False) for path in operands(arguments, ("-e",)) or ["."]
        ]
    if operation in _REWRITING and not {"--quit", "--show-current-patch"} & set(arguments):
        return [FileChange("modify")]
    return []


def _stash(arguments: Sequence[str]) -> list[FileChange]:
    operation = arguments[0] if arguments and not arguments[0].startswith("-") else "push"
    if operation in ("push", "save"):
        return [FileChange("stash")]
    return [FileChange("unstash")] if operation in ("pop", "apply", "branch") else []


def _checkout(operation: str, arguments: Sequence[str]) -> list[FileChange]:
    if "--" in arguments and (paths := arguments[arguments.index("--") + 1 :]):
        return _restored(paths)
    named = operands(arguments)
    if has_option(arguments, "bBcC", "--create", "--orphan"):
        # A new branch leaves the files alone, unless it starts somewhere else.
        return [FileChange("modify")] if named[1:] not in ([], ["HEAD"]) else []
    if operation == "checkout" and (
        paths := [name for name in named if _FILE_LIKE.search(name)] or named[1:]
    ):
        return _restored(paths)
    return [FileChange("modify")] if named or "-" in arguments else []


def _restored(paths: Sequence[str]) -> list[FileChange]:
    return [FileChange("modify", path, recursive="." not in path.rpartition("/")[2][1:]) for path in paths]
