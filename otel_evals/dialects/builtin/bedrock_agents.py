"""Reads Amazon Bedrock Agents under OpenInference, which makes spans of the service's own trace events."""

from typing import Any

from otel_evals.dialects.builtin.openinference import KIND
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import at, parsed

_KNOWLEDGE_BASE_TOOL = "GET__x_amz_knowledgebase_{}__Search"
"""The name by which the model asks for a search."""


def _arguments(value: Any) -> Any:
    """Returns an action's parameters, which are listed with their names, types and values."""
    listed = parsed(value)
    if not isinstance(listed, list) or not all(isinstance(at(one, "name"), str) for one in listed):
        return None
    return {at(one, "name"): at(one, "value") for one in listed}


def _operation(path: Any) -> str | None:
    """Returns a name for an action that an OpenAPI schema defines, since only functions have one."""
    return str(path).strip("/") or None


DIALECT = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.bedrock",),
    markers=(
        Marker("agent", {KIND: "AGENT"}, span="agent_collaborator*", naming=r"agent_collaborator\[(.+)\]"),
        Marker("tool", span="knowledge_base", called="knowledge_base"),
    ),
    tool={
        "name": (
            Source("metadata", ("api_path",), _operation),
            Source("metadata", ("knowledge_base_id",), _KNOWLEDGE_BASE_TOOL.format),
        ),
        "arguments": (Source("tool.parameters", read=_arguments),),
    },
)
