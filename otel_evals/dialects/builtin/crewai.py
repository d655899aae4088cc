"""CrewAI under OpenInference, which records whole task objects as input and output."""

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source

DIALECT = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.crewai",),
    markers=(Marker("workflow", {"openinference.span.kind": "CHAIN"}, span="*kickoff*"),),
    agent={
        "prompt": (Source("output.value", ("description",), lambda task: text_message(task, "user")),),
        "reply": (Source("output.value", ("raw",), lambda answer: text_message(answer, "assistant")),),
    },
)
