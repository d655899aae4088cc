"""Reads what a tool's result says about the process behind it, in the envelopes that agents use."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from otel_evals.coding.agents.registry import any_phrase, phrases, profile_of
from otel_evals.coding.shell.code_mode import unescaped
from otel_evals.coding.test_runs.summaries import summaries_in
from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.model.run import Step
from otel_evals.model.text import as_text

_TEXT_KEYS = ("output", "stdout", "stderr", "text", "content", "llmContent", "result", "message", "error")
# Claude Code's TaskOutput puts the process under `task`.
_NESTING_KEYS = (*_TEXT_KEYS, "task")
_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit", "exit_status")
_VERDICT_KEYS = ("passed", "failed", "failures", "success", "status")
_ENVELOPE_SIZE = 400
_MOVING_MS = 3_000
_EXIT_CODE = rf"\n{any_phrase(lambda agent: agent.exit_code)} ?(-?\d{{1,10}})\b"
_RUNNING = (
    rf"\n(?:{any_phrase(lambda agent: agent.running_as)} ?([\w-]+)|{any_phrase(lambda agent: agent.running)})"
)
_IS_RUNNING = lazy_regex(_RUNNING)
_RUNNING_OR_EXIT_CODE = lazy_regex(f"{_RUNNING}|{_EXIT_CODE}")
_INTERRUPTED = phrases(lambda agent: agent.interrupted)
_HEADER = rf"(?:{any_phrase(lambda agent: agent.header)}.*\n){{0,7}}(?:Output:[ \n]|<output>\n)?"
_FOOTER = rf"(?m)(?:^{any_phrase(lambda agent: agent.footer)}.*\n?){{1,5}}\Z|</output>\Z"
_ELISION = r"(?im)^\W*(?:\.\.\.|…)\W*$|truncated|omitted|elided"
# In Codex's code mode, the model's own script decides what is printed.
_CODE_MODE = "Script completed\n"
_PRINTED_JSON = r'(?:Script \w+\nWall time.*\nOutput:\s+(?:Warning: truncated.*\n.*\s+)?)?(?=\{\s*")'
_PRINTED_STATE = (
    r"(?i)\b(?:(?P<session>session(?:[_ ]?id)?)|exit(?:[_ ]?code)?)\W{1,4}?(?P<number>-?\d{1,10})\W*\Z"
)


class ToolResult(Struct, gc=False):
    """A command's output, and how its process ended."""

    text: str | None
    """None if no output was recorded."""
    exit_code: int | None = None
    process: str | None = None
    """Set while the process still runs: its id, or "" if the agent gave none."""
    interrupted: bool = False
    cut: bool = False
    errored: bool = False
    """The agent marked the call as failed."""
    shows_failure: bool = True
    """False if the call would look the same had the command failed."""

    @property
    def failed(self) -> bool:
        """Whether the command ended in a failure of its own."""
        return bool(self.exit_code) or (self.errored and not self.interrupted)


@lru_cache(maxsize=512)  # Each rule of a case asks about the same steps.
def result_of(step: Step) -> ToolResult:
    """Returns what the step recorded about its command. Copy it before changing it."""
    text, code = _text_and_exit_code(step.result)
    code = code if step.exit_code is None else step.exit_code
    result = ToolResult(text, code, cut=step.partial_result, errored=step.status == "error")
    if text and '"output":' in text and re.match(_PRINTED_JSON, text):
        _read_printed_json(text, result)
    elif text and text.startswith(_CODE_MODE):
        result.shows_failure = False
        _read_printed_state(text, result)
    elif message := step.error if text is None else text:
        _read_envelope(message, result)
    if result.process is not None or _is_unfinished(step, result):
        result.exit_code, result.process = None, result.process or ""
    elif result.cut and result.exit_code is None and not profile_of(step).flags_every_failure:
        result.shows_failure = False
    return result


@lru_cache(maxsize=16)
def printed(text: str) -> str:
    """Returns the command's own output, without the envelope."""
    if "\n" not in text:
        return text
    text = text[re.match(_HEADER, text).end() :]  # type: ignore[union-attr]
    return text[:-_ENVELOPE_SIZE] + re.sub(_FOOTER, "", text[-_ENVELOPE_SIZE:], count=1)


def is_abridged(result: ToolResult) -> bool:
    """Returns whether the agent or its telemetry left some of the output out."""
    return result.cut or re.search(_ELISION, result.text or "") is not None


def starts_in_background(step: Step) -> bool:
    """Returns whether the call asks the agent not to wait for its command."""
    arguments = step.arguments
    return isinstance(arguments, dict) and True in (
        arguments.get("run_in_background"),
        arguments.get("is_background"),
    )


def _is_unfinished(step: Step, result: ToolResult) -> bool:
    # OpenHands gives -1 for a command that has not finished.
    if result.exit_code == -1:
        return True
    if isinstance(step.result, dict):
        process = step.result.get("task", step.result)
        if isinstance(process, dict) and process.get("status") == "running":
            return True
    return step.status == "ok" and (starts_in_background(step) or _outlasted_timeout(step, result))


def _outlasted_timeout(step: Step, result: ToolResult) -> bool:
    """Returns whether the agent moved the command to the background, and recorded that as a success."""
    usual = profile_of(step).background_after_ms
    if usual is None or result.exit_code is not None:
        return False
    timeout = step.arguments.get("timeout") if isinstance(step.arguments, dict) else None
    over = (step.end - step.start) / 1e6 - (timeout if type(timeout) is int and timeout > 0 else usual)
    # A much longer step may have waited for approval, and then its summary shows that it ended.
    return over >= 0 and (over < _MOVING_MS or not summaries_in(result.text or ""))


def _read_envelope(text: str, result: ToolResult) -> None:
    # Envelopes stand at the ends. In between, the same words are the command's own output.
    ends = text if len(text) < 2 * _ENVELOPE_SIZE else f"{text[:_ENVELOPE_SIZE]}\n{text[-_ENVELOPE_SIZE:]}"
    ends = f"\n{ends.lower()}"
    if first := _RUNNING_OR_EXIT_CODE.search(ends):
        if running := _IS_RUNNING.search(ends, first.start()):
            result.process = running[1] or ""
        elif result.exit_code is None:
            result.exit_code = int(first[2])
    result.interrupted = result.exit_code != 0 and any(map(ends.__contains__, _INTERRUPTED))


def _read_printed_state(text: str, result: ToolResult) -> None:
    """Reads a last line such as `SESSION_ID=7` or `exit: 1`, or else an envelope that was passed on."""
    match = re.search(_PRINTED_STATE, text[-40:])
    if match is None:
        _read_envelope(text, result)
    elif match["session"]:
        result.process = match["number"]
    else:
        result.exit_code = int(match["number"])


def _read_printed_json(text: str, result: ToolResult) -> None:
    """Reads envelopes that are still JSON text, since code mode printed them or they were cut short."""
    result.shows_failure = not text.startswith(_CODE_MODE)
    _read_envelope(text[:100], result)
    # Quotes inside the output are escaped, so these keys are the envelopes' own.
    for key, number in re.findall(r'"(exit_code|session_id)": ?(-?\d{1,10})', text)[-1:]:
        if key == "exit_code":
            result.exit_code = int(number)
        else:
            result.process = number
    outputs = re.findall(r'"output": ?"([^"\\]*+(?:\\.[^"\\]*+)*+)', text, re.DOTALL)
    result.text = "\n".join(map(unescaped, outputs))


def _text_and_exit_code(result: Any) -> tuple[str | None, int | None]:
    """Returns all the text in a structured result, and the first exit code in it."""
    if result is None or isinstance(result, str):
        return result, None
    texts, code, pending = [], None, [result]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, list):
            pending.extend(reversed(value))
        elif isinstance(value, dict):
            pending.extend(value[key] for key in reversed(_NESTING_KEYS) if key in value)
            for holder in (value, value.get("metadata"), value.get("outcome")):
                if isinstance(holder, dict) and code is None:
                    code = next((holder[key] for key in _CODE_KEYS if type(holder.get(key)) is int), None)
    if (
        isinstance(result, dict)
        and texts
        and (verdict_fields := {key: result[key] for key in _VERDICT_KEYS if key in result})
    ):
        texts.insert(0, as_text(verdict_fields))
    return "\n".join(texts) if texts else as_text(result), code
