"""Reads Gemini CLI's telemetry. Every model call and every batch of tool calls is a trace of its own."""

import re
from typing import Any

from otel_evals.dialects.builtin.genai import OPERATION
from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import Partial, at, is_false, only_value, parsed

_NAME = "gemini-cli"
_OUTPUT = "gen_ai.output.messages"
_OUTPUT_START = re.compile(r'"response":\{"output":("(?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*+)("?)')
_EXITED = re.compile(r"\nExit Code: (\d{1,3})\n(?:[A-Z][\w ]+: .*\n)*Process Group PGID: \d+\s*(?:</\w+>)?\Z")


def _result(value: Any) -> Any:
    """Returns the tool's output, also from the JSON of a long attribute that was cut off."""
    response = at(value, "response", "responseParts", 0, "functionResponse", "response")
    if response is not None:
        return only_value(response, "output", "error")
    found = _OUTPUT_START.search(value) if isinstance(value, str) else None
    if found is None:
        return None
    output = parsed(found[1] + '"')
    return output if found[2] else Partial(output)


def _exit_code(value: Any) -> str | None:
    """Returns the code in the footer of a failed command's output, which is all that a span has of it."""
    result = _result(value)
    found = _EXITED.search(result[-400:]) if isinstance(result, str) else None
    return found[1] if found else None


DIALECT = Dialect(
    name="Gemini CLI",
    scopes=("gemini-cli",),
    markers=(
        Marker("tool", {OPERATION: "tool_call"}),
        Marker("model", {OPERATION: "llm_call"}),
        Marker("agent", {OPERATION: "agent_call"}),
        Marker("other", {OPERATION: "schedule_tool_calls"}),
        Marker("tool", log="gemini_cli.tool_call"),
        Marker("model", log="gemini_cli.api_response", called=_NAME),
        Marker("prompt", log="gemini_cli.user_prompt"),
    ),
    tool={
        "name": ("function_name",),
        "arguments": (Source("gen_ai.input.messages", ("args",)), "function_args"),
        "result": (Source(_OUTPUT, read=_result),),
        "failed": (
            Source("success", read=is_false),
            Source(_OUTPUT, ("status",), lambda status: status in ("error", "cancelled") or None),
        ),
        "exit_code": (Source("metadata", ("exitCode",)), Source(_OUTPUT, read=_exit_code)),
    },
    model={
        "model": ("model",),
        "reply": ("response_text",),
        "input_tokens": ("input_token_count",),
        "output_tokens": ("output_token_count",),
        "total_tokens": ("total_token_count",),
        "cached_tokens": ("cached_content_token_count",),
        "aside": (Source("role", read=lambda role: str(role).startswith("utility") or None),),
    },
    agent={"prompt": (Source("prompt", read=lambda text: text_message(text, "user")),)},
    common={"conversation": ("gen_ai.conversation.id", "session.id")},
    settings=content_setting('set "traces": true and "logPrompts": true under "telemetry" in settings.json'),
    switches={
        "GEMINI_TELEMETRY_ENABLED": "true",
        "GEMINI_TELEMETRY_LOG_PROMPTS": "true",
        "GEMINI_TELEMETRY_OTLP_ENDPOINT": "{endpoint}",
        "GEMINI_TELEMETRY_OTLP_PROTOCOL": "{protocol}",
        "GEMINI_TELEMETRY_TARGET": "local",
        "GEMINI_TELEMETRY_TRACES_ENABLED": "true",
    },
    hindrances=("GEMINI_TELEMETRY_",),
    profile=_NAME,
    rootless=True,
)
