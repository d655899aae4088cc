"""Describes Claude Code, and how it reports on its background commands."""

import html
import re
from collections.abc import Iterator

from otel_evals.coding.agents.profile import AgentProfile

PROFILE = AgentProfile(
    name="claude-code",
    # It keeps its shell, but moves it back whenever a command leaves the project.
    may_keep_shell=("Bash", "PowerShell"),
    background_after_ms=120_000,
    flags_every_failure=True,
    echoing_editors=("Write",),
    running_as=(
        "command running in background with id:",
        r"command (?:was |is )?(?:moved to|running in) (?:the )?background[^\n\d]{0,40}?(?:id:|pid:?)",
    ),
    running=("<status>running</status>",),
    interrupted=("command timed out", "request interrupted by user"),
    refused=("<tool_use_error>", "the user doesn't want to proceed"),
    header=("Exit code",),
    denied=("the call was rejected", "The user doesn't want to proceed", "Permission to use .* denied"),
    overwrote=("has been updated",),
    shell_folder=("Shell cwd was reset to ",),
)

TASK_FILE = re.compile(r"/tasks/\w+\.output$")
TASK_LOG = r"Output is being written to: (\S*\w)"
_EXITED = re.compile(r"\[exited with code (-?\d{1,10})\]\s*\Z")
_NOTICE = re.compile(
    r'(?s)<summary>Background command "((?:(?!</summary>).)*?)" '
    r"(?:completed \(|failed with )exit code (-?\d{1,10})\)?</summary>"
)
_TASK_ID = re.compile(r"<task-id>(\w+)</task-id>")


def task_exit_code(output: str) -> int | None:
    """Returns the exit code in the line that closes a background command's output file."""
    match = _EXITED.search(output[-60:])
    return int(match[1]) if match else None


def ended_tasks_by_id(message: str) -> Iterator[tuple[str, int]]:
    """Yields the id and exit code of each background command whose end the message announces."""
    for notice in message.split("<task-notification>")[1:]:
        if (task := _TASK_ID.search(notice)) and (end := _NOTICE.search(notice)):
            yield task[1], int(end[2])


def ended_tasks(message: str) -> Iterator[tuple[str, int]]:
    """Yields the label and exit code of each background command whose end the message announces."""
    for label, code in _NOTICE.findall(message) if "<task-notification>" in message else ():
        yield html.unescape(label), int(code)
