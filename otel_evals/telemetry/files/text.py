"""Finds JSON values in text: one a line, indented, back to back, or among a program's other output."""

import codecs
import json
import re
from collections.abc import Iterator

import msgspec

from otel_evals.errors import TraceError
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.evidence import looks_like_a_span
from otel_evals.telemetry.files.pieces import OTLP_START, Piece, read_json
from otel_evals.telemetry.files.problems import CutOffError, DamageError, LimitError, record_too_large
from otel_evals.telemetry.files.sources import is_named_like_a_trace
from otel_evals.telemetry.json_text import JsonError
from otel_evals.telemetry.limits import MAX_RECORD_BYTES, MIB

ZEROS = bytes(16)
"""So many zeros in a row stand where a crash or a log rotation took data away."""

# A byte-order mark turns up mid-file when files are concatenated.
_BLANK = re.compile(rb"(?:[\s\x1a]+|%s)*+" % codecs.BOM_UTF8)
_VALUE_START = re.compile(rb'\{\s*(?:["}]|$)|\[\s*(?:[{\[\]]|null\s*,|$)')
# The inner objects of an indented document do not begin in the first column.
_RECORD_START = re.compile(rb'\{(?:"|\r?\n\s)')
_TRAILING = b" \t\r\n\0"
_UNFINISHED_TOKEN = re.compile(r"[\w.+\\-]{0,9}")

_TRACE_KEY = re.compile(
    rb'"(?:resource_?(?:spans|logs)|batches|trace_?id|span_?id|_spanContext|hrTime)"\s*:', re.IGNORECASE
)
# What is left of a record that lost its beginning. A program's own log lines may well hold a trace id.
_DEBRIS = re.compile(
    rb'"(?:resource_?[sS]pans|resource_?[lL]ogs|\w*[tT]ime_?[uU]nix_?[nN]ano|_spanContext|hrTime)"\s*:'
    rb'|"parent_id": (?:null|"0x\w+"),\s*(?:$|"start_time")'
    rb'|^\s+"[\w.]*[sS]pan_?[iI][dD]": "\w{16,}",?\s*$'
)

# It only finds where a value ends, so it builds as little as it can.
_MEASURER = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len)


def read_text(content: Content, stop: int) -> Iterator[Piece | DamageError]:
    """Yields the pieces that begin before `stop`. After a damaged record it goes on with the next."""
    while content.offset < stop and content.peek(1):
        try:
            yield from _pieces(content, stop)
        except (CutOffError, LimitError):
            raise
        except DamageError as damage:
            yield damage
            content.advance(len(content.peek_line()))
            while (head := content.peek(8)) and not _RECORD_START.match(head):
                content.advance(len(content.peek_line()))


def skip_zeros(content: Content) -> DamageError:
    """Moves past a run of zeros, and returns the damage that it stands for."""
    start = content.offset
    while (chunk := content.peek(MIB // 16)).startswith(b"\0"):
        content.advance(len(chunk) - len(chunk.lstrip(b"\0")))
    reason = f"{content.offset - start:,} bytes are zeros, as a crash or a log rotation leaves them"
    return DamageError(start, reason, telemetry=False)


def _pieces(content: Content, stop: int) -> Iterator[Piece | DamageError]:
    at_line_start = True
    while (start := content.offset) < stop and (head := content.peek(256)):
        if blank := _BLANK.match(head).end():  # type: ignore[union-attr]
            at_line_start = at_line_start or b"\n" in head[:blank]
            content.advance(blank)
            yield Piece(start, content.offset, "blank")
        elif head.startswith(ZEROS):
            yield skip_zeros(content)
            at_line_start = True
        elif not _VALUE_START.match(head):
            yield _other_text(content)
        elif at_line_start and (piece := _whole_line(content)):
            yield piece
        else:
            yield _value(content)
            at_line_start = False


def _whole_line(content: Content) -> Piece | None:
    line = content.peek_line()
    if not line[-64:].rstrip().endswith((b"}", b"]")):
        return None
    try:
        return _take(content, line)
    except JsonError:
        return None


def _take(content: Content, data: bytes) -> Piece:
    start = content.offset
    try:
        piece = read_json(data, start, start + len(data), content.source)
    except JsonError:
        raise
    except TraceError as error:
        raise DamageError(start, str(error)) from None
    content.advance(len(data))
    return piece


def _value(content: Content) -> Piece:
    """Returns the value that begins here, found by parsing ever more of what follows."""
    size = 16 * 1024
    while True:
        window = content.peek(size)
        at_end = len(window) < size
        if (at_end or not _surely_goes_on(window)) and (piece := _value_within(content, window, at_end)):
            return piece
        if at_end:
            unended = b"\n" not in window and b"\0" not in window
            raise CutOffError(content.offset, half_written=unended, telemetry=_names_telemetry(window))
        if size > MAX_RECORD_BYTES:
            raise record_too_large(content.offset)
        size = min(size * (16 if size < MIB else 4), MAX_RECORD_BYTES + 1)


def _surely_goes_on(window: bytes) -> bool:
    """Returns whether a JSON value runs past the window. msgspec can tell without building anything."""
    try:
        msgspec.json.decode(window, type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def _value_within(content: Content, window: bytes, at_end: bool) -> Piece | None:
    """Returns None if the window ends before the value does."""
    text = window.rstrip(_TRAILING if at_end else b"\0").decode("latin-1")  # Positions stay in bytes.
    try:
        _, end = _MEASURER.raw_decode(text)
        del text
        return _take(content, window[:end])
    except RecursionError:
        telemetry = _names_telemetry(window)
        raise LimitError(content.offset, "the JSON is nested too deeply", telemetry=telemetry) from None
    except JsonError as error:
        reason = f"not valid JSON: {error.reason}"
        raise DamageError(content.offset, reason, telemetry=_names_telemetry(window)) from None
    except json.JSONDecodeError as error:
        _refuse_swallowed_record(content.offset, window, error.pos)
        if error.msg.startswith("Unterminated") or _UNFINISHED_TOKEN.fullmatch(error.doc, error.pos):
            return None
        return _broken_value(content, window, error)


def _names_telemetry(data: bytes) -> bool:
    return _TRACE_KEY.search(data) is not None


def _refuse_swallowed_record(start: int, window: bytes, parsed: int) -> None:
    """Refuses a line that stops after a bracket, and so would take in the next request."""
    line_end = window.find(b"\n", 0, parsed)
    if line_end > 0 and OTLP_START.match(window) and OTLP_START.match(window, line_end + 1):
        raise DamageError(start + line_end, "not valid JSON: the line stops in the middle of a record")


def _broken_value(content: Content, window: bytes, error: json.JSONDecodeError) -> Piece:
    start = content.offset
    telemetry = _names_telemetry(window[: error.pos]) or looks_like_a_span(window[: error.pos])
    is_the_document = start <= len(codecs.BOM_UTF8) and is_named_like_a_trace(content.source.name)
    if telemetry or is_the_document or (content.holds_json_lines and window.startswith(b'{"')):
        reason = f"not valid JSON: {error.msg.removesuffix(' at')}"
        raise DamageError(start + error.pos, reason, telemetry=telemetry)
    # The line with the error gets another chance, as it may begin a record.
    last_line = window.rfind(b"\n", 0, error.pos) + 1
    if not last_line:
        return _other_text(content)
    return _skip(content, window[:last_line])


def _other_text(content: Content) -> Piece:
    start, line = content.offset, content.peek_line()
    telemetry = b'":' in line and (_DEBRIS.search(line) is not None or looks_like_a_span(line))
    if telemetry or (content.holds_json_lines and b'":' in line and line.rstrip().endswith(b"}")):
        reason = "not valid JSON: this is part of a record whose beginning is lost"
        raise DamageError(start, reason, telemetry=telemetry)
    # Output with no line end of its own runs into the console exporter's opening brace.
    brace = len(line.rstrip()) - 1
    return _skip(content, line[:brace] if brace > 0 and line[brace : brace + 1] == b"{" else line)


def _skip(content: Content, text: bytes) -> Piece:
    content.advance(len(text))
    depth = text.count(b"{") + text.count(b"[") - text.count(b"}") - text.count(b"]")
    return Piece(content.offset - len(text), content.offset, "other_text", depth=depth)
