"""Reads VoltAgent's own keys."""

from otel_evals.dialects.builtin.genai import prompt_or_text
from otel_evals.dialects.spec import Dialect, Marker, Source

DIALECT = Dialect(
    name="VoltAgent",
    signs=("voltagent.",),
    scopes=("@voltagent/core",),
    markers=(
        Marker("tool", {"span.type": "tool", "tool.name": "*"}),
        # Its `llm` span covers the whole loop and has the last call's tokens, so it is no model call.
        Marker("other", {"span.type": "*"}),
        Marker("agent", {"entity.type": "agent", "agent.state": "*"}),
    ),
    tool={
        "name": ("tool.name",),
        "call_id": ("tool.call.id",),
        "arguments": ("input",),
        "result": ("output",),
    },
    agent={
        "name": ("subagent.name", "entity.name"),
        "prompt": (Source("input", read=prompt_or_text),),
        "answer": ("output",),
        "input_tokens": ("usage.prompt_tokens",),
        "output_tokens": ("usage.completion_tokens",),
    },
    own_tokens=True,
)
