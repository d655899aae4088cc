"""Reads the keys of Braintrust's SDKs that export OpenTelemetry, such as those for Go, Java and Ruby."""

from otel_evals.dialects.spec import Dialect, Marker, Source

_KIND, _METRICS = "braintrust.span_attributes", "braintrust.metrics"
_INPUT, _OUTPUT = "braintrust.input_json", "braintrust.output_json"


def _typed(kind: str) -> dict[str, tuple[str, ...]]:
    return {_KIND: (f'*"type":"{kind}"*', f'*"type": "{kind}"*')}


DIALECT = Dialect(
    name="Braintrust",
    signs=("braintrust.",),
    markers=(
        Marker("tool", _typed("tool"), naming=r"(?:(?:\S+\.)?tool ?[.:] ?)?(.+)"),
        Marker("other", _typed("llm"), span="*[Ee]mbed*"),
        Marker("model", _typed("llm")),
    ),
    tool={"name": ("tool.name",), "arguments": (_INPUT, "tool.input"), "result": (_OUTPUT, "tool.output")},
    model={
        "model": (Source("braintrust.metadata", ("model",)),),
        "prompt": (_INPUT,),
        "reply": (_OUTPUT,),
        "input_tokens": (Source(_METRICS, ("prompt_tokens",)),),
        "output_tokens": (Source(_METRICS, ("completion_tokens",)),),
    },
)
