"""Records refused requests as losses in a store's ledger, and cancels those that are sent again."""

import threading
from collections.abc import Iterator
from hashlib import sha256

from otel_evals.receiver.request import Signal
from otel_evals.telemetry.files.ledger import Ledger, read_account
from otel_evals.telemetry.losses import Loss

_MOST_OPEN = 1000
_KEY = "request:"
_GZIP_MAGIC, _END_OF_GZIP_TIME = b"\x1f\x8b", 8
# Requests of one sender all begin with its resource, so a short head does not tell them apart.
_SHORTEST_HEAD, _SHORTEST_HEAD_WITHOUT_LENGTH = 512, 4096


class LostRequests:
    """Knows a request by the digest of its body or, if only its head arrived, by that and its length."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._open = {key for key in read_account(ledger.path.parent).losses if key.startswith(_KEY)}
        self._lock = threading.Lock()

    def add(self, signal: Signal, reason: str, received: bytes, length: int | None) -> None:
        """Records a request of which `received` arrived. `length` is that of the whole, where it is known."""
        key = _key_of_refused(received, length)
        with self._lock:
            if key and (key in self._open or len(self._open) < _MOST_OPEN):
                self._open.add(key)
                message = f"a request was not accepted: {reason}"
            else:
                # Nothing can make these good, so one entry for each reason is enough, however many come.
                key = f"requests:{self._ledger.writer}:{signal}:{reason}"
                message = f"one request or more was not accepted: {reason}"
        self._ledger.record(key, Loss("refused_request", f"OTLP {signal}", message))

    def make_good(self, body: bytes) -> None:
        """Cancels the loss of this request, as it was sent, now that it has been accepted."""
        if not self._open:
            return
        keys = set(_keys_of_accepted(body))
        with self._lock:
            keys &= self._open
            self._open -= keys
        for key in keys:
            self._ledger.make_good(key)


def _key_of_refused(received: bytes, length: int | None) -> str | None:
    if len(received) == length:
        return f"{_KEY}{_digest(received, length)}"
    if len(received) < (_SHORTEST_HEAD if length else _SHORTEST_HEAD_WITHOUT_LENGTH):
        return None
    # Heads are cut to a power of two, so that an accepted request has few of them to try.
    return f"{_KEY}{_digest(received, 1 << len(received).bit_length() - 1)}:{length}"


def _keys_of_accepted(body: bytes) -> Iterator[str]:
    yield f"{_KEY}{_digest(body, len(body))}"
    head = _SHORTEST_HEAD
    while head <= len(body):
        digest = _digest(body, head)
        yield from (f"{_KEY}{digest}:{length}" for length in (len(body), None))
        head *= 2


def _digest(body: bytes, size: int) -> str:
    # Python's exporter compresses anew for each try, and gzip's header holds the time.
    start = _END_OF_GZIP_TIME if body.startswith(_GZIP_MAGIC) else 0
    return sha256(memoryview(body)[start:size]).hexdigest()[:32]
