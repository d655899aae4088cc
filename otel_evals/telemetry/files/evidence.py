"""Decides whether bytes or files that could not be read may have held telemetry."""

import re
from pathlib import PurePath

import msgspec

from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.sources import TraceFile, is_named_like_a_trace
from otel_evals.telemetry.limits import MAX_RECORD_BYTES, MIB

NO_TRACE = "not a trace file: found neither OTLP nor any other known format"
MISNAMED = "it is named like a trace file, but is in no known format"

_ARCHIVE = "an archive, or a compression other than gzip and zstd. Unpack it if it holds traces"
_ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".7z", ".rar", ".xz", ".bz2", ".lz4", ".lzma", ".br", ".sz"}
_ARCHIVE_MAGIC = re.compile(rb"\xfd7zXZ\0|BZh\d1AY&SY|\x04\x22\x4d\x18|7z\xbc\xaf")
_ZIP_MAGIC, _PARQUET_MAGIC = b"PK\3\4", b"PAR1"
_MEDIA_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".pdf", ".mp4", ".webm", ".pyc"}
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_TRACE_WORD = re.compile("trace|span|otlp|otel|telemetry", re.IGNORECASE)

# These three search lower-case text.
_ID_KEYS = (re.compile(rb"trace[_.-]?id"), re.compile(rb"(?:span|parent)[_.-]?(?:id|spancontext)"))
_ID_VALUE = re.compile(rb"[0-9a-f]{16}|[\w+/]{11}=")
_SPAN_FIELD = re.compile(rb'(?:start_?time\w*|end_?time\w*|unix_?nano|attributes|parent\w*id)\\?"\s*:')
# Protobuf has no field names, but nearly every resource has one of these keys.
_RESOURCE_KEY = re.compile(rb"service\.name|telemetry\.sdk\.")
_OWN_REPORT = re.compile(rb'\W*"version":\s*\d+,\s*"(?:verdict|runs|rounds|cases)"')


def looks_like_a_span(text: bytes) -> bool:
    """Tells a span from a program's own log line, which may well hold the ids of one."""
    text = text.lower()
    return _holds_ids(text) and _SPAN_FIELD.search(text) is not None


def why_lost(source: TraceFile, *, all_json: bool) -> str | None:
    """Returns why a file that gave no telemetry may hold some, or None if it is plainly of another kind.

    `all_json` says that the reader found only well-formed JSON objects in it.
    """
    name = PurePath(source.name.lower())
    if name.suffix in _MEDIA_SUFFIXES:
        return None
    with source.open() as file:
        content = Content(file, source)
        head = content.peek(MIB)
        if _is_an_archive(name, head):
            return _ARCHIVE
        named = is_named_like_a_trace(name.name)
        hinted = named or _TRACE_WORD.search(name.name) is not None
        if hinted and head.startswith(_LFS_POINTER):
            return "a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`"
        if _OWN_REPORT.match(head):
            return None
        if (hinted and content.framing == "binary") or (named and not all_json and not _is_json(head)):
            return MISNAMED
        shows_spans = _shows_spans(content)
        file.seek(0)  # One damaged byte can make text pass for UTF-16.
        shows_spans = shows_spans or _holds_ids(file.read(MIB).lower())
        return "it holds the ids of spans, but is in no known format" if shows_spans else None


def _is_an_archive(name: PurePath, head: bytes) -> bool:
    if _ARCHIVE_MAGIC.match(head) or _ARCHIVE_SUFFIXES.intersection(name.suffixes[-2:]):
        return True
    return head.startswith(_ZIP_MAGIC) and not name.suffix  # Office documents are zip files too.


def _is_json(text: bytes) -> bool:
    try:
        return bool(msgspec.json.Decoder(msgspec.Raw).decode_lines(text))
    except (ValueError, RecursionError):
        return False


def _shows_spans(content: Content) -> bool:
    is_parquet = content.peek(len(_PARQUET_MAGIC)).startswith(_PARQUET_MAGIC)
    while content.offset < MAX_RECORD_BYTES and (window := content.peek(2 * MIB)):
        # Parquet compresses its values, so only the names of its columns show.
        if is_parquet and all(key.search(window.lower()) for key in _ID_KEYS):
            return True
        if _holds_ids(window.lower()) or (content.framing == "binary" and _RESOURCE_KEY.search(window)):
            return True
        content.advance(MIB)
    return False


def _holds_ids(text: bytes) -> bool:
    return all(pattern.search(text) for pattern in (*_ID_KEYS, _ID_VALUE))
