"""The receiver: either protocol or both, in front of one intake."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec import Struct

from otel_evals.receiver.access import Access
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.otlp_http import receive_http


class Ports(Struct, frozen=True):
    """None is a protocol that is not served, and 0 asks for any free port."""

    http: int | None = None
    grpc: int | None = None


@asynccontextmanager
async def receive(
    intake: Intake, access: Access, ports: Ports, page: Callable[[], str] | None = None
) -> AsyncIterator[Ports]:
    """Gives the ports in use. Once it has been left, all that was acknowledged has been kept."""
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
            http_port = await stack.enter_async_context(receive_http(intake, access, ports.http, page))
        yield Ports(http_port, grpc_port)


def _configure_grpc() -> None:
    """Read once, on import. gRPC would log each bad handshake, and hook every fork of ours."""
    settings = {"GRPC_VERBOSITY": "NONE", "GRPC_ENABLE_FORK_SUPPORT": "0"}
    for name, value in settings.items():
        os.environ.setdefault(name, value)
