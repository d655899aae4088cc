"""Receivers on ports of our own, in this process or as `otel-evals serve`, and ways to talk to them."""

import asyncio
import base64
import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

from support.process import COMMAND, environment

JSON, PROTOBUF = "application/json", "application/x-protobuf"
TRACE_SERVICE = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
SDK_AGENT = [sys.executable, str(Path(__file__).with_name("sdk_agent.py"))]


def as_json(request):
    return json.dumps(request).encode()


def as_protobuf(request):
    from google.protobuf.json_format import Parse
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    def in_base64(found):
        return f'{found[1]}"{base64.b64encode(bytes.fromhex(found[2])).decode()}"'

    text = re.sub(r'("(?:traceId|spanId|parentSpanId)": )"(\w*)"', in_base64, json.dumps(request))
    return Parse(text, LogsData() if "resourceLogs" in request else TracesData()).SerializeToString()


def logs_request(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def call(port, method, path, body=None, headers=(), host="127.0.0.1", tls=None):
    kind, options = (
        (http.client.HTTPSConnection, {"context": tls}) if tls else (http.client.HTTPConnection, {})
    )
    with closing(kind(host, port, timeout=60, **options)) as connection:
        connection.request(method, path, body, dict(headers))
        reply = connection.getresponse()
        return SimpleNamespace(status=reply.status, headers=reply.headers, body=reply.read())


def post(port, body, kind=JSON, path="/v1/traces", headers=(), **options):
    body = as_json(body) if isinstance(body, dict) else body
    return call(port, "POST", path, body, {"Content-Type": kind, **dict(headers)}, **options)


def grpc_export(port, body, method=TRACE_SERVICE, host="127.0.0.1", authority=None, **options):
    """The status code's name, and the reply."""
    import grpc

    target, settings = f"{host}:{port}", [("grpc.enable_http_proxy", 0)]
    if authority:
        channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(authority), settings)
    else:
        channel = grpc.insecure_channel(target, settings)
    with channel:
        try:
            return "OK", channel.unary_unary(method)(body, timeout=60, **options)
        except grpc.RpcError as error:
            return error.code().name, error.details()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def stored(folder):
    """All that a store holds, as one batch."""
    from otel_evals.telemetry.records import Batch
    from otel_evals.watch.follower import Follower

    batch, follower = Batch(), Follower(folder, started=0)
    follower.refresh()
    for arrival in follower.unread(0):
        batch.extend(arrival.batch)
    return batch


@contextmanager
def receiver(folder, *, access=None, cap=None, **limits):
    """A receiver on a thread of this process. Gives its `http` and `grpc` ports."""
    from aiohttp import web

    from otel_evals.receiver.access import Access
    from otel_evals.receiver.intake import Intake
    from otel_evals.receiver.server import Ports, receive
    from otel_evals.receiver.store import Store

    listening, stop = Future(), threading.Event()

    async def page(_):
        return web.Response(text="runs")

    async def serve():
        with Store(folder, cap=cap) as store:
            intake = Intake(
                lambda export, _: store.append(export), lambda refusal: None, ledger=store.ledger, **limits
            )
            async with receive(intake, access or Access(), Ports(0, 0), {"/": page}) as ports:
                listening.set_result(ports)
                await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    try:
        yield listening.result(60)
    finally:
        stop.set()
        thread.join()


class Serve:
    """`otel-evals serve` as a process in `cwd`, ready for requests on `http` and `grpc`."""

    def __init__(self, *arguments, cwd, env=None, **options):
        self._out, self._err = cwd / "serve.out", cwd / "serve.err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--http-port", "0", "--grpc-port", "0", *map(str, arguments)],
                cwd=cwd,
                env=environment(**(env or {})),
                stdout=out,
                stderr=err,
                **options,
            )

    def __enter__(self):
        eventually(lambda: "Ready" in self.stderr or self.process.poll() is not None)
        assert "Ready" in self.stderr, self.stderr
        self.http, self.grpc = map(int, re.findall(r"://\S+:(\d+)", self.stderr))
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    @property
    def stdout(self):
        return self._out.read_text(encoding="utf-8")

    @property
    def stderr(self):
        return self._err.read_text(encoding="utf-8")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)
