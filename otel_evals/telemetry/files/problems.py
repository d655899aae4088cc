"""Defines what can be wrong with a file. Offsets count its content: after decompression, as UTF-8."""

from otel_evals.telemetry.limits import MAX_RECORD_BYTES, MIB


class DamageError(Exception):
    """The record at `offset` cannot be read."""

    kind = "damaged_record"
    """The kind of loss that it causes."""

    def __init__(self, offset: int, reason: str, *, telemetry: bool = True) -> None:
        self.offset = offset
        self.reason = reason
        self.telemetry = telemetry
        """Whether what there is of the record shows it to be telemetry."""


class CutOffError(DamageError):
    """The file ends inside the record that begins at `offset`."""

    kind = "torn_record"

    def __init__(self, offset: int, *, half_written: bool, telemetry: bool = True) -> None:
        super().__init__(offset, "the file ends in the middle of this record", telemetry=telemetry)
        self.half_written = half_written
        """Whether it looks like the start of one record, which a writer killed while appending leaves."""


class LimitError(DamageError):
    """The file is past one of the limits, and is not read on from `offset`."""

    kind = "over_limit"


def record_too_large(offset: int) -> LimitError:
    return LimitError(offset, f"a record is larger than the limit of {MAX_RECORD_BYTES // MIB} MiB")
