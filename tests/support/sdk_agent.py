"""An agent on the real Python SDK. Its argument names its tools, and each ";" starts another trace."""

import os
import sys
from importlib import import_module

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def exporter(protocol, **options):
    return import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.trace_exporter").OTLPSpanExporter(
        **options
    )


def act(tracer, tools, context=None):
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "main"}
    with tracer.start_as_current_span("invoke_agent main", context, attributes=agent):
        for tool in tools:
            attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
            tracer.start_span(f"execute_tool {tool}", attributes=attributes).end()


if __name__ == "__main__":
    provider = TracerProvider()
    protocol = "grpc" if os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" else "http"
    provider.add_span_processor(BatchSpanProcessor(exporter(protocol)))
    for invocation in sys.argv[1].split(";"):
        act(provider.get_tracer("test"), invocation.split())
    print("All done.")
