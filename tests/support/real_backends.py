"""Real trace backends, which `make test-backends` installs and runs in a network of their own."""

import json
import os
import signal
import socket
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import requests

from otel_evals.telemetry.formats import otlp_json, registry
from otel_evals.telemetry.records import STATUS_ERROR, decoded

from support.wire import as_protobuf

INSTALLED = os.environ.get("BACKENDS")
_PROTOBUF = {"Content-Type": "application/x-protobuf"}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if condition():
                return
        time.sleep(0.2)
    raise TimeoutError


def _await(span, url):
    def has_arrived():
        reply = requests.get(url)
        found = registry.read(reply.json()) if reply.ok else None
        return found and any(one.span_id == span.span_id for one in found.spans)

    _until(has_arrived)


class _Server:
    """A server that keeps its data in `home`, and so can be killed and started again."""

    def __init__(self, home):
        self.home = home
        self.port = _free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        (program, *arguments), settings = self.command()
        with open(self.home / "server.log", "ab") as log:
            self.process = subprocess.Popen(
                [Path(INSTALLED).resolve() / self.name / "bin" / program, *arguments],
                cwd=self.home,
                env={"HOME": str(self.home), "PATH": os.defpath, "DO_NOT_TRACK": "true"} | settings,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        _until(lambda: requests.get(self.url + self.health).ok)

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Mlflow(_Server):
    name, health = "mlflow", "/health"

    def command(self):
        address = ["--host", "127.0.0.1", "--port", str(self.port), "--workers", "1"]
        settings = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        return ["mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", *address], settings

    def send(self, project, exports):
        api = f"{self.url}/api/2.0/mlflow/experiments"
        requests.post(f"{api}/create", json={"name": project})
        found = requests.get(f"{api}/get-by-name", {"experiment_name": project}).json()
        headers = _PROTOBUF | {"x-mlflow-experiment-id": found["experiment"]["experiment_id"]}
        for export in exports:
            requests.post(f"{self.url}/v1/traces", as_protobuf(export), headers=headers).raise_for_status()


class Phoenix(_Server):
    name, health = "phoenix", "/healthz"

    def command(self):
        return ["phoenix", "serve"], {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(self.port),
            "PHOENIX_GRPC_PORT": str(_free_port()),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        }

    def send(self, project, exports):
        headers = _PROTOBUF | {"x-project-name": project}
        for export in exports:
            requests.post(f"{self.url}/v1/traces", as_protobuf(export), headers=headers).raise_for_status()
        for export in exports:
            last = _spans_of(export)[-1]  # Requests are stored in the background, side by side.
            _await(last, f"{self.url}/v1/projects/{project}/spans?span_id={last.span_id}")


class Jaeger(_Server):
    """Version 1.31 takes no OTLP, so spans are sent as Thrift, mapped as OpenTelemetry maps them."""

    name, health = "jaeger", "/api/services"

    def command(self):
        self.intake = _free_port()
        others = ["admin.http.", "collector.grpc-server.", "http-server.", "query.grpc-server."]
        others += [
            f"processor.{one}.server-" for one in ("jaeger-binary", "jaeger-compact", "zipkin-compact")
        ]
        ports = {"query.http-server.": self.port, "collector.http-server.": self.intake}
        ports |= {name: _free_port() for name in others}
        options = [f"--{name}host-port=127.0.0.1:{port}" for name, port in ports.items()]
        storage = ["--badger.ephemeral=false", "--badger.span-store-ttl=876000h", "--badger.consistency=true"]
        storage += ["--badger.directory-key=keys", "--badger.directory-value=values"]
        queue = ["--collector.queue-size=100000", "--collector.num-workers=1"]
        command = ["jaeger-all-in-one", *options, *storage, *queue]
        return command, {"SPAN_STORAGE_TYPE": "badger", "JAEGER_DISABLED": "true"}

    def send(self, project, exports):
        spans = [span for export in exports for span in _spans_of(export)]
        resources = {}
        for span in spans:
            resources.setdefault(repr(span.resource), []).append(span)
        for group in resources.values():
            own = {key: value for key, value in group[0].resource.items() if key != "service.name"}
            batch = {1: {1: project, 2: _tags(own)}, 2: list(map(_jaeger_span, group))}
            requests.post(
                f"http://127.0.0.1:{self.intake}/api/traces",
                _thrift(batch)[1],
                headers={"Content-Type": "application/x-thrift"},
            ).raise_for_status()
        last = group[-1]  # Spans are stored in the background, in their order.
        _await(last, f"{self.url}/api/traces/{last.trace_id}")


def _spans_of(export):
    return otlp_json.read(export).spans


class _Int32(int):
    pass


def _thrift(value):
    """Returns the type and the bytes of a value in Thrift's binary protocol. A dict is a struct."""
    match value:
        case dict():
            fields = ((number, *_thrift(member)) for number, member in value.items())
            return 12, b"".join(struct.pack(">bh", kind, n) + data for n, kind, data in fields) + b"\0"
        case list():
            return 15, struct.pack(">bi", 12, len(value)) + b"".join(_thrift(one)[1] for one in value)
        case str():
            return 11, struct.pack(">i", len(value.encode())) + value.encode()
        case float():
            return 4, struct.pack(">d", value)
        case bool():
            return 2, bytes([value])
        case _Int32():
            return 8, struct.pack(">i", value)
    return 10, struct.pack(">Q", value % 2**64)


def _tags(attributes):
    tags = []
    for key, value in attributes.items():
        if not isinstance(value := decoded(value), str | float | int):
            value = "" if value is None else json.dumps(value, default=str)
        kind = [str, float, bool, int].index(type(value))
        tags.append({1: key, 2: _Int32(kind), 3 + kind: value})
    return tags


def _jaeger_span(span):
    special = {
        "otel.scope.name": span.scope,
        "span.kind": [None, "internal", "server", "client", "producer", "consumer"][span.kind],
        "otel.status_code": [None, "OK", "ERROR"][span.status],
        "otel.status_description": span.status_message,
        "error": span.status == STATUS_ERROR,
    }
    links = [(int(link.trace_id, 16), int(link.span_id, 16)) for link in span.links]
    return {
        1: int(span.trace_id, 16),
        2: int(span.trace_id, 16) >> 64,
        3: int(span.span_id, 16),
        4: int(span.parent_id or "0", 16),
        5: span.name,
        6: [{1: _Int32(1), 2: trace, 3: trace >> 64, 4: target} for trace, target in links],
        7: _Int32(1),
        8: span.start // 1000,
        9: (span.end - span.start) // 1000,
        10: _tags(span.attributes | {key: value for key, value in special.items() if value}),
        11: [{1: one.time // 1000, 2: _tags({"event": one.name} | one.attributes)} for one in span.events],
    }
