"""Where a shell stands when a step begins. Some agents keep one shell, and others start one for each call."""

from otel_evals.coding.shell.commands import UNKNOWN, Script
from otel_evals.coding.tool_results import ToolResult
from otel_evals.model.run import Step

# OpenHands keeps its shell and its kernel.
_LASTING = ("execute_bash", "execute_ipython_cell")
_MOVING = frozenset(("cd", "pushd", "popd", "mkdir", "pwd", "ls"))
_REPORT = "[Current working directory: "
# Claude Code leaves no shell outside the project, and mini-swe-agent keeps none.
_RESETS = ("Shell cwd was reset to ", "<returncode>")
_REFUSALS = ("cd: ", "cd:cd:", "was blocked")


def folder_after(step: Step, script: Script, reply: ToolResult, start: str) -> str:
    """The folder in which the next call to this tool starts, or "" for the project's own.

    Elsewhere than in a shell known to last, only a call made just to move is taken at its word:
    a wrong guess would put later edits outside the project.
    """
    text = reply.text or ""
    if _REPORT in text:
        return text.rpartition(_REPORT)[2].partition("]")[0]
    if any(words in text for words in _RESETS):
        return ""
    if script.folder == start or any(words in text for words in _REFUSALS):
        return start
    only_moves = reply.text is not None and all(command.program in _MOVING for command in script.commands)
    lasts = step.tool in _LASTING or (only_moves and _may_last(step))
    return script.folder if lasts and script.folder != "." and UNKNOWN not in script.folder else ""


def _may_last(step: Step) -> bool:
    """Claude Code's does, and SWE-agent's. OpenCode's `bash`, which takes a description, does not."""
    described = isinstance(step.arguments, dict) and "description" in step.arguments
    return step.status == "ok" and (step.tool == "Bash" or (step.tool == "bash" and not described))
