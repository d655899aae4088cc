"""Reads Mastra's additions to the GenAI conventions."""

from typing import Any

from otel_evals.dialects.builtin.genai import prompt_or_text
from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Source, content_setting
from otel_evals.dialects.values import at

_RESULT = "gen_ai.tool.call.result"


def _sub_agents_answer(value: Any) -> Any:
    """Returns a sub-agent's answer without its envelope, whose ever-changing ids would hide a loop."""
    return at(value, "text") if at(value, "subAgentThreadId") else None


def _was_refused(value: Any) -> bool | None:
    return (at(value, "error") is True and at(value, "validationErrors") is not None) or None


DIALECT = Dialect(
    name="Mastra",
    signs=("mastra.span.type",),
    kind_key="mastra.span.type",
    tool={
        "result": (Source(_RESULT, read=_sub_agents_answer),),
        "failed": (Source(_RESULT, read=_was_refused),),
    },
    agent={
        "prompt": (Source("mastra.agent_run.input", read=prompt_or_text),),
        "reply": (
            Source("mastra.agent_run.output", ("text",), lambda text: text_message(text, "assistant")),
        ),
    },
    traces_tools=True,
    settings=content_setting("leave hideInput and hideOutput off in tracingOptions"),
)
