"""Reads the OpenInference conventions."""

import re
from typing import Any

from otel_evals.dialects.builtin.genai import prompt_or_text, reply_or_text
from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import at, is_true, parsed, python_call_arguments
from otel_evals.telemetry.records import Attributes

KIND = "openinference.span.kind"
_MORE_THAN_MESSAGES = re.compile(
    r'"(?:object": ?"response"|type": ?"(?:server|mcp)_tool_use"|executable_code": ?{'
    r'|index": ?1, ?"(?:logprobs|message)")'
)


def _result(value: Any) -> Any:
    """Returns a tool's result. LlamaIndex records a whole ToolOutput around it."""
    value = parsed(value)
    return (
        value["raw_output"]
        if isinstance(value, dict) and {"raw_output", "raw_input"} <= value.keys()
        else value
    )


def _real_arguments(value: Any) -> Any:
    """Returns `tool.parameters` if it holds arguments, as with some instrumentors, and not a schema."""
    value = parsed(value)
    if not isinstance(value, dict) or "properties" in value or value.get("type") == "object":
        return None
    return None if all(at(field, "type") for field in value.values()) else value


def _with_empty_arguments(messages: list[Any]) -> list[Any]:
    """Gives each call without arguments an empty mapping.

    Its LangChain instrumentor writes nothing for a call with no arguments. Hidden ones are marked.
    """
    for message in messages:
        calls = at(message, "message", "tool_calls")
        for call in calls if isinstance(calls, list) else ():
            if isinstance(function := at(call, "tool_call", "function"), dict):
                function.setdefault("arguments", {})
    return messages


def _reply_with_more(response: Any) -> Any:
    """Returns the provider's whole response if it may hold more than the indexed messages can say.

    They leave out the tools that the provider ran, and do not tell choices from the parts of one reply.
    """
    if type(response) is not str or not _MORE_THAN_MESSAGES.search(response):
        return None
    return response


def _result_count(values: Attributes) -> int:
    return list(values.values()).count("tool")


def _reply(value: Any) -> Any:
    """Returns the reply, unless it is the bare id and model that Phoenix adds to a span with no content."""
    found = parsed(value)
    is_bare = isinstance(found, dict) and found and found.keys() <= {"id", "model"}
    return None if is_bare else reply_or_text(value)


def _unless_repr(value: Any) -> Any:
    """Returns the answer, unless it is the start of a repr(), which LlamaIndex leaves in its place."""
    return None if isinstance(value, str) and re.match(r"\w+\(\w+=", value) else value


DIALECT = Dialect(
    name="OpenInference",
    signs=("openinference.", "input.value", "output.value", "llm.token_count."),
    markers=(
        Marker(
            "handoff", {KIND: "TOOL"}, span="handoff to *", lacks=("tool.name",), naming=r"handoff to (.+)"
        ),
        Marker("handoff", {KIND: "TOOL", "tool.name": "handoff_to_*"}, span="handoff to *"),
        # OpenAI Agents lists an MCP server's tools before each turn.
        Marker("other", {KIND: "TOOL"}, span="mcp_tools", lacks=("tool.name",)),
        Marker("tool", {KIND: "TOOL"}, naming=r"(.+)"),
        # LlamaIndex gives the kind LLM to building a request too.
        Marker("other", {KIND: "LLM"}, span="*._prepare_*"),
        # OpenAI's Responses API, and Gemini's.
        Marker("model", {KIND: "LLM"}, span="*[Rr]esponse", vague_finish=True),
        Marker("model", {KIND: "LLM"}, span="*GenerateContent*", vague_finish=True),
        Marker("model", {KIND: "LLM"}),
        Marker("workflow", {KIND: "AGENT"}, span="Agent workflow"),
        Marker("agent", {KIND: "AGENT"}, naming=r"(.+?)(?:\.run)?"),
        Marker("agent", {KIND: "CHAIN"}, span="*Agent.run"),
        Marker("workflow", {KIND: "CHAIN"}, span="AgentWorkflow.run"),
        Marker("other", {KIND: "*"}),
    ),
    tool={
        "name": ("tool.name",),
        "call_id": ("tool.id", "tool_call.id"),
        "arguments": (
            Source("input.value", read=python_call_arguments),
            Source("tool.parameters", read=_real_arguments),
        ),
        "result": (Source("output.value", read=_result),),
        "failed": (Source("output.value", ("is_error",), is_true),),
    },
    model={
        "model": ("llm.model_name",),
        "prompt": ("llm.input_messages.", Source("input.value", read=prompt_or_text)),
        "reply": (
            Source("output.value", read=_reply_with_more),
            Source("llm.output_messages.", read=_with_empty_arguments),
            Source("output.value", read=_reply),
        ),
        "finish": ("llm.finish_reason",),
        "input_tokens": ("llm.token_count.prompt",),
        "output_tokens": ("llm.token_count.completion",),
        "total_tokens": ("llm.token_count.total",),
        "cached_tokens": ("llm.token_count.prompt_details.cache_read",),
        "cache_write_tokens": ("llm.token_count.prompt_details.cache_write",),
        "reasoning_tokens": ("llm.token_count.completion_details.reasoning",),
        "cost": ("llm.cost.total",),
        "provider": ("llm.provider", "llm.system"),
        "result_count": (Source("llm.input_messages.", read=_result_count, whole=True),),
        "offered": ("llm.tools.",),
    },
    agent={
        "name": ("agent.name", "graph.node.id"),
        "prompt": (
            Source("input.value", ("task",), lambda task: text_message(task, "user")),
            Source("input.value", read=lambda v: v if parsed(v) is not v else text_message(v, "user")),
        ),
        "reply": ("output.value",),
        "answer": (Source("output.value", read=_unless_repr),),
        "input_tokens": ("llm.token_count.prompt",),
        "output_tokens": ("llm.token_count.completion",),
    },
    settings=content_setting("unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS"),
    records_hosted_tools=True,
    hindrances=("OPENINFERENCE_HIDE_",),
)

WHOLE_REQUESTS = Dialect(
    name="OpenInference",
    scopes=tuple(f"openinference.instrumentation.{api}" for api in ("anthropic", "bedrock", "google_genai")),
    # These APIs mark a failed tool call, and the indexed messages drop the mark.
    model={"prompt": ("input.value",)},
)

OPENAI_AGENTS = Dialect(
    name="OpenInference", scopes=("openinference.instrumentation.openai_agents",), traces_tools=True
)

CLAUDE_AGENT_SDK = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.claude_agent_sdk",),
    # Its count of output tokens is far too low. Empty text ends the search with no number.
    agent={"output_tokens": (Source("llm.token_count.completion", read=lambda _: ""),)},
    profile="claude-code",
)
