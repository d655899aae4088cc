"""Which requests are losses, as a later reader of the store sees them."""

import gzip
import socket

import pytest

from otel_evals.receiver import lost_requests
from otel_evals.receiver.access import Access
from otel_evals.telemetry.files.ledger import read_account

from support.receiving import (
    PROTOBUF,
    as_json,
    as_protobuf,
    call,
    eventually,
    grpc_export,
    post,
    receiver,
    stored,
)
from support.traces import request, spans

RUN, OTHER = (request(spans([tool], output="x" * 9000)) for tool in ("drop", "look"))
GZIP = {"Content-Encoding": "gzip"}


def losses(folder):
    return [str(loss) for loss in read_account(folder).losses.values()]


@pytest.mark.parametrize(
    ("send", "reason"),
    [
        (lambda ports: post(ports.http, as_json(RUN)[:-9]), "not valid JSON"),
        (lambda ports: post(ports.http, {"ResourceSpans": [{}]}), "not an OTLP request"),
        (lambda ports: post(ports.http, RUN, "text/plain"), "Content-Type"),
        (lambda ports: post(ports.http, RUN, headers={"Content-Encoding": "br"}), "Content-Encoding"),
        (lambda ports: post(ports.http, bytes(60_000)), "over 50,000 bytes"),
        (lambda ports: post(ports.http, iter([bytes(1000)] * 60)), "over 50,000 bytes"),
        (lambda ports: grpc_export(ports.grpc, as_protobuf(RUN)[:-9]), "not a valid OTLP protobuf"),
        (lambda ports: grpc_export(ports.grpc, bytes(60_000)), "over the size limit"),
    ],
)
def test_a_request_that_is_refused_or_not_understood_is_a_loss(tmp_path, send, reason):
    with receiver(tmp_path, limit=50_000) as ports:
        send(ports)
        post(ports.http, OTHER)
    (loss,) = losses(tmp_path)
    assert reason in loss


def test_requests_that_were_not_meant_for_us_are_no_loss(tmp_path):
    token = {"Authorization": "Bearer sesame"}
    with receiver(tmp_path, access=Access(token="sesame")) as ports:
        assert post(ports.http, RUN).status == 401
        assert grpc_export(ports.grpc, as_protobuf(RUN))[0] == "UNAUTHENTICATED"
        assert post(ports.http, RUN, path="/elsewhere", headers=token).status == 404
        assert call(ports.http, "PUT", "/v1/traces", as_json(RUN), token).status == 405
        assert post(ports.http, b"", "text/plain", "/v1/metrics", token).status == 415
        assert post(ports.http, b"a=b", "text/plain", headers={"Origin": "null", **token}).status == 403
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("refusing", [{"cap": 100}, {"limit": 5000}], ids=["store full", "too large"])
@pytest.mark.parametrize(
    "send",
    [
        lambda ports, run, _: post(ports.http, run),
        lambda ports, run, _: post(ports.http, iter([as_json(run)])),
        lambda ports, run, time: post(ports.http, gzip.compress(as_json(run), mtime=time), headers=GZIP),
    ],
    ids=["plain", "chunked", "compressed anew"],
)
def test_only_the_same_request_makes_a_refusal_good_even_after_a_restart(tmp_path, refusing, send):
    with receiver(tmp_path, **refusing) as ports:
        assert send(ports, RUN, 1).status in (413, 503)
    with receiver(tmp_path) as ports:
        assert send(ports, OTHER, 2).status == 200
        assert len(losses(tmp_path)) == 1
        assert send(ports, RUN, 3).status == 200
    assert losses(tmp_path) == []


def test_a_refusal_over_grpc_is_made_good_too(tmp_path):
    with receiver(tmp_path, cap=100) as ports:
        assert grpc_export(ports.grpc, as_protobuf(RUN))[0] == "UNAVAILABLE"
    with receiver(tmp_path) as ports:
        assert post(ports.http, as_protobuf(RUN), PROTOBUF).status == 200
    assert losses(tmp_path) == []


def test_a_request_that_broke_off_is_a_loss_until_it_is_sent_again(tmp_path):
    body = as_json(RUN)
    head = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with receiver(tmp_path) as ports:
        with socket.create_connection(("127.0.0.1", ports.http)) as client:
            client.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body) + body[:3000])
            call(ports.http, "GET", "/health")
        eventually(lambda: losses(tmp_path))
        post(ports.http, OTHER)
        assert "broke off" in losses(tmp_path)[0]
        post(ports.http, RUN)
    assert losses(tmp_path) == []


def test_a_flood_of_refusals_leaves_a_small_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(lost_requests, "_MOST_OPEN", 5)
    with receiver(tmp_path) as ports:
        for number in range(50):
            post(ports.http, b" " * number + b"{")
    (ledger,) = tmp_path.iterdir()
    assert len(ledger.read_bytes().splitlines()) == 6
    assert "one request or more" in losses(tmp_path)[-1]


def test_a_long_header_loses_no_request(tmp_path):
    baggage = [("baggage", "a" * 30_000)]
    with receiver(tmp_path) as ports:
        assert post(ports.http, request(spans([])), headers=baggage).status == 200
        assert grpc_export(ports.grpc, as_protobuf(request(spans([]))), metadata=baggage)[0] == "OK"
    assert len(stored(tmp_path).spans) == 4
