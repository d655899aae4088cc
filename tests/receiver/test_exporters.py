"""The real Python and Node exporters against the receiver."""

import shutil
import subprocess

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_evals.receiver.access import Access

from support.process import ROOT, environment
from support.receiving import receiver, stored
from support.sdk_agent import act, exporter

NODE = ROOT / "tests" / "node"
NAMES = ["execute_tool search", "execute_tool edit", "invoke_agent main"]


@pytest.mark.parametrize(
    ("protocol", "compression"),
    [
        ("http", Compression.NoCompression),
        ("http", Compression.Gzip),
        ("http", Compression.Deflate),
        ("grpc", grpc.Compression.NoCompression),
        ("grpc", grpc.Compression.Gzip),
    ],
)
def test_python(tmp_path, monkeypatch, protocol, compression):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with receiver(tmp_path, access=Access(token="sesame")) as ports:
        endpoint = f"http://127.0.0.1:{ports.grpc if protocol == 'grpc' else f'{ports.http}/v1/traces'}"
        sender = exporter(
            protocol, endpoint=endpoint, compression=compression, headers={"authorization": "Bearer sesame"}
        )
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(sender))
        act(provider.get_tracer("test"), ["search", "edit"])
        provider.shutdown()
    assert [span.name for span in stored(tmp_path).spans] == NAMES


@pytest.mark.skipif(
    not (shutil.which("node") and (NODE / "node_modules").is_dir()),
    reason="needs Node, and `npm install` in tests/node",
)
@pytest.mark.parametrize(("encoding", "compression"), [("json", "none"), ("proto", "gzip")])
def test_node(tmp_path, encoding, compression):
    with receiver(tmp_path, access=Access(token="sesame")) as ports:
        settings = environment(
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{ports.http}",
            OTEL_EXPORTER_OTLP_COMPRESSION=compression,
            OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20sesame",
        )
        subprocess.run(["node", NODE / "export.js", encoding, "search", "edit"], env=settings, check=True)
    assert [span.name for span in stored(tmp_path).spans] == NAMES
