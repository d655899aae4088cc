"""Tells when two calls are the same, and when a call only waits."""

import json
import re
from collections.abc import Sequence
from typing import Any

from otel_evals.coding.agents.claude_code import task_exit_code
from otel_evals.coding.agents.registry import phrases
from otel_evals.coding.edits.file_commands import changes_of
from otel_evals.coding.shell.commands import ShellCommand
from otel_evals.coding.steps import polled_process, script_of, viewed_paths
from otel_evals.coding.test_runs.runners import purpose_of
from otel_evals.coding.tool_results import result_of
from otel_evals.coding.tools import kind_of
from otel_evals.model.run import Step

_UNIT = r"(?:[nµμum]?s|m?secs?|(?:milli)?seconds?|segundos?|min(?:ute)?s?)"
_TIMINGS = "|".join(
    (
        r"\b\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?",
        r"\b\d{1,2}:\d\d:\d\d(?:[.,]\d+)?\b|\b\d\d:\d\d(?:\.\d+| min)\b",
        rf"(?<![\w.])(?:\d+h ?)?(?:\d+m ?)?\d+(?:[.,]\d+)? ?{_UNIT}\b",
        r"(?i:(?:duration|elapsed|latency|timestamp|took|\btime(?![a-z]{2}))\w{0,12}|[a-z]_(?:ms|at))"
        r"""\\?["']?[:= ]{1,3}\d[\d.hms]*""",
        *phrases(lambda agent: agent.changing),
    )
)
_UNFINISHED = ("running", "pending", "queued", "progress", "processing", "waiting", "andamento")
_IN_PROGRESS = (
    r"^\W*(?:(?:\w+\W+){0,3}?(?:is|still|status|state)\W+)?(?:running|pending|queued|in[ _]progress"
    r"|processing|waiting|em andamento)\W*$"
    r"""|\b(?:status|state)["']?[:=] ?["']?(?:running|pending|queued|in[ _]progress|processing)\b"""
)
_LOGS = (".log", ".out", ".output")
# What a model says about its command, in new words each time.
_CAPTIONS = ("description", "justification")
_WATCHING = frozenset(("sleep", "wait", "ps", "pgrep", "jobs", "top"))
_WATCHING_COMMANDS = (
    *("gh run view", "gh run watch", "gh run list", "gh pr checks", "kill -0", "kubectl get", "docker ps"),
    *("docker logs", "kubectl logs", "kubectl rollout status", "tmux capture-pane", "squeue"),
)


def canonical(value: Any) -> str:
    """Returns a text that is equal for equal values, whatever the order of their keys."""
    return (
        value
        if isinstance(value, str)
        else json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
    )


def request_of(step: Step) -> Any:
    """Returns the arguments that decide what a call does."""
    arguments = step.arguments
    if (
        isinstance(arguments, dict)
        and kind_of(step.tool) == "shell"
        and ("command" in arguments or "cmd" in arguments)
    ):
        return {key: value for key, value in arguments.items() if key not in _CAPTIONS}
    return arguments


def has_request(step: Step) -> bool:
    """Returns whether those arguments were all recorded. For a shell, the command is enough."""
    if not step.partial_arguments:
        return step.arguments is not None
    return kind_of(step.tool) == "shell" and isinstance(step.arguments, dict) and "command" in step.arguments


def has_outcome(step: Step) -> bool:
    """Returns whether a result or an error was recorded."""
    return step.result is not None or step.status == "error"


def end_identically(first: Step, second: Step) -> bool:
    """Returns True if both have the very same result, which is quicker to tell than `outcome_of`."""
    same_text = isinstance(first.result, str) and first.result == second.result
    return same_text and first.status == second.status and first.exit_code == second.exit_code


def outcome_of(step: Step) -> tuple[object, ...] | None:
    """Returns what came of a call, less durations and timestamps, or None if that was not recorded."""
    if not has_outcome(step):
        return None
    text = step.error or "" if step.result is None else canonical(step.result)
    return step.status, step.exit_code, without_timings(text)


def without_timings(text: str) -> str:
    """Returns a result without its durations, timestamps and whatever else an agent changes in each."""
    return re.sub(_TIMINGS, "", text)


def is_poll(step: Step) -> bool:
    """Returns whether the step waits for something that is still running."""
    if polled_process(step) is not None:
        result = result_of(step)
        return result.process is not None or (result.exit_code is None and step.status != "error")
    if kind_of(step.tool) == "shell":
        return _watches(step)
    text = "" if step.result is None else canonical(step.result)[:300].lower()
    return any(word in text for word in _UNFINISHED) and re.search(_IN_PROGRESS, text) is not None


def leaves_a_process(step: Step) -> bool:
    """Returns whether the step's command goes on after the step has ended."""
    if kind_of(step.tool) != "shell":
        return False
    return result_of(step).process is not None or any(each.background for each in script_of(step).commands)


def reads_a_log(step: Step) -> bool:
    """Returns whether the step only looks at a log that does not say that its process has ended."""
    if not any(path.endswith(_LOGS) for path in viewed_paths(step)) or _works(script_of(step).commands):
        return False
    return task_exit_code(result_of(step).text or "") is None


def _works(commands: Sequence[ShellCommand]) -> bool:
    return any(purpose_of(command) == "tests" or changes_of(command) for command in commands)


def _watches(step: Step) -> bool:
    commands = script_of(step).commands
    return not _works(commands) and any(
        command.program in _WATCHING
        or " ".join(command.words).startswith(_WATCHING_COMMANDS)
        or (command.program == "tail" and command.words[-1].endswith(_LOGS))
        for command in commands
    )
