"""One OTLP export request as it travelled, and the reasons to refuse one."""

from http import HTTPStatus
from typing import Literal

from msgspec import Struct

from otel_evals.telemetry.formats import otlp_json, otlp_proto
from otel_evals.telemetry.limits import MIB
from otel_evals.telemetry.records import Batch

Signal = Literal["traces", "logs"]
Encoding = Literal["json", "protobuf"]


class Export(Struct, frozen=True):
    signal: Signal
    encoding: Encoding
    body: bytes
    """Not compressed."""

    def decode(self) -> Batch:
        if self.encoding == "json":
            return otlp_json.decode(self.body or b"{}")
        return otlp_proto.decode(self.body, self.signal)


class RefusedError(Exception):
    """A request of which nothing was kept. gRPC translates `status` to its own codes."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def retryable(self) -> bool:
        """Python's exporter did not retry 429 before 1.46, so 503 stands for every passing trouble."""
        return self.status == HTTPStatus.SERVICE_UNAVAILABLE

    @classmethod
    def too_large(cls, limit: int) -> "RefusedError":
        size = f"{limit // MIB} MiB" if limit % MIB == 0 else f"{limit:,} bytes"
        return cls(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"the request is over {size}, as sent or once decompressed: export smaller batches",
        )
