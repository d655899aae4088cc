"""Reads Genkit's own keys."""

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import parsed

_SUBTYPE, _NAME, _INPUT, _OUTPUT = "genkit:metadata:subtype", "genkit:name", "genkit:input", "genkit:output"

DIALECT = Dialect(
    name="Genkit",
    signs=("genkit:",),
    markers=(
        Marker("tool", {_SUBTYPE: "tool"}),
        Marker("model", {_SUBTYPE: "model"}, vague_finish=True),
        Marker("agent", {_SUBTYPE: "flow"}, naming=r"(.+)"),
        # Each turn nests one more `generate`, so only one with no flow around it is an agent.
        Marker("agent", {"genkit:isRoot": "true"}, span="generate"),
        Marker("other", {"genkit:type": "*"}),
    ),
    tool={"name": (_NAME,), "arguments": (_INPUT,), "result": (_OUTPUT,)},
    model={
        "model": (_NAME,),
        "prompt": (_INPUT,),
        "reply": (Source(_OUTPUT, ("message",)),),
        "input_tokens": (Source(_OUTPUT, ("usage", "inputTokens")),),
        "output_tokens": (Source(_OUTPUT, ("usage", "outputTokens")),),
        "offered": (Source(_INPUT, ("tools",)),),
    },
    agent={
        "prompt": (Source(_INPUT, read=lambda value: text_message(parsed(value), "user") or value),),
        "answer": (Source(_OUTPUT, read=parsed),),
    },
)
