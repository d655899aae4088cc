"""One run, given as the OTLP JSON spans of `support.traces`, as each source would export it.

Every writer takes the spans and the resource's attributes, and returns a file's bytes.
"""

import base64
import gzip
import io
import json
from datetime import UTC, datetime

import zstandard
from google.protobuf import json_format
from opentelemetry import trace
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import ConsoleSpanExporter

from support.traces import wire_attributes


def attributes_of(span):
    return {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]}


def _times(span):
    return int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])


def _failure(span):
    return span.get("status", {}).get("message")


def _base64(identifier):
    return base64.b64encode(bytes.fromhex(identifier)).decode()


def _json(value):
    return json.dumps(value, indent=2).encode()


def _groups(spans, resource):
    return [{"resource": {"attributes": wire_attributes(resource)}, "scopeSpans": [{"spans": spans}]}]


def _base64_groups(spans, resource):
    keys = ("traceId", "spanId", "parentSpanId")
    return _groups([span | {key: _base64(span[key]) for key in keys} for span in spans], resource)


def _json_requests(spans, resource):
    return [json.dumps({"resourceSpans": _groups([span], resource)}).encode() for span in spans]


def _proto_request(spans, resource):
    message = json_format.ParseDict({"resourceSpans": _base64_groups(spans, resource)}, TracesData())
    return message.SerializeToString()


def _proto_requests(spans, resource):
    return [_proto_request([span], resource) for span in spans]


def _prefixed(messages):
    return b"".join(len(message).to_bytes(4, "big") + message for message in messages)


def otlp_lines(spans, resource):
    return b"\n".join(_json_requests(spans, resource)) + b"\n"


def otlp_prefixed(spans, resource):
    return _prefixed(_proto_requests(spans, resource))


def jaeger_trace(spans, resource):
    kinds = {bool: "bool", int: "int64", float: "float64", str: "string"}

    def tags(values):
        return [{"key": key, "type": kinds[type(value)], "value": value} for key, value in values.items()]

    def convert(span):
        start, end = _times(span)
        failed = {"error": True, "otel.status_code": "ERROR", "otel.status_description": _failure(span)}
        parent = {"refType": "CHILD_OF", "traceID": span["traceId"], "spanID": span["parentSpanId"]}
        return {
            "traceID": span["traceId"],
            "spanID": span["spanId"],
            "operationName": span["name"],
            "references": [parent] if span["parentSpanId"] else [],
            "startTime": start // 1000,
            "duration": (end - start) // 1000,
            "tags": tags(attributes_of(span) | (failed if _failure(span) else {})),
            "logs": [],
            "processID": "p1",
            "warnings": None,
        }

    others = {key: value for key, value in resource.items() if key != "service.name"}
    process = {"serviceName": resource["service.name"], "tags": tags(others)}
    return {"traceID": spans[0]["traceId"], "spans": list(map(convert, spans)), "processes": {"p1": process}}


def jaeger(spans, resource):
    return _json(
        {"data": [jaeger_trace(spans, resource)], "total": 0, "limit": 0, "offset": 0, "errors": None}
    )


def zipkin(spans, resource):
    def convert(span):
        start, end = _times(span)
        failed = {"otel.status_code": "ERROR", "error": _failure(span)} if _failure(span) else {}
        return {
            "traceId": span["traceId"],
            "id": span["spanId"],
            **({"parentId": span["parentSpanId"]} if span["parentSpanId"] else {}),
            "name": span["name"],
            "timestamp": start // 1000,
            "duration": (end - start) // 1000,
            "localEndpoint": {"serviceName": resource["service.name"]},
            "tags": {key: str(value) for key, value in (attributes_of(span) | resource | failed).items()},
        }

    return _json(list(map(convert, spans)))


def python_console(spans, resource):
    """Through the SDK's own exporter, between lines that the program printed."""

    def context(span, key):
        return trace.SpanContext(int(span["traceId"], 16), int(span[key], 16), is_remote=False)

    out = io.StringIO()
    exporter = ConsoleSpanExporter(out=out)
    for span in spans:
        start, end = _times(span)
        failed = trace.Status(trace.StatusCode.ERROR, _failure(span))
        readable = ReadableSpan(
            span["name"],
            context(span, "spanId"),
            context(span, "parentSpanId") if span["parentSpanId"] else None,
            Resource(resource),
            attributes_of(span),
            status=failed if _failure(span) else trace.Status(),
            start_time=start,
            end_time=end,
        )
        out.write('Working on it {1 of 2}\n{"level": "info", "msg": "still working"}\n')
        exporter.export([readable])
    return out.getvalue().encode()


def _flat(span):
    start, end = _times(span)
    return {"name": span["name"], "start_time": start, "end_time": end, "attributes": attributes_of(span)}


def flat_spans(spans, resource):
    def convert(span):
        return _flat(span) | {
            "trace_id": span["traceId"],
            "span_id": span["spanId"],
            "parent_span_id": span["parentSpanId"] or None,
            "status": {"code": "ERROR" if _failure(span) else "UNSET", "description": _failure(span)},
            "resource": resource,
        }

    return _json(list(map(convert, spans)))


def any_agent(spans, resource):
    def context(span, key):
        known = span[key]
        return {
            "trace_id": int(span["traceId"], 16) if known else None,
            "span_id": int(known, 16) if known else None,
        }

    def convert(span):
        return _flat(span) | {
            "kind": "internal",
            "context": context(span, "spanId"),
            "parent": context(span, "parentSpanId"),
            "status": {"status_code": "error" if _failure(span) else "ok", "description": _failure(span)},
            "resource": {"attributes": resource, "schema_url": ""},
        }

    return _json({"spans": list(map(convert, spans)), "final_output": "done"})


def node_sdk(spans, resource):
    def convert(span):
        start, end = _times(span)
        parent = {"parentSpanContext": {"traceId": span["traceId"], "spanId": span["parentSpanId"]}}
        return {
            "_spanContext": {"traceId": span["traceId"], "spanId": span["spanId"], "traceFlags": 1},
            **(parent if span["parentSpanId"] else {}),
            "kind": 0,
            "name": span["name"],
            "attributes": attributes_of(span),
            "startTime": divmod(start, 10**9),
            "endTime": divmod(end, 10**9),
            "status": span.get("status", {"code": 0}),
            "resource": {"_rawAttributes": list(resource.items())},
        }

    metrics = {"resource": {"_rawAttributes": []}, "scopeMetrics": []}
    return b"\n".join(map(_json, [*map(convert, spans), metrics]))


def langfuse(spans, resource):
    def iso(nanoseconds):
        seconds, rest = divmod(nanoseconds, 10**9)
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{rest // 10**6:03}Z"

    def convert(span):
        start, end = _times(span)
        values = {key: str(value) for key, value in attributes_of(span).items()}
        types = {"invoke_agent": "AGENT", "chat": "GENERATION", "execute_tool": "TOOL"}
        return {
            "id": span["spanId"],
            "traceId": span["traceId"],
            "parentObservationId": span["parentSpanId"] or None,
            "type": types[values["gen_ai.operation.name"]],
            "name": span["name"],
            "startTime": iso(start),
            "endTime": iso(end),
            "level": "ERROR" if _failure(span) else "DEFAULT",
            "statusMessage": _failure(span),
            "metadata": json.dumps({"attributes": values, "resourceAttributes": resource}),
        }

    observations = list(map(convert, spans))
    outlines = [observation | {"metadata": "{}"} for observation in observations]
    return _json(
        {"trace": {"id": spans[0]["traceId"], "observations": outlines}, "observations": observations}
    )


def mlflow(spans, resource):
    request_id = f"tr-{spans[0]['traceId']}"

    def convert(span):
        start, end = _times(span)
        values = attributes_of(span) | {"mlflow.traceRequestId": request_id}
        code = "STATUS_CODE_ERROR" if _failure(span) else "STATUS_CODE_OK"
        return {
            "trace_id": _base64(span["traceId"]),
            "span_id": _base64(span["spanId"]),
            "parent_span_id": _base64(span["parentSpanId"]) or None,
            "name": span["name"],
            "start_time_unix_nano": start,
            "end_time_unix_nano": end,
            "status": {"code": code, "message": _failure(span) or ""},
            "attributes": {key: json.dumps(value) for key, value in values.items()},
        }

    info = {"trace_id": request_id, "state": "OK", "tags": resource}
    return _json({"info": info, "data": {"spans": list(map(convert, spans))}})


def _iso(nanoseconds):
    seconds, rest = divmod(nanoseconds, 10**9)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{rest:09}Z"


def mlflow_reply(spans, resource):
    info = {"trace_id": f"tr-{spans[0]['traceId']}", "state": "OK", "tags": resource}
    return _json(
        {"traces": [{"trace_info": info, "spans": _base64_groups(spans, {})[0]["scopeSpans"][0]["spans"]}]}
    )


def _phoenix_span(span, resource):
    start, end = _times(span)
    return {
        "name": span["name"],
        "context": {"trace_id": span["traceId"], "span_id": span["spanId"]},
        "span_kind": "UNKNOWN",
        "parent_id": span["parentSpanId"] or None,
        "start_time": _iso(start),
        "end_time": _iso(end),
        "status_code": "ERROR" if _failure(span) else "OK",
        "status_message": _failure(span) or "",
        "attributes": attributes_of(span) | resource,
    }


def phoenix(spans, resource):
    return _json({"data": [_phoenix_span(span, resource) for span in spans], "next_cursor": None})


def phoenix_dataframe(spans, resource):
    rows = [_phoenix_span(span, resource) for span in spans]
    for row in rows:
        for group in ("context", "attributes"):
            row |= {f"{group}.{key}": value for key, value in row.pop(group).items()}
    empty = dict.fromkeys(column for row in rows for column in row)
    return _json([empty | row for row in rows])


def clickhouse(spans, resource):
    def convert(span):
        start, end = _times(span)
        return {
            "Timestamp": _iso(start).replace("T", " ").removesuffix("Z"),
            "TraceId": span["traceId"],
            "SpanId": span["spanId"],
            "ParentSpanId": span["parentSpanId"],
            "SpanName": span["name"],
            "ResourceAttributes": resource,
            "SpanAttributes": {key: str(value) for key, value in attributes_of(span).items()},
            "Duration": str(end - start),
            "StatusCode": "Error" if _failure(span) else "Unset",
            "StatusMessage": _failure(span) or "",
        }

    return _json({"meta": [], "data": list(map(convert, spans)), "rows": len(spans)})


def _cloudwatch_messages(spans, resource):
    more = {"resource": {"attributes": resource}}
    return [json.dumps(span | more | {"attributes": attributes_of(span)}) for span in spans]


def cloudwatch(*run):
    messages = ["starting up", *_cloudwatch_messages(*run)]
    return _json({"events": [{"logStreamName": "default", "message": message} for message in messages]})


def cloudwatch_query(*run):
    time = {"field": "@timestamp", "value": "2026-09-21 14:00:00.000"}
    rows = [[time, {"field": "@message", "value": message}] for message in _cloudwatch_messages(*run)]
    return _json({"results": rows, "status": "Complete"})


def go_stdout(spans, resource):
    def pairs(values):
        return [{"Key": key, "Value": {"Type": "STRING", "Value": value}} for key, value in values.items()]

    def convert(span):
        start, end = _times(span)
        return {
            "Name": span["name"],
            "SpanContext": {"TraceID": span["traceId"], "SpanID": span["spanId"]},
            "Parent": {"TraceID": span["traceId"], "SpanID": span["parentSpanId"] or "0" * 16},
            "StartTime": _iso(start),
            "EndTime": _iso(end),
            "Attributes": pairs(attributes_of(span)),
            "Resource": pairs(resource),
            "Status": {"Code": "Error" if _failure(span) else "Unset", "Description": _failure(span) or ""},
        }

    return list(map(convert, spans))


def langsmith_runs(spans, resource):
    def convert(span):
        start, end = _times(span)
        values = attributes_of(span)
        run = {
            "id": span["spanId"],
            "trace_id": span["traceId"],
            "parent_run_id": span["parentSpanId"] or None,
            "name": values.get("gen_ai.tool.name", span["name"]),
            "run_type": {"chat": "llm", "execute_tool": "tool"}.get(values["gen_ai.operation.name"], "chain"),
            "start_time": _iso(start),
            "end_time": _iso(end),
            "error": _failure(span),
            "extra": {"metadata": resource, "tool_call_id": values.get("gen_ai.tool.call.id")},
            "prompt_tokens": values.get("gen_ai.usage.input_tokens"),
            "completion_tokens": values.get("gen_ai.usage.output_tokens"),
        }
        if run["run_type"] == "tool":
            run["inputs"] = {"input": repr(json.loads(values["gen_ai.tool.call.arguments"]))}
            run["outputs"] = None if run["error"] else {"output": values["gen_ai.tool.call.result"]}
        elif run["run_type"] == "llm":
            run["outputs"] = {"messages": json.loads(values["gen_ai.output.messages"])}
        return run

    return list(map(convert, spans))


def _lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


DOCUMENTS = {
    "jaeger.json": jaeger,
    "jaeger-bare.json": lambda *run: _json(jaeger_trace(*run)),
    "jaeger-v3.json": lambda *run: _json({"result": {"resourceSpans": _groups(*run)}}),
    "tempo-v1.json": lambda *run: _json({"batches": _base64_groups(*run)}),
    "tempo-v2.json": lambda *run: _json({"trace": {"resourceSpans": _base64_groups(*run)}}),
    "zipkin.json": zipkin,
    "flat.json": flat_spans,
    "any-agent.json": any_agent,
    "langfuse.json": langfuse,
    "mlflow.json": mlflow,
    "mlflow-reply.json": mlflow_reply,
    "phoenix.json": phoenix,
    "phoenix-dataframe.json": phoenix_dataframe,
    "clickhouse.json": clickhouse,
    "cloudwatch.json": cloudwatch,
    "cloudwatch-query.json": cloudwatch_query,
    "go-array.json": lambda *run: _json(go_stdout(*run)),
    "wrapped.json": lambda *run: _json({"day": 3, "payload": json.dumps({"resourceSpans": _groups(*run)})}),
}
"""The writers whose file is one JSON value, in a format other than OTLP."""

WRITERS = DOCUMENTS | {
    "go.jsonl": lambda *run: _lines(go_stdout(*run)),
    "langsmith.jsonl": lambda *run: _lines(langsmith_runs(*run)),
    "console.log": python_console,
    "outfile.log": node_sdk,
    "jaeger.json.gz": lambda *run: gzip.compress(jaeger(*run)),
    "zipkin-windows.json": lambda *run: b"\xef\xbb\xbf" + zipkin(*run).replace(b"\n", b"\r\n"),
    "otlp.json": lambda *run: _json({"resourceSpans": _groups(*run)}),
    "otlp-array.json": lambda *run: b"[" + b",".join(_json_requests(*run)) + b"]",
    "otlp.jsonl": otlp_lines,
    "otlp.jsonl.gz": lambda *run: gzip.compress(otlp_lines(*run)),
    "otlp.jsonl.zst": lambda *run: zstandard.compress(otlp_lines(*run)),
    "otlp.pb": _proto_request,
    "collector.pb": otlp_prefixed,
    "collector.pb.zst": lambda *run: zstandard.compress(otlp_prefixed(*run)),
    "collector-zstd.json": lambda *run: _prefixed(map(zstandard.compress, _json_requests(*run))),
    "collector-zstd.pb": lambda *run: _prefixed(map(zstandard.compress, _proto_requests(*run))),
}
