"""Reads the keys that Pydantic AI adds to the GenAI conventions."""

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting

DIALECT = Dialect(
    name="Pydantic AI",
    signs=("pydantic_ai.",),
    scopes=("pydantic-ai",),
    markers=(
        Marker("not_run", {"pydantic_ai.tool.deferral.name": "*"}),
        Marker("not_run", {"logfire.msg": "running output function:*"}),
        Marker("tool", span="running tool"),
        Marker("agent", span="agent run"),
    ),
    tool={"arguments": ("tool_arguments",), "result": ("tool_response",)},
    agent={
        "name": ("agent_name",),
        "reply": (Source("final_result", read=lambda text: text_message(text, "assistant")),),
        "input_tokens": ("gen_ai.aggregated_usage.input_tokens",),
        "output_tokens": ("gen_ai.aggregated_usage.output_tokens",),
    },
    traces_tools=True,
    records_hosted_tools=True,
    settings=content_setting("instrument with InstrumentationSettings(include_content=True)"),
)
