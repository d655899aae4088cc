"""BeeAI under OpenInference."""

from otel_evals.dialects.builtin.genai import prompt_or_text
from otel_evals.dialects.spec import Dialect, Marker, Source

DIALECT = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.beeai",),
    # An event, such as an error or a retry, becomes a span of the same kind as its parent.
    markers=(Marker("other", {"metadata.path": "*"}, lacks=("metadata.class_name",)),),
    tool={"arguments": (Source("input.value", ("input",)),)},
    agent={"prompt": (Source("input.value", ("input",), prompt_or_text),)},
)
