"""When two calls are the same, and when a call only waits."""

import json
import re
from typing import Any

from otel_evals.coding.replies import reply_of
from otel_evals.coding.steps import changes_of, polled_process, script_of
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
        # What Codex and Gemini CLI put around every output.
        r"Chunk ID: \w+|Original token count: \d+|Process Group PGID: \d+",
    )
)
_UNFINISHED = ("running", "pending", "queued", "progress", "processing", "waiting", "andamento")
_IN_PROGRESS = (
    r"^\W*(?:(?:\w+\W+){0,3}?(?:is|still|status|state)\W+)?(?:running|pending|queued|in[ _]progress"
    r"|processing|waiting|em andamento)\W*$"
    r"""|\b(?:status|state)["']?[:=] ?["']?(?:running|pending|queued|in[ _]progress|processing)\b"""
)
_WATCHING = frozenset(("sleep", "wait", "ps", "pgrep", "jobs", "top", "Start-Sleep"))
_WATCHING_COMMANDS = (
    *("gh run view", "gh run watch", "gh run list", "gh pr checks", "kill -0", "kubectl get", "docker ps"),
    *("docker logs", "kubectl logs", "kubectl rollout status", "tmux capture-pane", "squeue"),
)


def canonical(value: Any) -> str:
    """Equal for equal values, whatever the order of their keys."""
    return (
        value
        if isinstance(value, str)
        else json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
    )


def has_outcome(step: Step) -> bool:
    return step.result is not None or step.status == "error"


def end_identically(first: Step, second: Step) -> bool:
    """A quick way to tell, for most loops, that `outcome_of` is the same for both."""
    same_text = isinstance(first.result, str) and first.result == second.result
    return same_text and first.status == second.status and first.exit_code == second.exit_code


def outcome_of(step: Step) -> tuple[object, ...] | None:
    """What came of a call, less durations and timestamps. None if that was not recorded."""
    if not has_outcome(step):
        return None
    said = step.error or "" if step.result is None else canonical(step.result)
    return step.status, step.exit_code, re.sub(_TIMINGS, "", said)


def is_poll(step: Step) -> bool:
    """Whether the step waits for something that is still running."""
    if polled_process(step) is not None:
        reply = reply_of(step)
        return reply.process is not None or (reply.exit_code is None and step.status != "error")
    if kind_of(step.tool) == "shell":
        return _watches(step)
    said = "" if step.result is None else canonical(step.result)[:300].lower()
    return any(word in said for word in _UNFINISHED) and re.search(_IN_PROGRESS, said) is not None


def _watches(step: Step) -> bool:
    from otel_evals.coding.runners import purpose_of

    commands = script_of(step).commands
    if any(purpose_of(command.words) == "tests" or changes_of(command) for command in commands):
        return False
    return any(
        command.program in _WATCHING
        or " ".join(command.words).startswith(_WATCHING_COMMANDS)
        or (command.program == "tail" and command.words[-1].endswith((".log", ".out", ".output")))
        for command in commands
    )
