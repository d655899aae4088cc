"""What can be wrong with a file. Offsets count its content: after decompression, as UTF-8."""

from otel_evals.telemetry.limits import MAX_RECORD_BYTES, MIB


class DamageError(Exception):
    """The file cannot be read on from `offset`."""

    def __init__(self, offset: int, reason: str) -> None:
        self.offset = offset
        self.reason = reason


class CutOffError(DamageError):
    """The file ends inside the record that begins at `offset`."""

    def __init__(self, offset: int, *, appended: bool = True, telemetry: bool = True) -> None:
        super().__init__(offset, "the file ends in the middle of this record")
        self.appended = appended
        """The format is one that writers add to, record by record."""
        self.telemetry = telemetry
        """What there is of the record shows it to be telemetry."""


class UnrecognisedError(DamageError):
    """Past a limit with no sign of telemetry. Unless some came earlier, the file is of another kind."""


def record_too_large(offset: int) -> DamageError:
    return DamageError(offset, f"a record is larger than the limit of {MAX_RECORD_BYTES // MIB} MiB")
