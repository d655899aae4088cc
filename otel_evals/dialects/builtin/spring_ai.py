"""Reads Spring AI's observations. Its model spans follow the GenAI conventions, and hold no messages."""

from otel_evals.dialects.spec import Dialect, Marker

_KIND = "spring.ai.kind"
_TOOL_CONTENT = "set spring.ai.tools.observations.include-content=true"
_MESSAGES = (
    "add an ObservationFilter that sets gen_ai.prompt and gen_ai.completion, which Spring AI only logs"
)

DIALECT = Dialect(
    name="Spring AI",
    signs=("spring.ai.",),
    markers=(
        Marker("tool", {_KIND: "tool_call"}, naming=r"(?:tool_call|execute_tool) (.+)"),
        Marker("agent", {_KIND: "chat_client"}),
        Marker("other", {_KIND: ("advisor", "vector_store")}),
    ),
    tool={
        "name": ("spring.ai.tool.definition.name",),
        "call_id": ("spring.ai.tool.call.id",),
        "arguments": ("spring.ai.tool.call.arguments",),
        "result": ("spring.ai.tool.call.result",),
    },
    agent={"offered": ("spring.ai.chat.client.tool.names",)},
    settings={"arguments": _TOOL_CONTENT, "results": _TOOL_CONTENT, "input": _MESSAGES, "output": _MESSAGES},
)
