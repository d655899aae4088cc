"""What a tool's result says about the process behind it, in the envelopes that agents use."""

import re
from typing import Any

from msgspec import Struct

from otel_evals.coding.shell.code_mode import unescaped
from otel_evals.coding.test_runs.summaries import summaries_in
from otel_evals.model.run import Step
from otel_evals.model.text import as_text

_TEXT_KEYS = ("output", "stdout", "stderr", "text", "content", "llmContent", "result", "message", "error")
# Claude Code's TaskOutput puts the process under `task`.
_NESTING_KEYS = (*_TEXT_KEYS, "task")
_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit", "exit_status")
_VERDICT_KEYS = ("passed", "failed", "failures", "success", "status")
_HEADER_SIZE = 400
_TIMEOUT_MS, _MOVING_MS = 120_000, 3_000
_EXIT_CODE = (
    r"(?im)^(?:process exited with code|(?:error: )?exit[ _]code:?|command exited with code:?|<returncode>"
    r"|<exit_code>|\[(?:the )?command (?:finished|completed) with exit code|<exited with exit code"
    r"|command failed with exit code:?) ?(-?\d{1,10})\b"
)
_RUNNING = (
    r"(?im)^(?:process running with session id|script running with cell id"
    r"|command running in background with id:"
    r"|command (?:was |is )?(?:moved to|running in) (?:the )?background[^\n\d]{0,40}?(?:id:|pid:?)) ?([\w-]+)"
    r"|<status>running</status>|^\[the command has no new output after"
)
_TIMED_OUT = (
    r"(?i)command timed out|timed out and has been killed|terminated command after exceeding timeout"
    r"|automatically cancelled because it exceeded the timeout|^aborted by user|request interrupted by user"
)
# What Codex, Claude Code, mini-swe-agent, OpenHands and Gemini CLI put around a command's output.
_HEADER = (
    r"(?:(?:Chunk ID:|Wall time|Process (?:exited|running) with|Original token count:|Total output lines:"
    r"|Exit code|Command:|Directory:|<returncode>).*\n){0,7}(?:Output:[ \n]|<output>\n)?"
)
_FOOTER = (
    r"(?m)(?:^(?:\[(?:The command|Current working directory|Python interpreter|Command finished)"
    r"|Exit Code: |Process Group PGID: ).*\n?){1,5}\Z|</output>\Z"
)
_ELISION = r"(?im)^\W*(?:\.\.\.|…)\W*$|truncated|omitted|elided"


class ToolResult(Struct, gc=False):
    text: str | None
    """None if no output was recorded."""
    exit_code: int | None = None
    process: str | None = None
    """Set while the process still runs: its id, or "" in a terminal that holds one process at a time."""
    interrupted: bool = False
    cut: bool = False


def result_of(step: Step) -> ToolResult:
    text, code = _text_and_exit_code(step.result)
    if step.exit_code is not None:
        code = step.exit_code
    reply = ToolResult(text, code, cut=step.partial_result)
    said = step.error if text is None else text
    if said and len(said) >= len("Exit code 1"):
        _read_envelope(said, reply)
        if '"output":' in said and text:
            _read_printed_json(text, reply)
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    detached = arguments.get("run_in_background") is True or arguments.get("is_background") is True
    detached = detached or (reply.exit_code is None and _outlasted_timeout(step, arguments, text))
    # OpenHands gives -1 for a command that has not finished.
    unfinished = reply.exit_code == -1 or (detached and step.status == "ok") or _says_running(step.result)
    if unfinished or reply.process is not None:
        reply.exit_code, reply.process = None, reply.process or ""
    return reply


def printed(text: str) -> str:
    """The command's own output, without the envelope."""
    if "\n" not in text:
        return text
    text = re.sub(rf"\A{_HEADER}", "", text, count=1)
    return text[:-_HEADER_SIZE] + re.sub(_FOOTER, "", text[-_HEADER_SIZE:], count=1)


def is_abridged(reply: ToolResult) -> bool:
    """Whether the agent or its telemetry left some of the output out."""
    return reply.cut or re.search(_ELISION, reply.text or "") is not None


def _outlasted_timeout(step: Step, arguments: dict[str, Any], text: str | None) -> bool:
    """Claude Code moves such a command to the background, and records a success with the output so far."""
    if step.tool != "Bash":
        return False
    timeout = arguments.get("timeout")
    over = (step.end - step.start) / 1e6 - (timeout if type(timeout) is int and timeout > 0 else _TIMEOUT_MS)
    # A much longer step may have waited for approval, and then its summary shows that it ended.
    return over >= 0 and (over < _MOVING_MS or not summaries_in(text or ""))


def _says_running(result: Any) -> bool:
    process = result.get("task", result) if isinstance(result, dict) else None
    return isinstance(process, dict) and process.get("status") == "running"


def _read_envelope(text: str, reply: ToolResult) -> None:
    # Envelopes stand at the ends. In between, the same words are the command's own output.
    ends = text if len(text) < 2 * _HEADER_SIZE else f"{text[:_HEADER_SIZE]}\n{text[-_HEADER_SIZE:]}"
    if running := re.search(_RUNNING, ends):
        reply.process = running[1] or ""
    elif reply.exit_code is None and (match := re.search(_EXIT_CODE, ends)):
        reply.exit_code = int(match[1])
    reply.interrupted = reply.exit_code != 0 and re.search(_TIMED_OUT, ends) is not None


def _read_printed_json(text: str, reply: ToolResult) -> None:
    """An envelope that is still JSON text: Codex's code mode prints it, or it was cut short."""
    match = re.match(r'(Script \w+\nWall time.*\nOutput:\s+)?\{"', text)
    if match is None:
        return
    head, _, output = text[match.end() - 1 :].partition('"output":')
    reply.text = unescaped(output.lstrip(' "').removesuffix('"}'))
    if code := re.search(r'"exit_code": ?(-?\d{1,10})', head):
        reply.exit_code = int(code[1])
    elif session := re.search(r'"session_id": ?(\d+)', head):
        reply.process = session[1]


def _text_and_exit_code(result: Any) -> tuple[str | None, int | None]:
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
