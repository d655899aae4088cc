"""Reads the tools that a run's model was offered, where the telemetry records their definitions."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from otel_evals.dialects.events import flattened
from otel_evals.dialects.providers import hosted_name, hosted_tools_in
from otel_evals.dialects.resolver import Plan, reader_for
from otel_evals.dialects.values import as_name, parsed, unless_too_deep
from otel_evals.model.run import Run
from otel_evals.trajectory.model_calls import ModelCallRecord

_WRAPPERS = (
    *("function", "tool", "tools", "json_schema", "data", "toolSpec"),
    *("functionDeclarations", "function_declarations"),
)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")


def offered_tools(run: Run) -> dict[str, dict[str, Any] | None]:
    """Returns each offered tool by name, with the JSON Schema of its parameters if that was recorded.

    It is empty when no definitions were recorded. They are decoded on each call.
    """
    reader = reader_for(())
    tools: dict[str, dict[str, Any] | None] = {}
    seen: set[str] = set()
    for span in run.spans:
        values = flattened(span, ()) if span.events else span.attributes
        plan = reader.plan(span.name, span.scope, values)
        offered = plan.offered(values) if plan.offered else None
        if isinstance(offered, str):
            if offered in seen:
                continue
            seen.add(offered)
        for definition in _definitions(offered):
            name = as_name(definition.get("name")) or hosted_name(str(definition.get("type")))
            if name and tools.get(name) is None:
                tools[name] = _schema(definition)
    return tools


def unrecorded_tools(model_calls: list[ModelCallRecord], plans: frozenset[Plan]) -> tuple[str, ...]:
    """Returns the tools that may have run without leaving a mark, such as a provider's web search."""
    names = {name for plan in plans for name in plan.unrecorded_tools}
    if any(plan.offered and plan.role == "model" and not plan.records_hosted_tools for plan in plans):
        # An agent is offered the same tools each time, so its first model call tells.
        for model_call in {one.scope: one for one in reversed(model_calls)}.values():
            if not any(node.plan.records_hosted_tools for node in model_call.nodes):
                for node in model_call.nodes:
                    offered = node.read(node.plan.offered)
                    names.update(_hosted_in_text(offered) if type(offered) is str else _hosted_in(offered))
    if names:
        # A producer that recorded one use of a tool would have recorded the others.
        names -= {result.name for model_call in model_calls for result in model_call.results}
    return tuple(sorted(names))


def _hosted_in(offered: Any) -> tuple[str, ...]:
    return tuple(name for definition in _definitions(offered) for name in hosted_tools_in(definition))


_hosted_in_text = lru_cache(maxsize=16)(_hosted_in)


def _definitions(offered: Any) -> Iterator[dict[str, Any]]:
    """Yields each definition, out of the lists and wrappers that producers put around it."""
    pending = [offered]
    while pending:
        one = parsed(pending.pop())
        if isinstance(one, list):
            pending += reversed(one)
        elif isinstance(one, str) and one[:1] not in "[{":
            # A bare name is the framework's own tool, even if a provider has one of that name.
            yield {"name": one, "description": one}
        elif isinstance(one, dict):
            inner = [] if "name" in one else [one[key] for key in _WRAPPERS if one.get(key)]
            pending += inner
            if not inner:
                yield one


def _schema(definition: dict[str, Any]) -> dict[str, Any] | None:
    schema = parsed(next(filter(None, map(definition.get, _SCHEMA_KEYS)), None))
    if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock wraps it.
        schema = parsed(schema["json"])
    return unless_too_deep(schema) if isinstance(schema, dict) else None
