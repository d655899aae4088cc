"""Reads Codex's telemetry. Its spans show the calls, and only its logs hold arguments and output."""

import re

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import Partial, as_name, is_false, is_true
from otel_evals.telemetry.records import Attributes, decoded

_NAME = "codex"
_LOGS = "set exporter, which sends the logs, under [otel] in config.toml"

_READY = "codex.tool_result_ready:"
_INNER_CALL = re.compile(r"\btools\.(\w+)\(")
_EXITED = re.compile(r"(?:Chunk ID: .*\nWall time: .*\nProcess exited with code|Exit code:) (-?\d{1,10})\n")


def tools_in_code(arguments: object) -> list[str] | None:
    """Returns the tools that a script of code mode calls, as in `await tools.apply_patch(patch)`."""
    code = arguments.get("input") if type(arguments) is dict else arguments
    if type(code) is not str or "await " not in code or "tools." not in code:
        return None
    return _INNER_CALL.findall(code)


def exit_code_in(output: object) -> int | None:
    """Returns the exit code in the header of a command's output. Codex reports it nowhere else."""
    match = _EXITED.match(output) if isinstance(output, str) else None
    return int(match[1]) if match else None


def _tool_name(prefix: str) -> Source:
    """Reads a tool's name. The span's `tool_name` runs it into its namespace: `mcp__cirun_tests`."""

    def read(values: Attributes) -> str | None:
        namespace, name = (
            as_name(decoded(values.get(prefix + key))) for key in ("tool_namespace", "tool_name")
        )
        if name and namespace and namespace.startswith("mcp__"):
            return f"{namespace.removesuffix('__')}__{name}"
        return name

    return Source(f"{prefix}tool_namespace", read=read, whole=True)


def _output(values: Attributes) -> object:
    return Partial(values["output"]) if is_true(values.get("output_truncated")) else values["output"]


DIALECT = Dialect(
    name="Codex",
    signs=("codex.",),
    scopes=("codex",),
    markers=(
        Marker("agent", span="session_task.turn", called=_NAME),
        Marker("model", span="try_run_sampling_request"),
        # Each streamed event has such a span, and the last one has the tokens.
        Marker("model", {"gen_ai.usage.input_tokens": "*"}, span="handle_responses"),
        # Several spans name the tool; this is the one that covers the call.
        Marker("tool", {"tool_name": "*", "call_id": "*", "aborted": "*"}),
        Marker("tool", log="codex.tool_result"),
        Marker("model", {"input_token_count": "*"}, log="codex.sse_event", called=_NAME),
        Marker("reply", {"agent.type": "main", "response_truncated": "false"}, log="codex.agent_response"),
        Marker("prompt", log="codex.user_prompt"),
    ),
    tool={
        "name": (_tool_name(_READY), _tool_name(""), "tool_name"),
        "call_id": ("call_id",),
        "arguments": ("arguments",),
        "result": (Source("output", read=_output, whole=True),),
        "failed": (Source("success", read=is_false), Source("aborted", read=is_true)),
        "exit_code": (Source("output", read=exit_code_in),),
        "inner_tools": (Source("arguments", read=tools_in_code),),
    },
    model={
        "model": ("model",),
        "reply": (Source("response", read=lambda text: text_message(text, "assistant")),),
        "input_tokens": ("input_token_count",),
        "output_tokens": ("output_token_count",),
        "cached_tokens": ("cached_token_count",),
    },
    agent={"prompt": (Source("prompt", read=lambda text: text_message(text, "user")),)},
    common={"conversation": ("conversation.id",)},
    settings={
        "arguments": _LOGS,
        "results": f"{_LOGS}, and raise its tool_result.max_bytes",
        "input": "set log_user_prompt = true under [otel] in config.toml",
        "output": "set log_agent_responses = true under [otel] in config.toml",
        "end": "set trace_exporter under [otel] in config.toml",
    },
    unrecorded_tools=("web_search",),
    profile=_NAME,
)
