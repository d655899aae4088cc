"""Starts the receiver: either protocol or both, in front of one intake."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp.typedefs import Handler
from msgspec import Struct

from otel_evals.receiver.access import Access
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.otlp_http import receive_http


class Ports(Struct, frozen=True):
    """The port of each protocol. None is one that is not served, and 0 asks for any free port."""

    http: int | None = None
    grpc: int | None = None


@asynccontextmanager
async def receive(
    intake: Intake, access: Access, ports: Ports, views: Mapping[str, Handler] | None = None
) -> AsyncIterator[Ports]:
    """Yields the ports in use. `views` answer GET by their paths, behind the token.

    Once it has been left, all that was acknowledged has been kept.
    """
    if access.tls:
        access.tls.context()  # A bad pair is refused before either port opens.
    async with AsyncExitStack() as stack:
        stack.callback(intake.close)
        http_port = grpc_port = None
        if ports.grpc is not None:
            _configure_grpc()
            from otel_evals.receiver.otlp_grpc import receive_grpc

            grpc_port = await stack.enter_async_context(receive_grpc(intake, access, ports.grpc))
        if ports.http is not None:
            http_port = await stack.enter_async_context(receive_http(intake, access, ports.http, views or {}))
        yield Ports(http_port, grpc_port)


def _configure_grpc() -> None:
    """Keeps gRPC from logging each bad handshake and hooking every fork. It reads this once, on import."""
    settings = {"GRPC_VERBOSITY": "NONE", "GRPC_ENABLE_FORK_SUPPORT": "0"}
    for name, value in settings.items():
        os.environ.setdefault(name, value)
