"""Small GenAI traces from a short notation.

A run is a list of model turns. A turn is a call, or a list of calls that overlap. A call is a tool name
or a mapping of `tool` and any of `args`, `result`, `error`, `exit_code`, `requested` (asked for, never
run), `doubled` (instrumented twice), `slow` (ends last in its turn), and `agent` with `inner` (a
sub-agent and its run). Every model call costs 100 input and 20 output tokens.
"""

import itertools
import json

_ids = itertools.count(1)
_TICK = 10_000_000


def wire_attributes(values):
    kinds = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
    return [{"key": k, "value": {kinds[type(v)]: v}} for k, v in values.items() if v is not None]


class _Recorder:
    def __init__(self, content):
        self.content = content
        self.trace_id = f"a{next(_ids):031x}"
        self.ticks = itertools.count(1_790_000_000 * 10**9, _TICK)
        self.finished = []

    def begin(self, operation, subject, parent, values):
        return {
            "traceId": self.trace_id,
            "spanId": f"b{next(_ids):015x}",
            "parentSpanId": parent["spanId"] if parent else "",
            "name": f"{operation} {subject}",
            "startTimeUnixNano": str(next(self.ticks)),
            "attributes": wire_attributes({"gen_ai.operation.name": operation, **values}),
        }

    def finish(self, span):
        self.finished.append({**span, "endTimeUnixNano": str(next(self.ticks))})

    def said(self, role, parts):
        return json.dumps([{"role": role, "parts": parts}]) if self.content else None

    def reply(self, agent, parts):
        values = {
            "gen_ai.request.model": "model",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 20,
            "gen_ai.output.messages": self.said("assistant", parts),
        }
        self.finish(self.begin("chat", "model", agent, values))

    def begin_tool(self, parent, call):
        values = {
            "gen_ai.tool.name": call["tool"],
            "gen_ai.tool.call.id": call["id"],
            "process.exit.code": call.get("exit_code"),
        }
        if self.content:
            values["gen_ai.tool.call.arguments"] = json.dumps(call["args"])
            values["gen_ai.tool.call.result"] = None if call.get("error") else call.get("result", "ok")
        span = self.begin("execute_tool", call["tool"], parent, values)
        return {**span, "status": {"code": 2, "message": "failed"}} if call.get("error") else span

    def turn(self, agent, turn):
        calls = [
            {"id": f"call_{next(_ids)}", "args": {}, **({"tool": call} if isinstance(call, str) else call)}
            for call in (turn if isinstance(turn, list) else [turn])
        ]
        asked = [
            {"type": "tool_call", "id": c["id"], "name": c["tool"], "arguments": c["args"]} for c in calls
        ]
        self.reply(agent, asked)
        running = [(call, self.begin_tool(agent, call)) for call in calls if not call.get("requested")]
        for call, span in sorted(running, key=lambda pair: pair[0].get("slow", False)):
            if call.get("doubled"):
                self.finish(self.begin_tool(span, call))
            if "inner" in call:
                self.invoke(call["agent"], span, call["inner"], "done", {})
            self.finish(span)

    def invoke(self, name, parent, turns, output, values):
        agent = self.begin("invoke_agent", name, parent, {"gen_ai.agent.name": name, **values})
        for turn in turns:
            self.turn(agent, turn)
        self.reply(agent, [{"type": "text", "content": output}])
        self.finish(agent)


def spans(turns, *, root=True, content=True, resent=False, output="done", asked=None, attributes=None):
    """One run as OTLP JSON spans, in the order they ended. Without `root`, its last two spans are lost."""
    recorder = _Recorder(content)
    prompt = recorder.said("user", [{"type": "text", "content": asked}]) if asked else None
    recorder.invoke("main", None, turns, output, {"gen_ai.input.messages": prompt, **(attributes or {})})
    return (recorder.finished if root else recorder.finished[:-2]) * (2 if resent else 1)


def request(wire_spans, label=None):
    """An OTLP JSON export request, labelled with a case name if one is given."""
    resource = {"attributes": wire_attributes({"service.name": "example", "test.case.name": label})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": wire_spans}]}]}


def write_traces(path, *requests):
    path.write_text("".join(json.dumps(one) + "\n" for one in requests), encoding="utf-8")
    return path


def runs_of(*requests):
    """The runs that the product rebuilds from these requests."""
    from otel_evals.telemetry.formats import otlp_json
    from otel_evals.telemetry.records import Batch
    from otel_evals.trajectory import build_runs

    batch = Batch()
    for one in requests:
        batch.extend(otlp_json.decode(json.dumps(one).encode()))
    return build_runs(batch)


def run_of(turns, *, label=None, **options):
    (run,) = runs_of(request(spans(turns, **options), label))
    return run
