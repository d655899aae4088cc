"""Defines an OTLP export request as it travelled, and the error that refuses one."""

from http import HTTPStatus
from typing import Literal

from msgspec import Struct

from otel_evals.telemetry.formats import otlp_json, otlp_proto
from otel_evals.telemetry.formats.otlp_proto import Signal
from otel_evals.telemetry.limits import MIB
from otel_evals.telemetry.records import Batch

__all__ = ["Encoding", "Export", "RefusedError", "Signal"]

Encoding = Literal["json", "protobuf"]

_MISDIRECTED = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED,
)


class Export(Struct, frozen=True):
    """One request of traces or logs."""

    signal: Signal
    encoding: Encoding
    body: bytes
    """It is not compressed."""

    def decode(self) -> Batch:
        if self.encoding == "json":
            return otlp_json.decode(self.body or b"{}")
        return otlp_proto.decode(self.body, self.signal)


class RefusedError(Exception):
    """Refuses a request, of which nothing was kept. gRPC translates `status` to its own codes."""

    def __init__(self, status: HTTPStatus, message: str, *, reason: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason or message
        """The message without what is particular to this request, such as a position."""

    @property
    def retryable(self) -> bool:
        """Python's exporter did not retry 429 before 1.46, so 503 stands for every passing trouble."""
        return self.status == HTTPStatus.SERVICE_UNAVAILABLE

    @property
    def misdirected(self) -> bool:
        """Whether the token, path or method was wrong. Anyone can send such a request, so it is no loss."""
        return self.status in _MISDIRECTED

    @classmethod
    def too_large(cls, limit: int) -> "RefusedError":
        size = f"{limit // MIB} MiB" if limit % MIB == 0 else f"{limit:,} bytes"
        return cls(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"the request is over {size}, as sent or once decompressed: export smaller batches",
        )
