"""Receives OTLP over gRPC."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

import grpc

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver.access import Access, authority
from otel_evals.receiver.connections import most_connections
from otel_evals.receiver.intake import LARGEST_HEADER, Intake
from otel_evals.receiver.request import RefusedError, Signal

_SERVICES: dict[str, Signal | None] = {
    "opentelemetry.proto.collector.trace.v1.TraceService": "traces",
    "opentelemetry.proto.collector.logs.v1.LogsService": "logs",
    "opentelemetry.proto.collector.metrics.v1.MetricsService": None,
}
_CODES = {
    HTTPStatus.BAD_REQUEST: grpc.StatusCode.INVALID_ARGUMENT,
    HTTPStatus.UNAUTHORIZED: grpc.StatusCode.UNAUTHENTICATED,
    HTTPStatus.REQUEST_TIMEOUT: grpc.StatusCode.DEADLINE_EXCEEDED,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: grpc.StatusCode.RESOURCE_EXHAUSTED,
    HTTPStatus.SERVICE_UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
}
_SECONDS_TO_DRAIN = 2.0
_SECONDS_TO_SHAKE_HANDS = 5.0
# gRPC itself answers a message over the limit, and shows us only that none came.
_NO_MESSAGE = "the call held no message, or one over the size limit"


@asynccontextmanager
async def receive_grpc(intake: Intake, access: Access, port: int) -> AsyncIterator[int]:
    """Serves OTLP and yields the port. On leaving, calls under way are finished."""
    server = grpc.aio.server(
        # Declared as streams, which look the same on the wire, so that we decide when a message is read.
        handlers=[
            grpc.method_handlers_generic_handler(
                service,
                {"Export": grpc.stream_unary_rpc_method_handler(_Method(intake, access, signal).export)},
            )
            for service, signal in _SERVICES.items()
        ],
        options=[
            ("grpc.so_reuseport", 0),  # Or a second receiver would silently get half of the calls.
            ("grpc.max_receive_message_length", intake.limit),
            ("grpc.max_metadata_size", LARGEST_HEADER),
            ("grpc.server_handshake_timeout_ms", int(min(intake.patience, _SECONDS_TO_SHAKE_HANDS) * 1000)),
            ("grpc.max_connection_idle_ms", int(intake.patience * 1000)),
            ("grpc.max_allowed_incoming_connections", most_connections()),
        ],
    )
    port = _bind(server, access, port)
    await server.start()
    try:
        yield port
    finally:
        await server.stop(_SECONDS_TO_DRAIN)


def _bind(server: grpc.aio.Server, access: Access, port: int) -> int:
    # gRPC does not say why it cannot bind, so plain sockets try the port first.
    for probe in access.listen(port, "OTLP/gRPC"):
        port = probe.getsockname()[1]
        probe.close()
    for address in access.addresses():
        target = authority(address, port)
        try:
            if access.tls:
                pair = access.tls.key.read_bytes(), access.tls.certificate.read_bytes()
                server.add_secure_port(target, grpc.ssl_server_credentials([pair]))
            else:
                server.add_insecure_port(target)
        except RuntimeError as error:
            raise OtelEvalsError(f"cannot listen for OTLP/gRPC on {target}") from error
    return port


class _Method:
    """Answers the Export calls of one signal."""

    def __init__(self, intake: Intake, access: Access, signal: Signal | None) -> None:
        self._intake = intake
        self._access = access
        self._signal = signal

    async def export(self, _: object, call: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        body = None
        try:
            body = await self._read(call)
            with self._intake.admitting() as admit:
                admit(len(body))
                reply = await self._intake.accept(self._signal, "protobuf", body)
        except RefusedError as refusal:
            self._intake.note_refusal(refusal, self._signal, body or b"", None if body is None else len(body))
            await call.abort(_CODES[refusal.status], str(refusal))
        return reply.SerializeToString()

    async def _read(self, call: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        metadata = dict(call.invocation_metadata() or ())
        if not self._access.admits(str(metadata.get("authorization", ""))):
            raise RefusedError(HTTPStatus.UNAUTHORIZED, "the bearer token is missing or wrong")
        try:
            async with asyncio.timeout(self._intake.patience):
                body = await call.read()
        except TimeoutError:
            raise self._intake.stalled() from None
        except asyncio.CancelledError:
            # gRPC may end the call itself before we see that no message came.
            self._intake.note_refusal(
                RefusedError(HTTPStatus.BAD_REQUEST, _NO_MESSAGE), self._signal, b"", None
            )
            raise
        if not isinstance(body, bytes):
            raise RefusedError(HTTPStatus.BAD_REQUEST, _NO_MESSAGE)
        return body
