"""Writes `--format json`: UTF-8, piece by piece, with one run a line."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from otel_evals.model.results import Report, RunResult
from otel_evals.model.variants import MatrixReport
from otel_evals.reports.context import NO_CONTEXT, ReportContext

_encoder = msgspec.json.Encoder(enc_hook=str)
# Valid in JSON, but a terminal or a CI runner would act on them. They can only occur inside strings.
_ACTIVE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_LOG_COMMAND = re.compile(rb"(##\w{0,8})\[")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DEEPEST = 100
_RUNS_AT_ONCE = 100
_MOST_BITS = 10_000  # Python refuses to write an integer of over 4,300 digits in decimal.


def encoded(value: Any) -> bytes:
    """Returns strict JSON. Bytes become base64, NaN and infinities null, and half a surrogate pair U+FFFD."""
    try:
        data = _encoder.encode(value)
    except (TypeError, ValueError, RecursionError):
        data = _encoder.encode(_encodable(value, _DEEPEST))
    if not data.isascii() or b"\x7f" in data:
        data = _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()
    return _LOG_COMMAND.sub(rb"\1\\u005b", data) if b"##" in data else data


def _encodable(value: Any, depth: int) -> Any:
    """Returns the value without what the encoder refuses."""
    if not depth:
        return "[nested too deeply]"
    match value:
        case str():
            return _SURROGATE.sub("\ufffd", value)
        case int() if value.bit_length() > _MOST_BITS:
            return hex(value)
        case list() | tuple():
            return [_encodable(item, depth - 1) for item in value]
        case dict():
            return {_encodable(str(key), depth): _encodable(item, depth - 1) for key, item in value.items()}
        case msgspec.Struct():
            fields = msgspec.structs.asdict(value)
            return replace(value, **{name: _encodable(item, depth - 1) for name, item in fields.items()})
    return value


def of_document(document: msgspec.Struct) -> list[bytes]:
    """Encodes an output that is small enough to encode at once."""
    return [encoded(document), b"\n"]


def with_list(head: msgspec.Struct, key: str, items: Iterable[Iterable[bytes]]) -> Iterator[bytes]:
    """Yields the object `head` with a list of `items` as its last key. Each item comes as pieces of JSON."""
    fields = msgspec.to_builtins(head)
    fields.pop(key, None)
    yield encoded(fields | {key: []}).removesuffix(b"]}")
    separator = b"\n"
    for item in items:
        yield separator
        yield from item
        separator = b",\n"
    yield b"]}"


def render(report: Report, context: ReportContext = NO_CONTEXT) -> Iterator[bytes]:
    """Yields the report in pieces of a few runs each."""
    if context.variants:
        variants = (
            chain([b'{"values":', encoded(one.values), b',"report":'], _pieces(one.report), [b"}"])
            for one in context.variants
        )
        yield from with_list(MatrixReport(verdict=report.verdict, variants=[]), "variants", variants)
    else:
        yield from _pieces(report)
    yield b"\n"


def _lines_of(runs: Iterable[RunResult]) -> Iterator[list[bytes]]:
    """Yields the lines of many runs at a time, as standard output may be unbuffered."""
    lines = map(encoded, runs)
    while some := list(islice(lines, _RUNS_AT_ONCE)):
        yield [b",\n".join(some)]


def _pieces(report: Report) -> Iterator[bytes]:
    cases = (with_list(replace(case, runs=[]), "runs", _lines_of(case.runs)) for case in report.cases)
    return with_list(replace(report, cases=[]), "cases", cases)
