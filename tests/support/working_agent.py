"""An agent on the real Python SDK whose tools are real. Its input lists them, separated by ";".

A tool is `write PATH TEXT`, `sh COMMAND` or any other word, which does nothing. It answers with what
`otel-evals run` told it. MODEL=lazy skips `check`, and TOKENS is what its model call reports.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("test")


def span(operation, attributes):
    return tracer.start_as_current_span(
        operation, attributes={"gen_ai.operation.name": operation} | attributes
    )


def call(tool, rest):
    arguments = {"value": rest}
    if tool == "write":
        path, _, text = rest.partition(" ")
        tool, arguments = "write_file", {"path": path, "content": text}
    with span(
        "execute_tool", {"gen_ai.tool.name": tool, "gen_ai.tool.call.arguments": json.dumps(arguments)}
    ) as step:
        if tool == "write_file":
            Path(path).write_text(f"{text}\n", encoding="utf-8")
        if tool == "sh":
            subprocess.run(rest, shell=True, check=True)
        step.set_attribute("gen_ai.tool.call.result", "done")


def reply():
    history = json.loads(Path(os.environ["OTEL_EVALS_HISTORY"]).read_text(encoding="utf-8"))
    text = f"Turn {os.environ['OTEL_EVALS_TURN']} after {[message['content'] for message in history]}"
    attributes = {
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.provider.name": "openai",
        "gen_ai.usage.input_tokens": int(os.environ.get("TOKENS", 100)),
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.output.messages": json.dumps(
            [{"role": "assistant", "parts": [{"type": "text", "content": text}]}]
        ),
    }
    with span("chat", attributes):
        print("Standard output is not the answer.")


with span("invoke_agent", {"gen_ai.agent.name": "main"}):
    for order in sys.argv[1].split(";"):
        name, _, rest = order.strip().partition(" ")
        if (name, os.environ.get("MODEL")) != ("check", "lazy"):
            call(name, rest)
    reply()
