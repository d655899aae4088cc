"""Reads the Vercel AI SDK's `ai.*` keys, up to version 6. Version 7 follows the GenAI conventions."""

from typing import Any

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.telemetry.records import Attributes

OPERATION = "ai.operationId"
_TEXTS = ("ai.response.text", "ai.response.object", "ai.result.text")
_CALLS = ("ai.response.toolCalls", "ai.result.toolCalls")


def _reply(values: Attributes) -> dict[str, Any]:
    text, calls = (next((values[key] for key in keys if key in values), None) for keys in (_TEXTS, _CALLS))
    return {"role": "assistant", "content": text, "tool_calls": calls}


_REPLY = tuple(Source(key, read=_reply, whole=True) for key in (*_TEXTS, *_CALLS))
_INPUT_TOKENS = ("ai.usage.inputTokens", "ai.usage.promptTokens")
_OUTPUT_TOKENS = ("ai.usage.outputTokens", "ai.usage.completionTokens")

DIALECT = Dialect(
    name="Vercel AI",
    signs=(OPERATION, "gen_ai.execute_tool.duration"),
    markers=(
        Marker("tool", {OPERATION: "ai.toolCall"}),
        Marker("model", {OPERATION: ("ai.*.doGenerate", "ai.*.doStream")}),
        Marker("agent", {OPERATION: ("ai.generate*", "ai.stream*")}),
        Marker("other", {OPERATION: "*"}),
    ),
    tool={
        "name": ("ai.toolCall.name",),
        "call_id": ("ai.toolCall.id",),
        "arguments": ("ai.toolCall.args", "ai.toolCall.input"),
        "result": ("ai.toolCall.result", "ai.toolCall.output"),
    },
    model={
        "model": ("ai.response.model", "ai.model.id"),
        "response_id": ("ai.response.id",),
        "prompt": ("ai.prompt.messages",),
        "reply": _REPLY,
        "finish": ("ai.response.finishReason",),
        "input_tokens": _INPUT_TOKENS,
        "output_tokens": _OUTPUT_TOKENS,
        "total_tokens": ("ai.usage.totalTokens",),
        "cached_tokens": ("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        "cache_write_tokens": ("ai.usage.inputTokenDetails.cacheWriteTokens",),
        "reasoning_tokens": ("ai.usage.reasoningTokens",),
        "provider": (Source("ai.model.provider", read=lambda provider: str(provider).partition(".")[0]),),
        "offered": ("ai.prompt.tools",),
    },
    agent={
        "name": ("ai.telemetry.functionId",),
        "prompt": (
            Source("ai.prompt", ("prompt",), lambda prompt: text_message(prompt, "user") or prompt),
            "ai.prompt",
        ),
        "reply": _REPLY,
        "input_tokens": _INPUT_TOKENS,
        "output_tokens": _OUTPUT_TOKENS,
    },
    common={"agent": ("ai.telemetry.functionId",)},
    settings=content_setting("leave recordInputs and recordOutputs on in the telemetry options"),
)
