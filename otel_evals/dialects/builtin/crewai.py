"""Reads CrewAI under OpenInference, which records whole task objects as input and output."""

from typing import Any

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import Partial, at, python_literal


def _arguments(value: Any) -> Any:
    """Returns the arguments out of the parameters of CrewAI's wrapper, which early versions record."""
    calling = at(value, "calling")
    if calling is None or at(value, "tool_string") is None:
        return None
    arguments = at(calling, "arguments") or python_literal(str(calling).partition(" arguments=")[2])
    return arguments if isinstance(arguments, dict) else Partial({})


DIALECT = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.crewai",),
    markers=(Marker("workflow", {"openinference.span.kind": "CHAIN"}, span="*kickoff*"),),
    tool={"arguments": (Source("input.value", read=_arguments),)},
    agent={
        "prompt": (Source("output.value", ("description",), lambda task: text_message(task, "user")),),
        "reply": (Source("output.value", ("raw",), lambda answer: text_message(answer, "assistant")),),
    },
)
