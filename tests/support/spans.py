"""Hand-made spans, for shapes of telemetry that no recording has."""

import json

from otel_evals.cases import parse_cases
from otel_evals.evaluate import check_run
from otel_evals.telemetry.records import Batch, LogRecord, Span
from otel_evals.trajectory import Reading, build_runs

MS = 1_000_000
EPOCH = 1_790_000_000_000 * MS


def span(span_id, parent, start, end, attributes=None, *, name="span", trace="t1", resource=None, **more):
    """Times are milliseconds. Lists and mappings become JSON text, as most producers write them."""
    values = {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in (attributes or {}).items()}
    times = EPOCH + round(start * MS), EPOCH + round(end * MS)
    return Span(trace, span_id, parent or "", name, *times, values, resource or {}, **more)


def log(name, span_id, time, attributes=None, body=None, *, trace="t1", resource=None, scope=""):
    return LogRecord(trace, span_id, name, EPOCH + time * MS, body, attributes or {}, resource or {}, scope)


def agent(span_id, parent, start, end, called="main", extra=None, **more):
    values = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": called, **(extra or {})}
    return span(span_id, parent, start, end, values, **more)


def tool(span_id, parent, start, end, called, call_id=None, extra=None, **more):
    values = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": called, **(extra or {})}
    return span(
        span_id, parent, start, end, values | ({"gen_ai.tool.call.id": call_id} if call_id else {}), **more
    )


def chat(span_id, parent, start, end, reply=None, prompt=None, extra=None, **more):
    """`reply` is a list of parts and `prompt` a list of messages."""
    values = {"gen_ai.operation.name": "chat", **(extra or {})}
    if reply is not None:
        values["gen_ai.output.messages"] = [message("assistant", *reply)]
    if prompt is not None:
        values["gen_ai.input.messages"] = prompt
    return span(span_id, parent, start, end, values, **more)


def message(role, *parts):
    return {"role": role, "parts": list(parts)}


def text(content):
    return {"type": "text", "content": content}


def ask(name, call_id=None, **arguments):
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def answer(call_id, response):
    return message("tool", {"type": "tool_call_response", "id": call_id, "response": response})


def runs(*records, **reading):
    spans = [record for record in records if isinstance(record, Span)]
    logs = [record for record in records if isinstance(record, LogRecord)]
    return build_runs(Batch(spans, logs), Reading(**reading))


def run(*records, **reading):
    (only,) = runs(*records, **reading)
    return only


def tools(run):
    return [step.tool for step in run.steps]


def verdict(rule, found):
    """The outcome of one rule, given as a line of YAML."""
    (case,) = parse_cases(f"case: c\ntrajectory:\n  - {rule}")
    return check_run(case, found).checks[0].outcome
