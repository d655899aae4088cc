"""Reads Strands Agents, which keeps a tool call's content in message events."""

from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import at, only_value, parsed


def _result(blocks: Any) -> Any:
    blocks = parsed(blocks)
    return only_value(blocks[0], "json") if at(blocks, 0, "json") is not None and len(blocks) == 1 else blocks


DIALECT = Dialect(
    name="Strands",
    signs=("gen_ai.event.start_time",),
    scopes=("strands",),
    markers=(Marker("other", span="execute_*_loop_cycle"),),
    tool={
        "arguments": (
            "gen_ai.tool.message:content",
            Source("gen_ai.input.messages", (0, "parts", 0, "arguments")),
        ),
        "result": (
            Source("gen_ai.choice:message", read=_result),
            Source("gen_ai.output.messages", (0, "parts", 0, "response"), _result),
        ),
        "failed": (Source("gen_ai.tool.status", read=lambda status: status == "error" or None),),
    },
    agent={"offered": ("gen_ai.agent.tools",)},
    traces_tools=True,
    running_tokens=True,
    settings=content_setting("remove gen_ai_unredacted_attributes from OTEL_SEMCONV_STABILITY_OPT_IN"),
)
