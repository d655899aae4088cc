"""Reads the spans of smolagents as OpenInference writes them."""

from typing import Any

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Source
from otel_evals.dialects.values import at, parsed
from otel_evals.telemetry.records import Attributes


def _named_arguments(values: Attributes) -> Any:
    """Returns a CodeAgent's positional arguments by the names that the tool's schema lists."""
    names = parsed(values["tool.parameters"])
    positional, named = (at(values.get("input.value"), key) for key in ("args", "kwargs"))
    if not (isinstance(names, dict) and isinstance(positional, list) and isinstance(named, dict)):
        return None
    if not 0 < len(positional) <= len(names):
        return None
    # One mapping of the tool's own parameters stands for all of them.
    if len(positional) == 1 and isinstance(positional[0], dict) and positional[0].keys() <= names.keys():
        return None
    return dict(zip(names, positional, strict=False)) | named


DIALECT = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.smolagents",),
    tool={"arguments": (Source("tool.parameters", read=_named_arguments, whole=True),)},
    # A CodeAgent's last model reply is the program that gives the answer.
    agent={"reply": (Source("output.value", read=lambda answer: text_message(answer, "assistant")),)},
)
