"""Reads the MCP conventions. One call can have a client and a server span under the framework's own."""

from otel_evals.dialects.spec import Dialect, Marker, Source

NAME = "MCP"
_METHOD = "mcp.method.name"

DIALECT = Dialect(
    name=NAME,
    signs=("mcp.",),
    markers=(
        Marker("tool", {_METHOD: "tools/call"}, naming=r".*tools/call (.+)"),
        Marker("other", {_METHOD: "*"}),
    ),
    tool={
        "name": ("gen_ai.tool.name", "mcp.tool.name", Source("mcp.request.argument", ("name",))),
        "arguments": (Source("mcp.request.argument", ("arguments",)),),
        "result": ("mcp.response.value",),
    },
)
