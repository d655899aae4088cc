"""Reads LiteLLM's callback, which overwrites an open span with each call, and adds a child to it."""

from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import at, python_literal
from otel_evals.telemetry.records import Attributes


def _raw(key: str, *path: str | int) -> Source:
    """Returns the source of a field of the request or response, whose repr() is at "llm.PROVIDER.KEY"."""

    def read(values: Attributes) -> Any:
        found = (text for name, text in values.items() if name.split(".")[2:] == [key])
        text = next(found, None)
        return at(python_literal(text), *path) if isinstance(text, str) else None

    return Source("llm.", read=read, whole=True)


DIALECT = Dialect(
    name="LiteLLM",
    scopes=("litellm",),
    markers=(Marker("model", span="raw_gen_ai_request"),),
    model={
        "prompt": (_raw("messages"),),
        "reply": (_raw("choices", 0), _raw("content")),
        "input_tokens": (_raw("usage", "prompt_tokens"), _raw("usage", "input_tokens")),
        "output_tokens": (_raw("usage", "completion_tokens"), _raw("usage", "output_tokens")),
    },
    settings={
        "tools": "set USE_OTEL_LITELLM_REQUEST_SPAN=true, and leave LiteLLM's message logging on",
    },
)
