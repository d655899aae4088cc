"""A small coding agent on the real OpenTelemetry SDK.

Its model is a script, so it needs no key. Its tools are real: they search, edit and test the fresh
copy of `project/` that `otel-evals run` starts each attempt in.

    otel-evals run examples/fixer/case.yaml -- python examples/fixer/agent.py {input}
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

tracer = trace.get_tracer("fixer")


class Tools:
    def __init__(self, folder):
        self.folder = folder

    def search_file(self, query):
        files = sorted(self.folder.rglob("*.py"))
        found = [
            path.relative_to(self.folder).as_posix() for path in files if query in path.read_text("utf-8")
        ]
        return "\n".join(found) or "no match"

    def edit_file(self, path, old, new):
        file = self.folder / path
        file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
        return f"wrote {path}"

    def run_tests(self):
        command = [sys.executable, "-m", "unittest", "test_shelf"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stderr


def scripted_model(results, skip_tests):
    """The next part of the reply, given the tools' results so far."""
    if not results:
        return tool_call("search_file", query="import cover\n")
    if len(results) == 1:
        return tool_call("edit_file", path=results[0], old="import cover\n", new="import covers as cover\n")
    if len(results) == 2 and not skip_tests:
        return tool_call("run_tests")
    return {"type": "text", "content": f"Fixed the import in {results[0]}."}


def tool_call(name, **arguments):
    return {"type": "tool_call", "id": f"call_{name}", "name": name, "arguments": arguments}


def span(operation, subject, attributes):
    attributes = {"gen_ai.operation.name": operation, **attributes}
    return tracer.start_as_current_span(f"{operation} {subject}", attributes=attributes)


def messages(role, part):
    return json.dumps([{"role": role, "parts": [part]}])


def fix(issue, tools, skip_tests=False):
    asked = messages("user", {"type": "text", "content": issue})
    with span("invoke_agent", "fixer", {"gen_ai.agent.name": "fixer", "gen_ai.input.messages": asked}):
        results = []
        while True:
            with span("chat", "script", {"gen_ai.request.model": "script"}) as chat:
                reply = scripted_model(results, skip_tests)
                chat.set_attribute("gen_ai.output.messages", messages("assistant", reply))
            if reply["type"] == "text":
                return reply["content"]
            call = {
                "gen_ai.tool.name": reply["name"],
                "gen_ai.tool.call.id": reply["id"],
                "gen_ai.tool.call.arguments": json.dumps(reply["arguments"]),
            }
            with span("execute_tool", reply["name"], call) as step:
                results.append(getattr(tools, reply["name"])(**reply["arguments"]))
                step.set_attribute("gen_ai.tool.call.result", results[-1])


def main():
    parser = argparse.ArgumentParser(description="Fix an issue in the attempt's workspace.")
    parser.add_argument("issue")
    parser.add_argument("--skip-tests", action="store_true", help="give the same answer without testing it")
    arguments = parser.parse_args()

    # The exporter finds its endpoint in OTEL_EXPORTER_OTLP_ENDPOINT, and flushes when Python exits.
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)

    tools = Tools(Path(os.environ["OTEL_EVALS_WORKSPACE"]))
    print(fix(arguments.issue, tools, arguments.skip_tests))


if __name__ == "__main__":
    main()
