"""Reads Laminar's own keys, as its decorators and OpenHands write them."""

from typing import Any

from otel_evals.dialects.builtin.genai import prompt_or_text, reply_or_text
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import at, is_true, parsed

_TYPE, _INPUT, _OUTPUT = "lmnr.span.type", "lmnr.span.input", "lmnr.span.output"


def _arguments(value: Any) -> Any:
    """Returns a tool's input. JavaScript lists a function's arguments, and OpenHands passes one action."""
    value = parsed(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        return value[0]
    is_an_action = at(value, "action", "kind") or at(value, "action", "command")
    return value["action"] if is_an_action and len(value) == 1 else value


DIALECT = Dialect(
    name="Laminar",
    signs=("lmnr.",),
    markers=(Marker("tool", {_TYPE: "TOOL"}, naming=r"(.+)"), Marker("model", {_TYPE: "LLM"})),
    tool={
        "arguments": (Source(_INPUT, read=_arguments),),
        "result": (_OUTPUT,),
        "failed": (Source(_OUTPUT, ("is_error",), is_true),),
    },
    model={"prompt": (Source(_INPUT, read=prompt_or_text),), "reply": (Source(_OUTPUT, read=reply_or_text),)},
    settings=content_setting("leave ignore_input and ignore_output off in observe"),
)
