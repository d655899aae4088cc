"""Parses JSON as producers really write it."""

import json
import re
from typing import Any

import msgspec

from otel_evals.errors import TraceError

_decode = msgspec.json.Decoder().decode
# Escaped backslashes and whole pairs are matched too, so that only a lone half is captured.
_SURROGATE = re.compile(
    r"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE
)


class JsonError(TraceError):
    """Text that is not JSON. `line` and `column` count from 1."""

    def __init__(self, reason: str, line: int = 1, column: int = 1) -> None:
        super().__init__(reason, line, column)
        self.reason, self.line, self.column = reason, line, column

    def __str__(self) -> str:
        return f"not valid JSON at line {self.line}, column {self.column}: {self.reason}"


def decode_text(data: bytes) -> str:
    """Decodes JSON text. Where an SDK cut a character in two, that costs the character and not the file."""
    text = data.decode("utf-8-sig", errors="replace")
    return _SURROGATE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)


def loads(data: bytes | str) -> Any:
    """Returns the value of JSON text, and raises as `json.loads` does."""
    try:
        return _decode(data)
    except (ValueError, RecursionError):
        pass  # The standard library is slower, but takes Python's NaN and lone surrogates.
    return json.loads(data if isinstance(data, str) else decode_text(data))


def parse(data: bytes) -> Any:
    """Returns the value of JSON text, or raises JsonError with the position of the fault."""
    try:
        return loads(data)
    except json.JSONDecodeError as error:
        raise JsonError(error.msg, error.lineno, error.colno) from None
    except RecursionError:
        raise JsonError("it is nested too deeply") from None
    except ValueError:
        raise JsonError("a number has too many digits") from None
