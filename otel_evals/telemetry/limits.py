"""Sets the limits on input, so that a damaged or hostile input cannot take all memory or time."""

from otel_evals.errors import TraceError

MIB = 1 << 20

MAX_REQUEST_BYTES = 64 * MIB
"""One OTLP request to the receiver, before and after decompression: the protocol's own advice."""

MAX_RECORD_BYTES = 256 * MIB
"""One line, JSON document or protobuf message of a file, after decompression."""

PARTS_ALLOWANCE = 250_000
MIN_BYTES_A_PART = 12
"""An OTLP request may have the allowance of spans, attributes and other parts, plus one for so many bytes.

An empty span is 2 bytes as sent and about 170 once decoded. Real requests have over 20 bytes a part.
"""

UNCOUNTED_BYTES = MIB
"""The parts of a smaller request, as the usual batch is, are not counted. At worst it takes about 100 MB."""

MAX_EXPANSION = 500
EXPANSION_ALLOWANCE = 256 * MIB
"""A compressed file may grow to the allowance plus MAX_EXPANSION times its size."""

MAX_NESTING = 100
"""Levels of lists and maps in one attribute value. A deeper value counts as not recorded."""

MAX_DAMAGED_RECORDS = 1_000
"""Damaged records of one file, after which the rest of it is given up."""

MAX_IDLE_PIECES = 1_000_000
"""Lines or records in a row that hold no telemetry."""


def refuse_too_many_parts(parts: int, size: int) -> None:
    """Raises TraceError if a request of `size` bytes would take far more memory than its size suggests."""
    if parts > PARTS_ALLOWANCE + size // MIN_BYTES_A_PART:
        raise TraceError(f"over {PARTS_ALLOWANCE:,} of its spans, attributes or other parts are almost empty")
