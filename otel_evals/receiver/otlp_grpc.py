"""OTLP over gRPC."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

import grpc

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver.access import Access, authority
from otel_evals.receiver.intake import Intake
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


@asynccontextmanager
async def receive_grpc(intake: Intake, access: Access, port: int) -> AsyncIterator[int]:
    """Gives the port. On leaving, calls under way are finished."""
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
            ("grpc.server_handshake_timeout_ms", int(intake.patience * 1000)),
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
    def __init__(self, intake: Intake, access: Access, signal: Signal | None) -> None:
        self._intake = intake
        self._access = access
        self._signal = signal

    async def export(self, _: object, call: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        try:
            return await self._accept(call)
        except RefusedError as refusal:
            self._intake.refused(refusal)
            await call.abort(_CODES[refusal.status], str(refusal))

    async def _accept(self, call: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        metadata = dict(call.invocation_metadata() or ())
        if not self._access.admits(str(metadata.get("authorization", ""))):
            raise RefusedError(HTTPStatus.UNAUTHORIZED, "the bearer token is missing or wrong")
        try:
            async with asyncio.timeout(self._intake.patience):
                body = await call.read()
        except TimeoutError:
            raise self._intake.stalled() from None
        if not isinstance(body, bytes):
            # gRPC itself answers a message over the limit, and shows us only that none came.
            raise RefusedError(HTTPStatus.BAD_REQUEST, "the call held no message, or one over the size limit")
        with self._intake.admitting() as admit:
            admit(len(body))
            reply = await self._intake.accept(self._signal, "protobuf", body)
        return reply.SerializeToString()
