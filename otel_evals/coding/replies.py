"""What a tool's result says about the process behind it, in the envelopes that agents use."""

import re
from typing import Any

from msgspec import Struct

from otel_evals.model.run import Step
from otel_evals.model.text import as_text

_TEXT_KEYS = ("output", "stdout", "stderr", "text", "content", "llmContent", "result", "message", "error")
_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit", "exit_status")
_HEADER_SIZE = 400
_EXIT_CODE = (
    r"(?im)^(?:process exited with code|(?:error: )?exit[ _]code:?|command exited with code:?|<returncode>"
    r"|<exit_code>|\[(?:the )?command (?:finished|completed) with exit code|<exited with exit code"
    r"|command failed with exit code:?) ?(-?\d{1,10})\b"
)
_RUNNING = (
    r"(?im)^(?:process running with session id|command running in background with id:"
    r"|command (?:was |is )?(?:moved to|running in) (?:the )?background[^\n\d]{0,40}?(?:id:|pid:?)) ?([\w-]+)"
    r"|<status>running</status>|^\[the command has no new output after"
)
_TIMED_OUT = (
    r"(?i)command timed out|timed out and has been killed|terminated command after exceeding timeout"
    r"|automatically cancelled because it exceeded the timeout|^aborted by user|request interrupted by user"
)


class Reply(Struct, gc=False):
    text: str | None
    """None if no output was recorded."""
    exit_code: int | None = None
    process: str | None = None
    """Set while the process still runs: its id, or "" in a terminal that holds one process at a time."""
    interrupted: bool = False


def reply_of(step: Step) -> Reply:
    text, code = _opened(step.result)
    if step.exit_code is not None:
        code = step.exit_code
    said = step.error if text is None else text
    if not said or len(said) < 11:
        return Reply(text, None, "") if code == -1 else Reply(text, code)
    # Envelopes stand at the ends. In between, the same words are the command's own output.
    ends = said if len(said) < 2 * _HEADER_SIZE else f"{said[:_HEADER_SIZE]}\n{said[-_HEADER_SIZE:]}"
    running = re.search(_RUNNING, ends)
    if code is None and not running and (match := re.search(_EXIT_CODE, ends)):
        code = int(match[1])
    interrupted = code != 0 and re.search(_TIMED_OUT, ends) is not None
    # OpenHands gives -1 for a command that has not finished.
    if running or code == -1:
        return Reply(text, None, (running and running[1]) or "")
    return Reply(text, code, None, interrupted)


def _opened(result: Any) -> tuple[str | None, int | None]:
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
            pending.extend(value[key] for key in reversed(_TEXT_KEYS) if key in value)
            for holder in (value, value.get("metadata"), value.get("outcome")):
                if isinstance(holder, dict) and code is None:
                    code = next((holder[key] for key in _CODE_KEYS if type(holder.get(key)) is int), None)
    return "\n".join(texts) if texts else as_text(result), code
