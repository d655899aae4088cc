"""Reads DSPy under OpenInference from its modules' fields, as its model spans hold no plain messages."""

from typing import Any

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import parsed, unless_too_deep
from otel_evals.model.text import as_text

_KIND = "openinference.span.kind"
_BOOKKEEPING = ("history", "trajectory", "reasoning", "termination_reason")


def _fields_as_message(value: Any, role: str) -> Any:
    """Returns a signature's one field, or the JSON of several, as a message."""
    value = unless_too_deep(parsed(value))
    if not isinstance(value, dict):
        return None
    fields = {key: one for key, one in value.items() if key not in _BOOKKEEPING}
    if not fields:
        return None
    return text_message(as_text(next(iter(fields.values())) if len(fields) == 1 else fields), role)


DIALECT = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.dspy",),
    markers=(
        # ReAct ends its loop by calling one of these.
        *(Marker("not_run", {_KIND: "TOOL"}, span=f"{name}.*call*") for name in ("submit", "finish")),
        Marker("tool", {_KIND: "TOOL"}, naming=r"(.+?)(?:\.__call__|\.acall)?"),
        Marker("agent", {_KIND: "CHAIN"}, span="ReAct.*forward", called="ReAct"),
    ),
    agent={
        "prompt": (
            Source("input.value", ("input_args",), lambda fields: _fields_as_message(fields, "user")),
        ),
        "reply": (Source("output.value", read=lambda fields: _fields_as_message(fields, "assistant")),),
    },
)
