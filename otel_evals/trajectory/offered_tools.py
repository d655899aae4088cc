"""The tools that a run's model was offered, where the telemetry records their definitions."""

from typing import Any

from otel_evals.dialects.resolver import reader_for
from otel_evals.dialects.values import parsed
from otel_evals.model.run import Run

_WRAPPERS = ("function", "tool", "json_schema", "data", "functionDeclarations", "function_declarations")


def offered_tools(run: Run) -> set[str]:
    reader = reader_for(())
    names = set()
    for span in run.spans:
        plan = reader.plan(span.name, span.scope, span.attributes)
        pending: list[Any] = [plan.offered(span.attributes)] if plan.offered else []
        while pending:
            definition = parsed(pending.pop())
            if isinstance(definition, list):
                pending += definition
            elif isinstance(definition, dict) and "name" in definition:
                pending.append(definition["name"])
            elif isinstance(definition, dict):
                pending += [definition[key] for key in _WRAPPERS if key in definition]
            elif isinstance(definition, str) and definition[:1] not in "[{":
                names.add(definition)
    return names
