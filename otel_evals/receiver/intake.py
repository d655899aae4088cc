"""Admits a request, decodes it, keeps it and decides the reply, for HTTP and gRPC alike."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from otel_evals.errors import TraceError
from otel_evals.receiver import request_edits
from otel_evals.receiver.compression import decompress
from otel_evals.receiver.lost_requests import LostRequests
from otel_evals.receiver.request import Encoding, Export, RefusedError, Signal
from otel_evals.receiver.store import StoreError
from otel_evals.telemetry.files.ledger import Ledger
from otel_evals.telemetry.formats.otlp_json import UnknownKeysError
from otel_evals.telemetry.json_text import JsonError
from otel_evals.telemetry.limits import MAX_REQUEST_BYTES
from otel_evals.telemetry.records import Batch

LARGEST_HEADER = 64 * 1024
"""aiohttp and gRPC refuse a longer one before we can record the loss, and a proxy's may pass their 8 KiB."""

_LARGEST_REQUESTS_AT_ONCE = 4
_SECONDS_TO_SEND = 60.0
_SECONDS_UNHEALTHY = 30.0
_ODD_IDS = "a span was kept, though its trace id is not 16 bytes or its span id not 8"


class Intake:
    """Takes requests in. `keep` runs on one thread of its own, and the reply waits for it.

    `keep` may raise StoreError. With a `ledger`, a request that is refused or not understood is a loss.
    """

    def __init__(
        self,
        keep: Callable[[Export, Batch], None],
        refused: Callable[[RefusedError], None],
        *,
        ledger: Ledger | None = None,
        limit: int = MAX_REQUEST_BYTES,
        patience: float = _SECONDS_TO_SEND,
    ) -> None:
        self.limit = limit
        self.patience = patience
        """Seconds that a client has to send a whole request."""
        self._keep = keep
        self._refused = refused
        self._lost = LostRequests(ledger) if ledger else None
        self._worker = ThreadPoolExecutor(1, "intake")
        self._room = _LARGEST_REQUESTS_AT_ONCE * max(limit, MAX_REQUEST_BYTES)
        self._trouble: tuple[str, float] | None = None

    def close(self) -> None:
        self._worker.shutdown()

    @property
    def trouble(self) -> str | None:
        """Why the last write failed. It lapses, or a balancer that heeds it would never try us again."""
        trouble = self._trouble
        return trouble[0] if trouble and time.monotonic() - trouble[1] < _SECONDS_UNHEALTHY else None

    @contextmanager
    def admitting(self) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with each number of bytes that one request brings into memory."""
        held = 0

        def admit(size: int) -> None:
            nonlocal held
            held += size
            self._room -= size
            if held > self.limit:
                raise RefusedError.too_large(self.limit)
            if self._room < 0:
                raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "too much data is waiting to be stored")

        try:
            yield admit
        finally:
            self._room += held

    def stalled(self) -> RefusedError:
        return RefusedError(HTTPStatus.REQUEST_TIMEOUT, f"the request took over {self.patience:g} s to send")

    def note_refusal(
        self, refusal: RefusedError, signal: Signal | None, received: bytes, length: int | None
    ) -> None:
        """Counts a refusal and records its loss. `length` is that of the whole body, where it is known."""
        if self._lost and signal and not refusal.misdirected:
            self._lost.add(signal, refusal.reason, received, length)
        self._refused(refusal)

    async def accept(
        self, signal: Signal | None, encoding: Encoding, body: bytes, coding: str = ""
    ) -> Message:
        """Returns the reply once the request is kept. Metrics, which have no `signal`, are dropped."""
        if signal is None:
            return traces.ExportTraceServiceResponse()  # The three replies are alike when empty.
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._worker, self._ingest, signal, encoding, body, coding)

    def _ingest(self, signal: Signal, encoding: Encoding, body: bytes, coding: str) -> Message:
        export = Export(signal, encoding, decompress(body, coding, self.limit))
        try:
            batch = export.decode()
        except UnknownKeysError as error:
            # The protocol has a server ignore unknown keys, so the sender gets only a warning.
            self.note_refusal(RefusedError(HTTPStatus.BAD_REQUEST, str(error)), signal, body, len(body))
            return _partial_success(signal, 0, str(error))
        except TraceError as error:
            reason = "it is not valid JSON" if isinstance(error, JsonError) else None
            raise RefusedError(HTTPStatus.BAD_REQUEST, str(error), reason=reason) from error
        # Unreadable spans are stored too: a replay must see the gap that they leave in their run.
        if batch.spans or batch.logs or batch.defects:
            try:
                self._keep(export, batch)
            except StoreError as error:
                self._trouble = str(error), time.monotonic()
                raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error
            self._trouble = None
        if self._lost:
            self._lost.make_good(body)
        return _reply(export, batch)


def _reply(export: Export, batch: Batch) -> Message:
    if batch.defects:
        rejected = request_edits.count_records(export) - len(batch.spans) - len(batch.logs)
        return _partial_success(export.signal, rejected, batch.defects[0].message)
    if any(len(span.trace_id) != 32 or len(span.span_id) != 16 for span in batch.spans):  # In hex.
        return _partial_success(export.signal, 0, _ODD_IDS)
    return traces.ExportTraceServiceResponse()


def _partial_success(signal: Signal, rejected: int, reason: str) -> Message:
    """Returns the reply that some records were rejected. With none rejected, it is a warning."""
    if signal == "logs":
        return logs.ExportLogsServiceResponse(
            partial_success=logs.ExportLogsPartialSuccess(rejected_log_records=rejected, error_message=reason)
        )
    return traces.ExportTraceServiceResponse(
        partial_success=traces.ExportTracePartialSuccess(rejected_spans=rejected, error_message=reason)
    )
