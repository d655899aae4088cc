"""Reads LiveKit Agents' own keys. Later versions write the GenAI ones beside them."""

from collections.abc import Callable
from typing import Any

from otel_evals.dialects.builtin.genai import OPERATION
from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import is_true
from otel_evals.telemetry.records import Attributes


def _keys(name: str) -> tuple[str, str]:
    """Returns both keys of some content. Later versions mark it as personal."""
    return f"lk.pii.{name}", f"lk.{name}"


def _content(name: str, read: Callable[[Any], Any] | None = None) -> tuple[Source, ...]:
    return tuple(Source(key, read=read) for key in _keys(name))


def _reply(values: Attributes) -> dict[str, Any]:
    text, calls = (
        next((values[key] for key in _keys(f"response.{name}") if key in values), None)
        for name in ("text", "function_calls")
    )
    return {"role": "assistant", "content": text, "tool_calls": calls}


DIALECT = Dialect(
    name="LiveKit",
    signs=("lk.",),
    scopes=("livekit-agents",),
    markers=(
        Marker("tool", span="function_tool"),
        Marker("model", span="llm_node"),
        Marker("workflow", span="agent_session"),
        # A realtime model's turn is the model call itself, and says so in its operation.
        Marker("other", span="agent_turn", lacks=(OPERATION, "gen_ai.usage.output_tokens")),
        # Speech spans name a model too, and `llm_request_run` is one try of its parent's request.
        *(Marker("other", span=name) for name in ("user_turn", "stt*", "tts*", "eou*", "llm_request_run")),
    ),
    tool={
        "name": ("lk.function_tool.name",),
        "call_id": ("lk.function_tool.id",),
        "arguments": _content("function_tool.arguments"),
        "result": _content("function_tool.output"),
        "failed": (Source("lk.function_tool.is_error", read=is_true),),
    },
    model={
        "reply": tuple(Source(key, read=_reply, whole=True) for key in _keys("response.function_calls")),
        "offered": ("lk.function_tools",),
    },
    agent={
        "name": ("lk.agent_label",),
        "prompt": _content("user_input", lambda text: text_message(text, "user")),
    },
)
