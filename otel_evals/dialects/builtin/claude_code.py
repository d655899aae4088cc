"""Reads Claude Code's telemetry. A call's whole arguments, and the answer, are only in its log records."""

import re
from typing import Any

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import Partial, as_integer, at, is_false, parsed
from otel_evals.model.run import UNNAMED_TOOL
from otel_evals.telemetry.records import Attributes, decoded

_NAME = "claude-code"
_SHORTENED = re.compile(r"…\[\d+ chars\]$")
_LONGEST_OUTPUT = 30_000
_CACHE_KEYS = ("cache_read_tokens", "cache_creation_tokens")


def _tool_name(values: Attributes) -> Any:
    """Returns the tool's name. Log records call every MCP tool `mcp_tool`, and name it in its parameters."""
    name = decoded(values["tool_name"])
    if name != "mcp_tool":
        return name
    server, tool = (at(values.get("tool_parameters"), key) for key in ("mcp_server_name", "mcp_tool_name"))
    return f"mcp__{server}__{tool}" if server and tool else UNNAMED_TOOL


def _arguments(values: Attributes) -> Any:
    """Returns the arguments without those that were shortened, which must not be read as whole."""
    value = parsed(values["tool_input"])
    if not isinstance(value, dict):
        return None
    if "command" in value and (command := at(values.get("tool_parameters"), "full_command")):
        value["command"] = command
    whole = {key: one for key, one in value.items() if not (isinstance(one, str) and _SHORTENED.search(one))}
    return value if len(whole) == len(value) else Partial(whole)


def _written(values: Attributes) -> Any:
    """Returns what `Write` wrote. Its log record shortens that, but its span has up to 60 KB."""
    if decoded(values.get("tool_name")) != "Write" or "tool.output:content_truncated" in values:
        return None
    arguments = {key: decoded(values.get(f"tool.output:{key}")) for key in ("file_path", "content")}
    return None if None in arguments.values() else arguments


def _output(text: Any) -> Any:
    """Returns a command's output. Only its length shows that the end was cut off."""
    return Partial(text) if isinstance(text, str) and len(text) == _LONGEST_OUTPUT else text


def _input_tokens(values: Attributes) -> int:
    """Adds the cached tokens, which Anthropic's own count leaves out."""
    return sum(as_integer(values.get(key)) or 0 for key in ("input_tokens", *_CACHE_KEYS))


DIALECT = Dialect(
    name="Claude Code",
    scopes=("com.anthropic.claude_code",),
    markers=(
        Marker("agent", span="claude_code.interaction", called=_NAME),
        Marker("model", span="claude_code.llm_request", called=_NAME),
        Marker("tool", span="claude_code.tool"),
        Marker("tool_part", span="claude_code.tool.*"),
        Marker("tool", log="*tool_result"),
        Marker("model", log="*api_request", called=_NAME),
        Marker("reply", log="*assistant_response"),
        Marker("prompt", log="*user_prompt"),
    ),
    tool={
        "name": (Source("tool_name", read=_tool_name, whole=True),),
        "call_id": ("tool_use_id",),
        "arguments": (
            Source("tool_input", read=_arguments, whole=True),
            Source("tool.output:content", read=_written, whole=True),
            Source("full_command", read=lambda command: Partial({"command": command})),
            Source("tool_parameters", ("full_command",), lambda command: Partial({"command": command})),
            Source("file_path", read=lambda path: Partial({"file_path": path})),
        ),
        "result": (Source("tool.output:output", read=_output), "tool.output:content", "tool.output:diff"),
        "failed": (
            Source("success", read=is_false),
            Source(
                "decision", read=lambda decision: "the call was rejected" if decision == "reject" else None
            ),
        ),
    },
    model={
        "model": ("model",),
        "reply": (Source("response", read=lambda text: text_message(text, "assistant")),),
        "finish": ("stop_reason",),
        "input_tokens": (Source("input_tokens", read=_input_tokens, whole=True),),
        "output_tokens": ("output_tokens",),
        "cached_tokens": ("cache_read_tokens",),
        "cache_write_tokens": ("cache_creation_tokens",),
        "cost": ("cost_usd",),
        "aside": (Source("llm_request.context", read=lambda context: context == "standalone" or None),),
    },
    agent={
        "prompt": tuple(
            Source(key, read=lambda text: text_message(text, "user")) for key in ("user_prompt", "prompt")
        ),
    },
    omits_refusals=True,
    common={"conversation": ("session.id",)},
    settings={
        "arguments": "set OTEL_LOG_TOOL_DETAILS=1 and OTEL_LOGS_EXPORTER=otlp",
        "results": "set OTEL_LOG_TOOL_CONTENT=1",
        "input": "set OTEL_LOG_USER_PROMPTS=1",
        "output": "set OTEL_LOG_ASSISTANT_RESPONSES=1 and OTEL_LOGS_EXPORTER=otlp",
        "end": "set CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1 and OTEL_TRACES_EXPORTER=otlp",
    },
    switches={
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
        "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content",
        "OTEL_LOG_ASSISTANT_RESPONSES": "1",
        "OTEL_LOG_TOOL_CONTENT": "1",
        "OTEL_LOG_TOOL_DETAILS": "1",
        "OTEL_LOG_USER_PROMPTS": "1",
    },
    profile=_NAME,
)
