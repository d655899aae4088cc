"""Reads BeeAI's spans as OpenInference writes them."""

from otel_evals.dialects.builtin.genai import prompt_or_text
from otel_evals.dialects.spec import Dialect, Marker, Source

_SCOPES = ("openinference.instrumentation.beeai",)
_EVENT_NAMING = r"tool\.(?:.*\.)?([^.]+)\.\w+-\d+"

DIALECT = Dialect(
    name="OpenInference",
    scopes=_SCOPES,
    # An event, such as an error or a retry, becomes a span of the same kind as its parent.
    markers=(
        Marker("other", {"metadata.path": "*"}, lacks=("metadata.class_name",)),
        Marker("tool", {"target": "tool.*.start"}, naming=_EVENT_NAMING),
        Marker("other", {"target": ("tool.*.finish", "tool.*.retry", "agent.*update", "agent.*.start")}),
    ),
    tool={
        "call_id": (Source("target", read=lambda target: str(target).rpartition(".")[0]),),
        "arguments": (Source("input.value", ("input",)),),
    },
    agent={"prompt": (Source("input.value", ("input",), prompt_or_text),)},
)

# Early versions have one span for a call's start and another for its outcome. As a second convention,
# the nth outcome of a tool is merged with its nth start.
OUTCOMES = Dialect(
    name="BeeAI",
    scopes=_SCOPES,
    markers=(
        Marker("tool", {"target": "tool.*.success"}, naming=_EVENT_NAMING),
        Marker("tool", {"target": "tool.*.error"}, naming=_EVENT_NAMING, failed=True),
    ),
)
