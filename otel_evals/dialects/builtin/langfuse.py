"""Reads Langfuse's keys, from its SDKs and downloads. Content moves here from the original attributes."""

from typing import Any

from otel_evals.dialects.builtin.genai import prompt_or_text, reply_or_text
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import only_value, parsed, python_call_arguments

_TYPE = "langfuse.observation.type"
_INPUT, _OUTPUT = "langfuse.observation.input", "langfuse.observation.output"
_USAGE = "langfuse.observation.usage_details"
_CACHED = ("input_cache_read", "input_cached_tokens", "cache_read_input_tokens")
_CACHE_WRITTEN = ("input_cache_creation", "cache_creation_input_tokens")


def _tokens(side: str, *provider_keys: str) -> tuple[Source, ...]:
    """Reads a count of tokens. Langfuse keeps cached and reasoning ones apart, under keys of their own."""

    def with_details(value: Any) -> int | None:
        usage = parsed(value)
        if not isinstance(usage, dict) or type(usage.get(side)) is not int:
            return None
        counts = {
            key: count for key, count in usage.items() if type(count) is int and "cost" not in key.lower()
        }
        if counts.get("total") == counts.get("input", 0) + counts.get("output", 0):
            return counts[side]  # Older integrations count the details twice.
        return sum(count for key, count in counts.items() if side in key and key not in provider_keys)

    return (Source(_USAGE, read=with_details), *(Source(_USAGE, (key,)) for key in provider_keys))


DIALECT = Dialect(
    name="Langfuse",
    signs=("langfuse.",),
    markers=(
        Marker("tool", {_TYPE: "tool"}, naming=r"(?:execute_tool )?(.+)"),
        Marker("model", {_TYPE: "generation"}),
        Marker("agent", {_TYPE: "agent"}, naming=r"(.+)"),
        Marker("other", {_TYPE: ("chain", "retriever", "embedding", "evaluator", "guardrail")}),
    ),
    tool={
        "arguments": (
            # LangSmith's Claude Agent SDK integration wraps the arguments.
            Source(
                "langsmith.span.kind", whole=True, read=lambda values: only_value(values.get(_INPUT), "input")
            ),
            Source(_INPUT, read=python_call_arguments),
        ),
        "result": (_OUTPUT,),
        "failed": (Source("langfuse.observation.level", read=lambda level: level == "ERROR" or None),),
    },
    model={
        "model": ("langfuse.observation.model.name",),
        "prompt": (Source(_INPUT, read=prompt_or_text),),
        "reply": (Source(_OUTPUT, read=reply_or_text),),
        "input_tokens": _tokens("input", "input_tokens", "prompt_tokens"),
        "output_tokens": _tokens("output", "output_tokens", "completion_tokens"),
        "cached_tokens": tuple(Source(_USAGE, (key,)) for key in _CACHED),
        "cache_write_tokens": tuple(Source(_USAGE, (key,)) for key in _CACHE_WRITTEN),
        "total_tokens": (Source(_USAGE, ("total",)),),
        "cost": (Source("langfuse.observation.cost_details", ("total",)),),
    },
    agent={
        "prompt": (Source(_INPUT, ("prompt",), prompt_or_text), _INPUT, "langfuse.trace.input"),
        "reply": (_OUTPUT, "langfuse.trace.output"),
        "answer": (Source(_OUTPUT, read=parsed), Source("langfuse.trace.output", read=parsed)),
    },
)
