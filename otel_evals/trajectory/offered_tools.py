"""Reads the tools that a run's model was offered, where the telemetry records their definitions."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from otel_evals.dialects.events import flattened
from otel_evals.dialects.providers import ANY_TOOL, hosted_name, hosted_tools_in
from otel_evals.dialects.resolver import Plan, reader_for
from otel_evals.dialects.values import as_name, parsed, unless_too_deep
from otel_evals.model.masks import has_masks, may_hold_masks
from otel_evals.model.run import Offer, Run
from otel_evals.model.text import as_text
from otel_evals.telemetry.records import Span
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.tool_calls import Call

_WRAPPERS = (
    *("function", "tool", "tools", "json_schema", "data", "toolSpec"),
    *("functionDeclarations", "function_declarations"),
)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")


def offered_tools(run: Run) -> dict[str, dict[str, Any] | None]:
    """Returns each offered tool by name, with the JSON Schema of its parameters if that was recorded.

    It is empty when no definitions were recorded.
    """
    tools: dict[str, dict[str, Any] | None] = {}
    for offer in run.offers():
        tools |= {name: schema for name, schema in offer.tools.items() if tools.get(name) is None}
    return tools


def read_offers(spans: Sequence[Span]) -> Iterator[Offer]:
    """Yields the tools of each span that records some."""
    reader = reader_for(())
    for span in spans:
        values = flattened(span, ()) if span.events else span.attributes
        plan = reader.plan(span.name, span.scope, values)
        if plan.offered and (offered := plan.offered(values)):
            tools, partial = _tools_in(offered if type(offered) is str else as_text(parsed(offered)))
            if tools:
                yield Offer(span.span_id, tools, partial or bool(span.dropped_attributes))


@lru_cache(maxsize=32)  # An agent is offered the same tools in every model call of every run.
def _tools_in(text: str) -> tuple[dict[str, dict[str, Any] | None], bool]:
    """Returns the tools, and whether there may be others: masked, unnamed, or found by a search."""
    tools: dict[str, dict[str, Any] | None] = {}
    partial = may_hold_masks(text) and has_masks(parsed(text))
    for definition in _definitions(text):
        name = as_name(definition.get("name")) or hosted_name(str(definition.get("type")))
        if name and tools.get(name) is None:
            tools[name] = _schema(definition)
        hosted = hosted_tools_in(definition)
        tools |= {one: None for one in hosted if one not in (*tools, ANY_TOOL)}
        partial = partial or not name or ANY_TOOL in hosted or "toolsearch" in name.lower().replace("_", "")
    return tools, partial


def unrecorded_tools(
    model_calls: list[ModelCallRecord], calls: list[Call], plans: frozenset[Plan]
) -> tuple[str, ...]:
    """Returns the tools that may have run without leaving a mark, such as a provider's web search."""
    always, may_offer_hosted_tools, has_inner_tools = _blind_spots(plans)
    names = set(always)
    if may_offer_hosted_tools:
        # An agent is offered the same tools each time, so its first model call tells.
        for model_call in {one.scope: one for one in reversed(model_calls)}.values():
            if not any(node.plan.records_hosted_tools for node in model_call.nodes):
                for node in model_call.nodes:
                    offered = node.read(node.plan.offered)
                    names.update(_hosted_in_text(offered) if type(offered) is str else _hosted_in(offered))
    if has_inner_tools:
        nodes = (node for call in calls for node in call.nodes)
        inner = {name for node in nodes for name in node.read(node.plan.inner_tools) or ()}
        names |= inner - {call.name for call in calls}
    if names:
        # A producer that recorded one use of a tool would have recorded the others.
        names -= {result.name for model_call in model_calls for result in model_call.results}
    return tuple(sorted(names))


@lru_cache(maxsize=256)
def _blind_spots(plans: frozenset[Plan]) -> tuple[list[str], bool, bool]:
    """Returns the tools that are never recorded, and whether hosted ones and inner ones may not be."""
    return (
        [name for plan in plans for name in plan.unrecorded_tools],
        any(plan.offered and plan.role == "model" and not plan.records_hosted_tools for plan in plans),
        any(plan.inner_tools for plan in plans),
    )


@lru_cache(maxsize=256)
def records_offers(plans: frozenset[Plan]) -> bool:
    """Returns whether spans with these plans record any tool's definition."""
    return any(plan.offered for plan in plans)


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
        elif isinstance(one, str):
            yield {}  # JSON that was cut short stands for tools whose names are unknown.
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
