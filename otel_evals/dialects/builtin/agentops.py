"""Reads the spans of AgentOps' decorators."""

from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import python_call_arguments

_KIND, _NAME = "agentops.span.kind", "operation.name"

DIALECT = Dialect(
    name="AgentOps",
    signs=("agentops.",),
    markers=(
        # Its OpenAI instrumentation repeats each request of a reply as a span, before anything has run.
        Marker("other", {_KIND: "*tool"}, span="tool_call.*"),
        Marker("tool", {_KIND: "*tool"}, naming=r"(.+?)(?:\.tool)?"),
        Marker("agent", {_KIND: "*agent"}, naming=r"(.+?)(?:\.agent)?"),
    ),
    tool={
        "name": ("tool.name", _NAME),
        "arguments": (Source("agentops.tool.input", read=python_call_arguments), "tool.parameters"),
        "result": ("agentops.tool.output", "tool.result"),
    },
    agent={"name": ("agent.name", _NAME)},
)
