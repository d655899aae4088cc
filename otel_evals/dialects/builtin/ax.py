"""Reads the spans of Ax, which names its calls and records none of their content."""

from otel_evals.dialects.spec import Dialect, Marker

DIALECT = Dialect(
    name="Ax",
    signs=("signature_name", "tool.mode", "ax.", "gen_ai.usage:"),
    markers=(
        Marker("tool", {"tool.name": "*", "tool.mode": "*"}),
        Marker("agent", {"signature_name": "*"}, span="AxGen*", naming=r"AxGen > (.+)"),
    ),
    tool={"name": ("tool.name",), "call_id": ("function.id",)},
    model={
        "input_tokens": ("gen_ai.usage:gen_ai.usage.input_tokens",),
        "output_tokens": ("gen_ai.usage:gen_ai.usage.output_tokens",),
    },
)
