"""Reads Agno under OpenLLMetry, which records str() of a tool's outcome and leaves its span unmarked."""

import re
from typing import Any

from otel_evals.dialects.spec import Dialect, Source
from otel_evals.dialects.values import python_literal

_OUTPUT = "traceloop.entity.output"
_SUCCESS = re.compile(r"status='success' result=(.*) error=None ", re.DOTALL)


def _result(outcome: Any) -> Any:
    found = _SUCCESS.match(str(outcome))
    if found is None:
        return None
    value = python_literal(found[1])
    return found[1] if value is None else value


DIALECT = Dialect(
    name="OpenLLMetry",
    scopes=("opentelemetry.instrumentation.agno",),
    tool={
        "result": (Source(_OUTPUT, read=_result),),
        "failed": (Source(_OUTPUT, read=lambda said: str(said).startswith("status='failure'") or None),),
    },
)
