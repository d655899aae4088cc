"""Loopback servers that speak the five backends' APIs, with small pages.

Tempo's and Langfuse's are written from their API documents. The others follow real servers' replies.
"""

import json
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support import exports, traces
from support.wire import with_base64_ids

PROJECT = "shop"
RESOURCE = {"service.name": PROJECT}
PAGE = 10
WEB_PAGE = (200, "<!doctype html><title>Sign in</title>")
NOT_FOUND = (404, "404 page not found")


def trace_at(seconds, turns=("search_file", "edit_file", "run_tests")):
    """Returns the spans of a run that starts then. Its root is the last."""
    spans = traces.spans(list(turns))
    shift = int(seconds * 10**9) - _start(spans)
    keys = ("startTimeUnixNano", "endTimeUnixNano")
    return [span | {key: str(int(span[key]) + shift) for key in keys} for span in spans]


def _start(spans):
    return min(int(span["startTimeUnixNano"]) for span in spans)


def _end(spans):
    return max(int(span["endTimeUnixNano"]) for span in spans)


def _nanoseconds(text):
    return int(datetime.fromisoformat(text).timestamp()) * 10**9


def _page(items, cursor):
    start = int(cursor or 0)
    return items[start : start + PAGE], str(start + PAGE) if start + PAGE < len(items) else None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fake, address = self.server.fake, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = json.loads(body) if body else dict(parse_qsl(address.query))
        fake.asked.append((self.path, self.headers))
        reply = fake.interfere(self.path) or fake.answer(address.path, query) or NOT_FOUND
        status, content, headers = (*reply, {})[:3] if isinstance(reply, tuple) else (200, reply, {})
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(data))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class FakeBackend:
    """Set `interfere` to a function of the path, which may return (status, content[, headers])."""

    def __init__(self):
        self.traces = {}
        self.asked = []
        self.interfere = lambda path: None
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.fake = self
        self.server.handle_error = lambda *_: None  # A killed client leaves broken pipes.
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def add(self, spans):
        self.traces.setdefault(spans[0]["traceId"], []).extend(spans)
        return spans[0]["traceId"]

    def between(self, start, end):
        return {one: spans for one, spans in self.traces.items() if start <= _start(spans) < end}

    def answer(self, path, query):
        return None


class FakeJaeger(FakeBackend):
    name = "jaeger"

    def answer(self, path, query):
        if path == "/api/services":
            return {"data": [PROJECT]}
        if path == "/api/traces":
            found = self.between(int(query["start"]) * 1000, int(query["end"]) * 1000).values()
            return {"data": [exports.jaeger_trace(one, RESOURCE) for one in found][: int(query["limit"])]}
        if spans := self.traces.get(path.removeprefix("/api/traces/")):
            return {"data": [exports.jaeger_trace(spans, RESOURCE)], "errors": None}
        return None


class FakeJaegerV3(FakeBackend):
    name = "jaeger"

    def answer(self, path, query):
        if path == "/api/v3/services":
            return {"services": [PROJECT]}
        if path == "/api/v3/traces":
            times = (_nanoseconds(query[f"query.startTime{end}"]) for end in ("Min", "Max"))
            found = list(self.between(*times).values())[: int(query["query.searchDepth"])]
        elif spans := self.traces.get(path.removeprefix("/api/v3/traces/")):
            found = [spans[:2], spans[2:]]
        else:
            return WEB_PAGE
        if not found:
            return 404, {"error": {"httpCode": 404, "message": "No traces found"}}
        return "\n".join(json.dumps({"result": traces.request(chunk)}) for chunk in found)


class FakeTempo(FakeBackend):
    """It finds the traces that overlap a window, up to a quiet cap, and prunes spans unless told not to."""

    name = "tempo"
    max_duration = 168 * 3600
    max_result_limit = 256 * 1024

    def between(self, start, end):
        return {
            one: spans for one, spans in self.traces.items() if _start(spans) <= end and _end(spans) >= start
        }

    def answer(self, path, query):
        if path == "/api/search":
            start, end = int(query["start"]), int(query["end"])
            if int(query["limit"]) > self.max_result_limit:
                return 400, f"limit {query['limit']} exceeds max limit {self.max_result_limit}"
            if end - start > self.max_duration:
                return 400, f"range specified by start and end exceeds {self.max_duration // 3600}h0m0s"
            is_ours = query["q"] == f'{{resource.service.name="{PROJECT}"}}'
            found = self.between(start * 10**9, end * 10**9) if is_ours else {}
            matches = [self._match(*one) for one in found.items()][: min(int(query["limit"]), 2 * PAGE)]
            return {"metrics": {"completedJobs": 1}} | ({"traces": matches} if matches else {})
        if path.startswith("/api/v2/traces/"):
            spans = self.traces.get(path.rpartition("/")[2].zfill(32), [])
            spans = spans if query.get("span_pruning") == "false" else spans[1:]
            return {"trace": with_base64_ids(traces.request(spans)) if spans else {}, "metrics": {}}
        return None

    def _match(self, trace_id, spans):
        return {
            "traceID": trace_id.lstrip("0"),
            "startTimeUnixNano": str(_start(spans)),
            "durationMs": (_end(spans) - _start(spans)) // 10**6,
            "serviceStats": {PROJECT: {"spanCount": len(spans)}},
        }


def _observations(spans):
    return json.loads(exports.langfuse(spans, RESOURCE))["observations"]


class FakeLangfuse(FakeBackend):
    """It cuts the values of metadata that it is not asked to expand."""

    name = "langfuse"

    def answer(self, path, query):
        if path != "/api/public/v2/observations":
            return None
        if "traceId" in query:
            spans = self.traces.get(query["traceId"], [])
        else:
            start, end = _nanoseconds(query["fromStartTime"]), _nanoseconds(query["toStartTime"])
            everything = (span for spans in self.traces.values() for span in spans)
            spans = [span for span in everything if start <= _start([span]) < end]
        spans, cursor = _page(
            spans if query.get("environment", PROJECT) == PROJECT else [], query.get("cursor")
        )
        rows = [self._row(one, query) for one in _observations(spans)] if spans else []
        return {"data": rows, "meta": {"cursor": cursor} if cursor else {}}

    def _row(self, observation, query):
        if "metadata" not in query["fields"]:
            return {key: observation[key] for key in ("id", "traceId", "startTime", "endTime", "type")}
        whole = query.get("expandMetadata", "").split(",")
        sections = json.loads(observation["metadata"]).items()
        flat = {f"{section}.{key}": value for section, values in sections for key, value in values.items()}
        return observation | {
            "metadata": {key: one if key in whole else one[:200] for key, one in flat.items()}
        }


class FakeLangfuse3(FakeBackend):
    name = "langfuse"

    def answer(self, path, query):
        if path == "/api/public/traces":
            found = self.between(_nanoseconds(query["fromTimestamp"]), _nanoseconds(query["toTimestamp"]))
            rows = [{"id": one, "observations": [s["spanId"] for s in spans]} for one, spans in found.items()]
            page, _ = _page(rows, (int(query["page"]) - 1) * PAGE)
            return {"data": page, "meta": {"totalPages": -(-len(rows) // PAGE)}}
        if spans := self.traces.get(path.removeprefix("/api/public/traces/")):
            return {"id": spans[0]["traceId"], "observations": _observations(spans)}
        return None


def _in_snake_case(span):
    wire = {re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key): one for key, one in span.items()}
    return wire | {"parent_span_id": span["parentSpanId"] or None}


class FakePhoenix(FakeBackend):
    name = "phoenix"

    def answer(self, path, query):
        if path == "/v1/projects":
            rows = [{"id": "UHJvamVjdDox", "name": PROJECT}]
        elif path == f"/v1/projects/{PROJECT}/traces":
            found = self.between(_nanoseconds(query["start_time"]), _nanoseconds(query["end_time"]))
            rows = [{"trace_id": one, "spans": [{}] * len(spans)} for one, spans in found.items()]
        elif path == f"/v1/projects/{PROJECT}/spans/otlpv1":
            rows = list(map(_in_snake_case, reversed(self.traces.get(query["trace_id"], []))))
        else:
            return WEB_PAGE
        return dict(zip(("data", "next_cursor"), _page(rows, query.get("cursor")), strict=True))


class FakeMlflow(FakeBackend):
    """The traces whose ids are in `artifacts` are kept as files, as older clients keep them."""

    name = "mlflow"
    artifacts = ()

    def answer(self, path, query):
        experiment = {"experiment_id": "7", "name": PROJECT}
        trace_id = (query.get("trace_ids") or query.get("request_id") or path).rpartition("tr-")[2]
        spans = self.traces.get(trace_id)
        match path.partition("/mlflow/")[2]:
            case "experiments/get-by-name" if query["experiment_name"] == PROJECT:
                return {"experiment": experiment}
            case "experiments/search":
                return {"experiments": [experiment]}
            case "traces/search":
                start, end = (int(number) * 10**6 for number in re.findall(r"\d+", query["filter"]))
                found, token = _page(list(self.between(start, end).values()), query.get("page_token"))
                return {"traces": list(map(self._info, found)), "next_page_token": token}
            case "traces/batchGet" if trace_id in self.artifacts:
                return 500, {"message": "Trace data not stored in tracking store"}
            case "traces/batchGet" if spans:
                wire = list(map(_in_snake_case, with_base64_ids(spans)))
                return {"traces": [{"trace_info": self._info(spans), "spans": wire}]}
            case "traces/batchGet":
                return 200, {}
            case "get-trace-artifact":
                return json.loads(exports.mlflow(spans, RESOURCE))["data"]
        return spans and {"trace": {"trace_info": self._info(spans)}}

    def _info(self, spans):
        trace_id = spans[0]["traceId"]
        location = {} if trace_id in self.artifacts else {"mlflow.trace.spansLocation": "TRACKING_STORE"}
        return {
            "trace_id": f"tr-{trace_id}",
            "request_time": datetime.fromtimestamp(_start(spans) // 10**6 / 1000, UTC).isoformat(),
            "execution_duration": f"{(_end(spans) - _start(spans)) // 10**6 / 1000}s",
            "state": "IN_PROGRESS" if all(span["parentSpanId"] for span in spans) else "OK",
            "tags": RESOURCE | location | {"mlflow.artifactLocation": "mlflow-artifacts:/7"},
        }


FAKES = (FakeJaeger, FakeJaegerV3, FakeTempo, FakeLangfuse, FakeLangfuse3, FakePhoenix, FakeMlflow)
