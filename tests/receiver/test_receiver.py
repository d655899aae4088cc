"""The duties of an OTLP server, over real sockets."""

import base64
import gzip
import json
import socket
import ssl
import threading
import zlib
from contextlib import ExitStack, contextmanager, suppress

import grpc
import pytest
import trustme
import zstandard
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_evals import read_runs
from otel_evals.errors import OtelEvalsError
from otel_evals.receiver.access import Access, Tls
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.request import RefusedError
from otel_evals.telemetry.limits import MAX_REQUEST_BYTES

from support.receiving import (
    JSON,
    PROTOBUF,
    TRACE_SERVICE,
    as_json,
    as_protobuf,
    call,
    eventually,
    grpc_export,
    logs_request,
    post,
    receiver,
    stored,
)
from support.traces import request, spans

RUN = request(spans(["search", "edit"]))
SPANS = 6
LIMIT = 50_000
ENCODINGS = [(JSON, as_json), (PROTOBUF, as_protobuf)]
CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}
each_encoding = pytest.mark.parametrize(("kind", "encode"), ENCODINGS, ids=["json", "protobuf"])


@pytest.fixture
def ports(tmp_path):
    with receiver(tmp_path, limit=LIMIT) as opened:
        yield opened


def message_of(reply):
    if reply.headers.get_content_type() == PROTOBUF:
        return Status.FromString(reply.body).message
    return json.loads(reply.body)["message"]


@each_encoding
def test_a_request_is_in_the_store_when_it_is_acknowledged(ports, tmp_path, kind, encode):
    reply = post(ports.http, encode(RUN), f"{kind}; charset=utf-8")
    assert (reply.status, reply.headers.get_content_type()) == (200, kind)
    assert reply.body == (b"{}" if kind == JSON else b"")
    assert len(stored(tmp_path).spans) == SPANS


@each_encoding
def test_logs_are_kept_and_metrics_dropped(ports, tmp_path, kind, encode):
    assert post(ports.http, encode(logs_request({"eventName": "said"})), kind, "/v1/logs").status == 200
    assert post(ports.http, encode(RUN), kind, "/v1/metrics").status == 200
    batch = stored(tmp_path)
    assert ([log.event_name for log in batch.logs], batch.spans) == (["said"], [])


@pytest.mark.parametrize(("body", "kind"), [(b"", PROTOBUF), (b"", JSON), (b"{}", JSON)])
def test_an_empty_request_succeeds_and_leaves_no_file(ports, tmp_path, body, kind):
    assert post(ports.http, body, kind).status == 200
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("coding", CODINGS)
def test_a_compressed_body_may_come_in_chunks(ports, tmp_path, coding):
    body = CODINGS[coding](as_json(RUN))
    assert post(ports.http, iter([body[:9], body[9:]]), headers={"Content-Encoding": coding}).status == 200
    assert len(stored(tmp_path).spans) == SPANS


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_every_frame_of_a_body_is_read(ports, tmp_path, coding):
    body = CODINGS[coding](as_protobuf(RUN)) * 2
    assert post(ports.http, body, PROTOBUF, headers={"Content-Encoding": coding}).status == 200
    assert len(stored(tmp_path).spans) == 2 * SPANS


@pytest.mark.parametrize("coding", CODINGS)
def test_compressed_data_that_is_cut_off_or_damaged_is_refused(ports, coding):
    for body in (CODINGS[coding](as_protobuf(RUN))[:-3], b"not compressed"):
        reply = post(ports.http, body, PROTOBUF, headers={"Content-Encoding": coding})
        assert (reply.status, message_of(reply)) == (400, f"the body is not whole {coding} data")


@pytest.mark.parametrize("coding", [*CODINGS, "identity"])
def test_the_limit_is_measured_after_decompression(ports, coding):
    compress, headers = CODINGS.get(coding, bytes), {"Content-Encoding": coding}
    assert post(ports.http, compress(b"{}".ljust(LIMIT)), headers=headers).status == 200
    reply = post(ports.http, compress(b"{}".ljust(LIMIT + 1)), headers=headers)
    assert reply.status == 413
    assert "50,000 bytes" in message_of(reply)


def test_the_limit_holds_without_a_content_length(ports):
    assert post(ports.http, iter([b" " * 1000] * 60)).status == 413


@each_encoding
def test_an_undecodable_request_gets_a_status_in_its_own_encoding(ports, tmp_path, kind, encode):
    reply = post(ports.http, encode(RUN)[:-9], kind)
    assert (reply.status, reply.headers.get_content_type()) == (400, kind)
    assert "valid" in message_of(reply)
    assert not stored(tmp_path).spans


def test_wrong_methods_paths_types_and_codings_are_named(ports):
    refused = call(ports.http, "GET", "/v1/traces")
    assert (refused.status, refused.headers["Allow"]) == (405, "POST")
    for reply, status, hint in [
        (post(ports.http, RUN, path="/"), 404, "/v1/traces"),
        (post(ports.http, RUN, "text/plain"), 415, PROTOBUF),
        (post(ports.http, RUN, headers={"Content-Encoding": "br"}), 400, "gzip"),
    ]:
        assert reply.status == status
        assert hint in message_of(reply)
    assert post(ports.http, RUN, path="//v1/traces").status == 200


def test_malformed_spans_are_counted_and_the_rest_kept(ports, tmp_path):
    good = spans(["search"])
    mixed = request([*good, {"name": "no ids"}, {"name": "nor here"}, {"traceId": good[0]["traceId"]}])
    partial = json.loads(post(ports.http, mixed).body)["partialSuccess"]
    assert partial["rejectedSpans"] == "3"
    assert "no span id" in partial["errorMessage"]
    batch = stored(tmp_path)
    assert len(batch.spans) == len(good)
    assert {defect.trace_id for defect in batch.defects} == {good[0]["traceId"]}
    for reply in (
        post(ports.http, as_protobuf(mixed), PROTOBUF).body,
        grpc_export(ports.grpc, as_protobuf(mixed))[1],
    ):
        assert ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans == 3


def test_unknown_keys_are_ignored_with_a_warning_when_there_is_nothing_else(ports, tmp_path):
    reply = post(ports.http, {"spans": []})
    assert reply.status == 200
    assert list(json.loads(reply.body)["partialSuccess"]) == ["errorMessage"]
    assert post(ports.http, {"novel": 1, **RUN}).body == b"{}"
    assert len(stored(tmp_path).spans) == SPANS


def test_a_store_file_replays_whichever_field_its_first_request_begins_with(ports, tmp_path):
    unknown_field = b"\x78\x01"
    assert post(ports.http, unknown_field + as_protobuf(RUN), PROTOBUF).status == 200
    assert [len(run.steps) for run in read_runs(tmp_path)] == [2]


def test_ids_of_the_wrong_length_are_kept_with_a_warning(ports, tmp_path):
    reply = post(ports.http, request([{**span, "traceId": "abcd"} for span in spans([])]))
    assert "not 16 bytes" in json.loads(reply.body)["partialSuccess"]["errorMessage"]
    assert {span.trace_id for span in stored(tmp_path).spans} == {"abcd"}


def test_malformed_logs_have_their_own_count(ports):
    reply = post(ports.http, logs_request({"eventName": "fine"}, {"timeUnixNano": "noon"}), path="/v1/logs")
    assert json.loads(reply.body)["partialSuccess"]["rejectedLogRecords"] == "1"


def test_grpc_takes_the_three_signals(ports, tmp_path):
    service = "/opentelemetry.proto.collector.{}Service/Export".format
    log = as_protobuf(logs_request({"eventName": "said"}))
    assert grpc_export(ports.grpc, as_protobuf(RUN), compression=grpc.Compression.Gzip) == ("OK", b"")
    assert grpc_export(ports.grpc, b"") == ("OK", b"")
    assert grpc_export(ports.grpc, log, service("logs.v1.Logs")) == ("OK", b"")
    assert grpc_export(ports.grpc, as_protobuf(RUN), service("metrics.v1.Metrics")) == ("OK", b"")
    batch = stored(tmp_path)
    assert (len(batch.spans), len(batch.logs)) == (SPANS, 1)


def test_grpc_refusals(ports):
    assert grpc_export(ports.grpc, as_protobuf(RUN)[:-9])[0] == "INVALID_ARGUMENT"
    for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
        assert grpc_export(ports.grpc, bytes(LIMIT + 1), compression=compression)[0] == "RESOURCE_EXHAUSTED"


def test_grpc_takes_more_than_its_default_of_4_mib(tmp_path):
    with receiver(tmp_path) as ports:
        assert grpc_export(ports.grpc, as_protobuf(request(spans([], output="x" * 5_000_000))))[0] == "OK"


def test_a_full_store_refuses_retryably_and_is_unhealthy(tmp_path):
    with receiver(tmp_path, cap=len(as_json(RUN)) + 100) as ports:
        assert post(ports.http, RUN).status == call(ports.http, "GET", "/health").status == 200
        reply = post(ports.http, RUN)
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert "size cap" in message_of(reply)
        assert grpc_export(ports.grpc, as_protobuf(RUN))[0] == "UNAVAILABLE"
        assert call(ports.http, "GET", "/health").status == 503
    assert len(stored(tmp_path).spans) == SPANS


def test_overload_is_refused_retryably_until_there_is_room():
    intake = Intake(print, print)
    with ExitStack() as requests:
        for _ in range(4):
            requests.enter_context(intake.admitting())(MAX_REQUEST_BYTES)
        with pytest.raises(RefusedError) as refused, intake.admitting() as admit:
            admit(1)
    assert refused.value.retryable
    with intake.admitting() as admit:
        admit(MAX_REQUEST_BYTES)


@contextmanager
def stalled_clients(ports):
    """Three that stop at different points of an HTTP request, and a gRPC call that sends no message."""
    head = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    released = threading.Event()
    with ExitStack() as stack:
        clients = []
        for sent in (b"", head, head + b"Content-Length: 100\r\n\r\n{"):
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", ports.http), 60)))
            clients[-1].sendall(sent)
        channel = grpc.insecure_channel(f"127.0.0.1:{ports.grpc}", [("grpc.enable_http_proxy", 0)])
        silent = stack.enter_context(channel).stream_unary(TRACE_SERVICE).future(iter(released.wait, True))
        stack.callback(released.set)
        yield clients, silent


def test_stalled_clients_hold_up_nobody(tmp_path):
    with receiver(tmp_path, patience=600) as ports, stalled_clients(ports):
        assert post(ports.http, RUN).status == 200
        assert grpc_export(ports.grpc, as_protobuf(RUN))[0] == "OK"


def test_stalled_clients_are_dropped(tmp_path):
    def endings():
        with suppress(ConnectionError), stalled_clients(ports) as (clients, silent):
            return [client.recv(12) for client in clients], silent.code().name

    # On a busy machine a client may be dropped before it has stalled where it meant to.
    with receiver(tmp_path, patience=0.5) as ports:
        eventually(lambda: endings() == ([b"", b"", b"HTTP/1.1 408"], "DEADLINE_EXCEEDED"))


@pytest.mark.skipif(len(Access().addresses()) < 2, reason="this machine has no IPv6 loopback")
def test_both_loopback_addresses_are_served(ports):
    assert post(ports.http, RUN, host="::1").status == 200
    assert grpc_export(ports.grpc, b"", host="[::1]")[0] == "OK"


def test_a_port_that_grpc_holds_counts_as_busy(ports):
    with pytest.raises(OtelEvalsError, match=f"port {ports.grpc} for OTLP/gRPC is in use"):
        Access().listen(ports.grpc, "OTLP/gRPC")


def test_the_token_guards_both_ports_and_the_page_but_not_health(tmp_path):
    def basic(password):
        return {"Authorization": f"Basic {base64.b64encode(f'me:{password}'.encode()).decode()}"}

    with receiver(tmp_path, access=Access(token="open:sesame")) as ports:
        for wrong in (
            {},
            {"Authorization": "Bearer open"},
            {"Authorization": "Bearer é"},
            basic("open:sesame"),
        ):
            assert post(ports.http, RUN, headers=wrong).status == 401
        for wrong in ([], [("authorization", "Bearer open")]):
            assert grpc_export(ports.grpc, as_protobuf(RUN), metadata=wrong)[0] == "UNAUTHENTICATED"
        for wrong in ({}, basic("open"), {"Authorization": "Basic é"}):
            reply = call(ports.http, "GET", "/", headers=wrong)
            assert (reply.status, reply.headers["WWW-Authenticate"][:5]) == (401, "Basic")
        assert not list(tmp_path.iterdir())

        right = {"authorization": "bearer open:sesame"}
        assert post(ports.http, RUN, headers=right).status == 200
        assert grpc_export(ports.grpc, b"", metadata=list(right.items()))[0] == "OK"
        for headers in (right, basic("open:sesame")):
            assert call(ports.http, "GET", "/", headers=headers).body == b"runs"
        assert call(ports.http, "GET", "/health").status == 200


def test_without_a_token_a_page_of_another_name_is_kept_out(ports):
    for host in ("localhost", "127.0.0.1:80", "[::1]:80"):
        assert call(ports.http, "GET", "/", headers={"Host": host}).body == b"runs"
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80"):
        assert call(ports.http, "GET", "/", headers={"Host": host}).status == 403
    assert post(ports.http, RUN, headers={"Host": "other.example", "Origin": "null"}).status == 403
    assert post(ports.http, RUN, headers={"Host": "host.docker.internal"}).status == 200


def test_tls_on_both_ports(tmp_path):
    authority, client = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(client)
    issued, tls = authority.issue_cert("127.0.0.1"), Tls(tmp_path / "cert.pem", tmp_path / "key.pem")
    issued.cert_chain_pems[0].write_to_path(tls.certificate)
    issued.private_key_pem.write_to_path(tls.key)
    with receiver(tmp_path / "store", access=Access(tls=tls)) as ports:
        assert post(ports.http, RUN, tls=client).status == 200
        assert grpc_export(ports.grpc, as_protobuf(RUN), authority=authority.cert_pem.bytes())[0] == "OK"
        assert grpc_export(ports.grpc, as_protobuf(RUN))[0] == "UNAVAILABLE"
    assert len(stored(tmp_path / "store").spans) == 2 * SPANS
    with pytest.raises(OtelEvalsError, match="not a PEM certificate"):
        Tls(tls.key, tls.certificate).context()
