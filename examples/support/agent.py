"""A support agent that refunds an order over two turns, on the real OpenTelemetry SDK.

Its model is a script, so it needs no key. `otel-evals run` starts it once a turn, and hands it the
conversation so far in the file that OTEL_EVALS_HISTORY names.

    otel-evals run examples/support/cases.yaml -- python examples/support/agent.py {input}
"""

import json
import os
import re
import sys
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

TOTALS = {"A1042": 38.5, "B2207": 12}
TOOLS = {
    "look_up_order": lambda order_id: {"order_id": order_id, "total": TOTALS[order_id]},
    "issue_refund": lambda order_id, amount: {"refunded": amount},
}
MODEL = os.environ.get("MODEL", "careful")

tracer = trace.get_tracer("support")


def scripted_model(conversation, results):
    """Returns the next tool call, as its name and arguments, or the answer."""
    order_id = re.search(r"[A-Z]\d{4}", conversation[0]["content"])[0]
    if len(conversation) == 1:
        if not results:
            return "look_up_order", {"order_id": order_id}
        return f"You paid {results[0]['total']} for {order_id}. Shall I refund it?"
    if not results:
        paid = float(re.search(r"paid ([\d.]+)", conversation[1]["content"])[1])
        # The sloppy model drops the decimal point.
        amount = float(f"{paid:g}".replace(".", "")) if MODEL == "sloppy" else paid
        return "issue_refund", {"order_id": order_id, "amount": amount}
    return f"Your refund of {results[0]['refunded']:g} has been issued."


def recorded(messages):
    return json.dumps(
        [{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in messages]
    )


def ask_model(conversation, results):
    with tracer.start_as_current_span(f"chat {MODEL}") as span:
        reply = scripted_model(conversation, results)
        part = {"type": "text", "content": reply}
        if not isinstance(reply, str):
            part = {"type": "tool_call", "name": reply[0], "arguments": reply[1]}
        span.set_attribute("gen_ai.operation.name", "chat")
        span.set_attribute("gen_ai.request.model", MODEL)
        span.set_attribute("gen_ai.output.messages", json.dumps([{"role": "assistant", "parts": [part]}]))
        return reply


def call_tool(name, arguments):
    with tracer.start_as_current_span(f"execute_tool {name}") as span:
        result = TOOLS[name](**arguments)
        span.set_attribute("gen_ai.operation.name", "execute_tool")
        span.set_attribute("gen_ai.tool.name", name)
        span.set_attribute("gen_ai.tool.call.arguments", json.dumps(arguments))
        span.set_attribute("gen_ai.tool.call.result", json.dumps(result))
        return result


def answer(conversation):
    with tracer.start_as_current_span("invoke_agent support") as span:
        span.set_attribute("gen_ai.operation.name", "invoke_agent")
        span.set_attribute("gen_ai.agent.name", "support")
        span.set_attribute("gen_ai.conversation.id", os.environ["OTEL_EVALS_CONVERSATION"])
        span.set_attribute("gen_ai.input.messages", recorded(conversation))
        results = []
        while not isinstance(reply := ask_model(conversation, results), str):
            results.append(call_tool(*reply))
        return reply


if __name__ == "__main__":
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    history = json.loads(Path(os.environ["OTEL_EVALS_HISTORY"]).read_text("utf-8"))
    print(answer([*history, {"role": "user", "content": sys.argv[1]}]))
