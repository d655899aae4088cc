import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import random
import re

import fsspec
import pytest
import zstandard
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from otel_evals.errors import TraceError
from otel_evals.telemetry.files import binary, content, reader, text
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import read_records
from otel_evals.telemetry.files.sources import find_sources
from otel_evals.telemetry.files.splitting import cut_points

from support.traces import request, spans
from support.wire import as_json, as_lines, as_protobuf, framed

REQUESTS = [request(spans(["busca", "édição"]), label="ação") for _ in range(3)]
WIRE_SPANS = [one["resourceSpans"][0]["scopeSpans"][0]["spans"] for one in REQUESTS]
NAMES = [span["name"] for batch in WIRE_SPANS for span in batch]
FIRST_TWO = NAMES[: -len(WIRE_SPANS[-1])]
DOCUMENT = {"resourceSpans": [one["resourceSpans"][0] for one in REQUESTS]}
LINES = as_lines(REQUESTS)
UNESCAPED = "".join(json.dumps(one, ensure_ascii=False) + "\r\n" for one in REQUESTS)
FRAMES = framed(map(as_protobuf, REQUESTS))
zstd = zstandard.compress


def read(*paths):
    """The names of the spans, and the warnings and losses."""
    found, notes = find_sources(list(map(str, paths)), None), Notes()
    records = [record for source in found.sources for record in read_records(source, notes)]
    warnings, losses = notes.describe()
    return [span.name for r in records for span in r.batch.spans], found.warnings + warnings + [
        f"LOST {loss}" for loss in found.losses + losses
    ]


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(data, name="t"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
        return name

    return save


FILES = {
    "lines": LINES,
    "lines with no last line end": LINES.rstrip(),
    "blank lines": b"\n \n" + LINES.replace(b"\n", b"\n\n\t\n"),
    "CRLF": UNESCAPED.encode(),
    "CR": LINES.replace(b"\n", b"\r"),
    "BOM": UNESCAPED.encode("utf-8-sig"),
    "concatenated files with BOMs": b"".join(codecs.BOM_UTF8 + as_lines([one]) for one in REQUESTS),
    "UTF-16": UNESCAPED.encode("utf-16"),
    "UTF-16 big-endian": UNESCAPED.encode("utf-16-be"),
    "UTF-32": UNESCAPED.encode("utf-32"),
    "document": as_json(DOCUMENT),
    "indented document": b"\n" + as_json(DOCUMENT, indent=2),
    "document with no indentation": as_json(DOCUMENT, indent=0),
    "array": as_json(REQUESTS),
    "indented array": as_json(REQUESTS, indent="\t"),
    "array with a request a line": b"[\n" + b",\n".join(map(as_json, REQUESTS)) + b"\n]",
    "back to back": b"".join(map(as_json, REQUESTS)),
    "indented back to back": b"".join(as_json(one, indent=2) for one in REQUESTS),
    "lines with metrics": b'{"resourceMetrics":[{}]}\n' + LINES,
    "message": as_protobuf(DOCUMENT),
    "concatenated messages": b"".join(map(as_protobuf, REQUESTS)),
    "frames": FRAMES,
    "frames after an empty request": framed([b""]) + FRAMES,
    "zstd frames of protobuf": framed(zstd(as_protobuf(one)) for one in REQUESTS),
    "zstd frames of JSON": framed(zstd(as_json(one)) for one in REQUESTS),
    "gzip": gzip.compress(LINES),
    "gzip members": b"".join(gzip.compress(as_lines([one])) for one in REQUESTS),
    "gzip of UTF-16": gzip.compress(UNESCAPED.encode("utf-16")),
    "gzip of a message": gzip.compress(as_protobuf(DOCUMENT)),
    "zstd": zstd(LINES),
    "zstd in many frames": b"".join(zstd(FRAMES[at : at + 700]) for at in range(0, len(FRAMES), 700)),
    "zstd after a skippable frame": b"\x50\x2a\x4d\x18\x01\0\0\0x" + zstd(LINES),
}
each_file = pytest.mark.parametrize("data", FILES.values(), ids=FILES)


@each_file
def test_the_format_is_told_from_the_content(saved, data):
    assert read(saved(data, "trâce [1].bin")) == (NAMES, [])


@each_file
def test_any_record_can_be_read_again_on_its_own(saved, data):
    (source,) = find_sources([saved(data)], None).sources
    records = list(read_records(source, Notes()))
    for chosen in (records[::2], records[-1:]):
        again = read_records(source, Notes(), [(record.start, record.stop) for record in chosen])
        assert [record.batch for record in again] == [record.batch for record in chosen]


@each_file
def test_the_parts_of_a_split_file_hold_each_record_once(saved, data):
    (source,) = find_sources([saved(data)], None).sources
    for step in (10, 1000, 6000):
        cuts = [0, *cut_points(source, step), reader.END]
        parts = [r for at in range(len(cuts) - 1) for r in read_records(source, Notes(), [cuts[at : at + 2]])]
        assert parts == list(read_records(source, Notes()))


@pytest.mark.parametrize("data", [LINES, FRAMES], ids=["lines", "frames"])
def test_lines_and_frames_can_be_split_at_every_record(saved, data):
    assert len(cut_points(*find_sources([saved(data)], None).sources, 100)) == len(REQUESTS) - 1


@pytest.mark.parametrize(
    ("encode", "place"),
    [
        (as_lines, "line 3"),
        (lambda requests: framed(map(as_protobuf, requests)), r"byte"),
        (lambda requests: b"".join(as_json(one, indent=1) + b"\n" for one in requests), "line"),
    ],
    ids=["lines", "frames", "indented"],
)
def test_a_last_record_cut_anywhere_is_a_loss(saved, encode, place):
    whole, data = len(encode(REQUESTS[:2])), encode(REQUESTS)
    for end in [*range(whole + 1, whole + 30), *random.Random(1).sample(range(whole + 1, len(data) - 1), 60)]:
        names, (warning,) = read(saved(data[:end]))
        assert names == FIRST_TWO
        assert warning.startswith(f"LOST t, {place}")


@pytest.mark.parametrize("tail", [b"\0" * 5000, b'{"resourceSpans":[{"res' + b"\0" * 50_000, b'{"resou\n'])
def test_what_a_crash_leaves_at_the_end_is_a_loss(saved, tail):
    names, (loss,) = read(saved(LINES + tail))
    assert (names, loss.startswith("LOST t, line 4: ")) == (NAMES, True)


def test_zeros_before_the_records_are_a_loss_and_the_records_are_read(saved):
    names, (loss,) = read(saved(bytes(8192) + LINES))
    assert (names, loss.startswith("LOST t, line 1: 8,192 bytes are zeros")) == (NAMES, True)


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
@pytest.mark.parametrize("kept", [12, -60])
def test_a_cut_compressed_stream_is_a_loss(saved, compress, kept):
    names, (warning,) = read(
        saved(compress(as_lines(REQUESTS[:2])) + compress(as_lines(REQUESTS[2:]))[:kept])
    )
    assert names == FIRST_TWO
    assert warning.startswith("LOST t, line 3")


def with_second_line(line):
    return as_lines(REQUESTS[:1]) + line + b"\n" + as_lines(REQUESTS[2:])


DAMAGED = {
    "cut line": (with_second_line(as_json(REQUESTS[1])[:200]), "t, line 2, column 201: not valid JSON"),
    "line cut after a bracket": (with_second_line(b'{"resourceSpans":['), "t, line 2, column 19: not valid"),
    "line with no beginning": (with_second_line(as_json(REQUESTS[1])[200:]), "t, line 2: not valid JSON"),
    "first line with no beginning": (LINES[200:], "t, line 1: not valid JSON"),
    "text between lines": (with_second_line(b"oops"), "t, line 2: not valid JSON"),
    "text before lines": (b"oops\n" + LINES, "t, line 1: not valid JSON"),
    "whole but wrong last line": (LINES + b'{"resourceSpans":[}]\n', "t, line 4, column 19: not valid"),
    "wrong shape": (with_second_line(b'{"resourceSpans":7}'), "t, line 2: not an OTLP request"),
    "stray comma": (b'{\n "resourceSpans": [\n  {},\n ]\n}', "t, line [34], column"),
    "cut document": (as_json(DOCUMENT, indent=2)[:-200], "t, line 1: the file ends in the middle"),
    "cut message": (as_protobuf(DOCUMENT)[:-9], "t, byte 0: not a valid OTLP protobuf"),
    "bad frame": (framed([as_protobuf(DOCUMENT), b"\n\x7fx", b""]), r"t, byte \d+: not a valid OTLP"),
    "bad zstd frame": (framed([zstd(LINES)[:-20], b""]), "t, byte 0: .* ends early"),
    "wrong checksum": (gzip.compress(LINES)[:-8] + bytes(8), "t, .*gzip data is corrupt"),
    "bad zstd stream": (zstd(LINES) + b"not zstd at all", "t, .*zstd data is corrupt"),
    "deep nesting": (b'{"resourceSpans":' + b"[" * 200_000, "t, line 1: .*nested too deeply"),
}


@pytest.mark.parametrize(("data", "message"), DAMAGED.values(), ids=DAMAGED)
def test_damage_is_a_loss_with_its_place_or_an_error_if_a_named_file_gives_nothing(saved, data, message):
    saved(data)
    names, (loss,) = read(".")
    assert re.match(f"LOST ..{message}", loss)
    if names:
        assert read("t")[0] == names
    else:
        with pytest.raises(TraceError, match=message):
            read("t")


@pytest.mark.parametrize("name", ["cut line", "line cut after a bracket", "line with no beginning"])
def test_the_records_after_a_damaged_line_are_read(saved, name):
    assert read(saved(DAMAGED[name][0]))[0] == [span["name"] for span in WIRE_SPANS[0] + WIRE_SPANS[2]]


STORE_FILE = "20260101T000000Z-0123abcd-000001.traces"


@pytest.mark.parametrize(("data", "suffix"), [(LINES, "jsonl"), (FRAMES, "pb")], ids=["lines", "frames"])
def test_the_unacknowledged_tail_of_our_own_store_is_no_loss(saved, data, suffix):
    for kept in (1, 3, 4, 5, 6, 7, 300):
        for whole, expected in ((data, NAMES), (b"", [])):
            names, (warning,) = read(saved(whole + data[:kept], f"{STORE_FILE}.{suffix}"))
            assert (names, "never acknowledged" in warning) == (expected, True)


@pytest.mark.parametrize("record", [0, 2])
def test_a_damaged_length_in_our_own_store_is_no_torn_tail(saved, record):
    data = bytearray(FRAMES)
    data[len(framed(map(as_protobuf, REQUESTS[:record])))] = 1
    assert read(saved(data, f"{STORE_FILE}.pb"))[1][0].startswith("LOST")


def message_of(size):
    def padded(count):
        return as_protobuf(request([WIRE_SPANS[0][0] | {"traceState": "x" * count}]))

    return next(data for short in range(30) if len(data := padded(size - len(padded(0)) - short)) == size)


# Lengths that spell the magic of a skippable zstd frame, of gzip, byte-order marks, a brace and a line feed.
@pytest.mark.parametrize("size", [0x2A4D18, 0x1F8B, 0x1F8B08, 0xFEFF, 0xFFFE, 0x7B22, 0x7B00, 0x0A0A, 0x0A12])
def test_no_length_is_taken_for_another_format(saved, size):
    data = framed([message_of(size)])
    for name in ("t", f"{STORE_FILE}.pb"):
        assert read(saved(data, name)) == (NAMES[:1], [])


def test_our_own_store_names_the_signal_of_its_protobuf(saved):
    looks_like_a_log = as_protobuf(request([{"traceState": "x"}]))
    assert "no span id" in read(saved(framed([looks_like_a_log]), f"{STORE_FILE}.pb"))[1][0]


MISPLACED = {
    "scopeSpans": LINES.replace(b"scopeSpans", b"ScopeSpans"),
    "spans": LINES.replace(b'"spans"', b'"spanz"'),
    "resourceSpans": LINES.replace(b"resourceSpans", b"resourceSpanz"),
    "protobuf tag": as_protobuf(REQUESTS[0]) + b"\x1a" + as_protobuf(REQUESTS[1])[1:],
}


@pytest.mark.parametrize("data", MISPLACED.values(), ids=MISPLACED)
def test_spans_under_an_unknown_key_are_read_or_lost(saved, data):
    saved(data)
    names, remarks = read(".")
    assert names == NAMES or remarks[0].startswith("LOST")


@pytest.mark.parametrize("data", [LINES[:300], FRAMES[:300]], ids=["lines", "frames"])
def test_a_writer_killed_in_its_first_record_spoils_no_folder(saved, data):
    saved(LINES, "store/1")
    names, (warning,) = read(os.path.dirname(saved(data, "store/2")))
    assert (names, warning.startswith("LOST")) == (NAMES, True)
    with pytest.raises(TraceError, match="ends in the middle"):
        read("store/2")


NOT_TRACES = {
    "text": b"[INFO] hello\n{curly}\n",
    "json": b'{"name": "package", "version": 1}',
    "json with comments": b'{\n "strict": true, // why\n "other": 1\n}',
    "cut json": b'{"name": "pack',
    "image": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)),
    "compressed text": gzip.compress(b"a,b\n1,2\n"),
    "deep brackets": b"[" * 200_000,
    "prose on tracing": b"Look up the trace_id and the span_id in Jaeger.\n",
}
IDS = b'"trace_id": "5b8efff798038103d269b633813fc60c", "span_id": "eee19b7ec3c1b174"'
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:aa\nsize 5120\n"
IN_A_FOLDER = {
    "t.json": (b"<html>502 Bad Gateway</html>", "named like a trace"),
    "t.jsonl": (LFS_POINTER, "git lfs pull"),
    "t.jsonl.1": (b"\x1f", "named like a trace"),
    "t.pb": (bytes(100), "zeros"),
    "traces.parquet": (b"PAR1\x15\0\x15\x04PAR1", "named like a trace"),
    "artifact.zip": (b"PK\3\4\0", "Unpack it"),
    "download": (lzma.compress(LINES), "Unpack it"),
    "artifact": (b"PK\3\4\0", "Unpack it"),
    "packed": (bz2.compress(LINES, 1), "Unpack it"),
    "part-0001.parquet": (b"PAR1\x15\0\x08trace_id\x07span_idPAR1", "ids of spans"),
    "notes.docx": (b"PK\3\4\0", None),
    "cut.gz": (gzip.compress(LINES)[:12], "ends in the middle"),
    "export.csv": (b"TraceId,SpanId\n5b8efff798038103d269b633813fc60c,eee19b7ec3c1b174\n", "ids of spans"),
    "vendor.json": (b'{"rows": [{%s}]}' % IDS.replace(b"_id", b".id"), "ids of spans"),
    "headless": (b"\x0b" + as_protobuf(DOCUMENT)[1:] + b"\0", "ids of spans|named like a trace"),
    "meta.json": (b'{"day": 3}', None),
    "numbers.json": (b"[1,\n 2]", None),
    "words.jsonl": (b'"a"\n"b"\n', None),
    "report.json": (b'{"version": 1, "verdict": "pass", %s}' % IDS, None),
    "traces.txt": (b"Recorded on Monday.", None),
    "trace.png": (NOT_TRACES["image"], None),
    "logo.psd": (LFS_POINTER, None),
}


@pytest.mark.parametrize("name", IN_A_FOLDER)
def test_an_unread_file_in_a_folder_is_a_loss_unless_it_is_plainly_of_another_kind(saved, name):
    data, reason = IN_A_FOLDER[name]
    saved(data, name)
    (remark,) = read(".")[1]
    assert re.match(f"LOST .*({reason})" if reason else ".*: skipped, not a trace file", remark)


def test_a_checksum_beside_a_trace_file_is_no_loss(saved):
    saved(LINES, "in/t.jsonl")
    checksum = saved(b"a" * 64 + b"  t.jsonl\n", os.path.join("in", "t.jsonl.sha256"))
    assert read("in") == (NAMES, [f"{checksum}: skipped, not a trace file"])


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_broken_link_that_is_named_like_a_trace_is_a_loss(saved):
    saved(LINES)
    os.symlink("absent", "day.jsonl")
    assert "broken link" in read(".")[1][0]


@pytest.mark.parametrize("data", NOT_TRACES.values(), ids=NOT_TRACES)
def test_another_kind_of_file_is_skipped_in_a_folder_and_an_error_when_named(saved, data):
    saved(LINES, "in/deep/er/t")
    other = saved(data, os.path.join("in", "other"))
    assert read("in") == (NAMES, [f"{other}: skipped, not a trace file"])
    with pytest.raises(TraceError, match="other"):
        read("in", other)


def test_a_folder_passes_over_hidden_files_and_prose_that_quotes_a_trace(saved):
    saved(LINES, "in/.cache/t")
    saved(b"# Example\n" + LINES, "in/README.md")
    saved(b"", "in/.gitkeep")
    saved(b"\0\5\x16\7", "in/._t.jsonl")
    names, warnings = read("in")
    assert names == []
    assert [warning.split(": ")[1] for warning in warnings] == [
        "skipped, hidden",
        "skipped, not a trace file",
        "holds no trace files",
    ]


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_file_reached_twice_is_read_once_and_a_loop_of_links_ends(saved):
    saved(LINES, "in/t")
    os.symlink("..", "in/up")
    assert read("in", "in/t", "./in/t") == (NAMES, [])


EMPTY = {
    "no bytes": b"",
    "blank lines": b"\r\n\r\n",
    "UTF-8 mark": codecs.BOM_UTF8,
    "UTF-16 mark": codecs.BOM_UTF16,
    "gzip": gzip.compress(b""),
}


@pytest.mark.parametrize("data", EMPTY.values(), ids=EMPTY)
def test_an_empty_file_is_no_traces_with_a_warning(saved, data):
    assert read(saved(data)) == ([], ["t: the file is empty"])


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(TraceError, match="absent: cannot be read: no such file"):
        read(tmp_path / "absent")


def test_other_json_and_malformed_spans_are_warned_about_with_their_lines(saved):
    data = LINES + b'{"level": "info"}\n' + as_lines([request([{"spanId": "ab"}])])
    assert read(saved(data))[1] == [
        "t, line 4: skipped JSON that is not telemetry",
        "LOST t, line 5: span ab could not be read: it has no trace id",
    ]


def test_a_file_saved_in_a_code_page_is_read_with_a_loss(saved):
    names, warnings = read(saved(UNESCAPED.encode("cp1252")))
    assert len(names) == len(NAMES)
    assert warnings[0].startswith("LOST t, line 1: text that is not UTF-8")


def test_a_garbled_name_in_protobuf_is_a_loss(saved):
    assert read(saved(FRAMES.replace(b"busca", b"b\xe4sca")))[1][0].startswith("LOST")


def test_a_character_that_an_sdk_cut_in_two_is_no_loss(saved):
    (warning,) = read(saved(LINES.replace(b'"done', b'"caf', 1).replace(b'"ok"', b'"caf\xc3"', 1)))[1]
    assert warning.startswith("t, line 1: a character")


def console_output(*prints):
    out, provider = io.StringIO(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out)))
    for number, printed in enumerate(prints):
        with provider.get_tracer("test").start_as_current_span(f"span {number}"):
            out.write(printed)
    return out.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_console_spans_are_found_among_a_programs_other_output(saved, encoding):
    prints = [
        "[INFO] começo {\n",
        "{'python': 'dict'}\n[1, 2]\n",
        '{"level": "info", "trace_id": "abc"}\nINFO {"trace_id": "abc"}\n',
        "Thinking... ",
        '{"answer": "cut\n',
        "{\n",
        '{\n  "tool": 1\n}\n\x1b[0m',
    ]
    data = (console_output(*prints) + "Done {").replace("\n", "\r\n").encode(encoding)
    assert read(saved(data))[0] == [f"span {number}" for number in range(len(prints))]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda output: output.replace('"span 1",', '"span 1",\nanother process wrote this'),
        lambda output: output.replace('"events"', 'oops "events"'),
        lambda output: "".join(f"app-1  | {line}\n" for line in output.splitlines()),
    ],
)
def test_a_spoilt_console_span_is_never_taken_for_other_output(saved, spoil):
    saved(spoil(console_output("", "", "")).encode())
    assert re.match(r"LOST ..t, line \d+.*not valid JSON", read(".")[1][0])


def test_a_console_log_that_lost_its_beginning_is_a_loss(saved):
    output = console_output("", "")
    names, (loss,) = read(saved(output[output.index('"events"') :].encode()))
    assert (names, "beginning is lost" in loss) == (["span 1"], True)


def test_urls_name_files_folders_and_globs():
    memory = fsspec.filesystem("memory")
    memory.pipe({"/bucket/day/1.gz": gzip.compress(LINES), "/bucket/day/2.pb": FRAMES, "/bucket/a.md": b"#"})
    assert read("memory://bucket/day/2.pb") == (NAMES, [])
    assert read("memory://bucket/*/*.gz") == (NAMES, [])
    assert read("memory://bucket") == (NAMES * 2, ["memory:///bucket/a.md: skipped, not a trace file"])
    for url in ("memory://bucket/absent", "no-such-protocol://bucket"):
        with pytest.raises(TraceError, match="cannot be read"):
            read(url)


@pytest.mark.parametrize(
    "name", ["document", "indented document", "message", "gzip of a message", "zstd frames of JSON", "frames"]
)
def test_a_record_past_the_limit_is_refused(saved, monkeypatch, name):
    for module in (binary, content, text):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 1500)
    with pytest.raises(TraceError, match="larger than the limit"):
        read(saved(FILES[name]))


def test_a_file_that_expands_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(content, "EXPANSION_ALLOWANCE", 0)
    with pytest.raises(TraceError, match="expands past the limit"):
        read(saved(zstd(LINES * 3000)))


def test_a_long_stretch_without_telemetry_is_refused_or_in_a_folder_skipped(saved, monkeypatch):
    monkeypatch.setattr(reader, "MAX_IDLE_PIECES", 100)
    with pytest.raises(TraceError, match="no telemetry in 100 lines"):
        read(saved(b"a,b\n" * 200))
    assert read(".")[1] == [f"{os.path.join('.', 't')}: skipped, not a trace file"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_wide_text_may_be_cut_off_within_a_character(saved, encoding):
    for cut in range(41, 81):
        names, (warning,) = read(saved(UNESCAPED.encode(encoding)[:-cut]))
        assert names == FIRST_TWO
        assert warning.startswith("LOST")


def test_an_array_that_begins_with_null_is_not_passed_over(saved):
    zipkin = [{"traceId": "a" * 32, "id": "b" * 16, "name": "pay", "duration": 1}]
    saved(as_json([None, *zipkin]), "folder/t")
    names, (warning,) = read("folder")
    assert names == ["pay"]
    assert "is not a span" in warning


def test_an_archive_is_named_as_one(saved):
    name = saved(lzma.compress(LINES), "folder/t.jsonl.xz")
    (warning,) = read("folder")[1]
    assert "Unpack it" in warning
    with pytest.raises(TraceError, match="Unpack it"):
        read(name)


def test_closed_standard_input_is_unreadable(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(TraceError, match="standard input: cannot be read: it is closed"):
        find_sources(["-"], lambda: tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("size", [1, 7, 4096])
def test_a_line_may_end_anywhere_in_a_block(saved, monkeypatch, pack, size):
    monkeypatch.setattr(content, "_BLOCK", size)
    padded = b"".join(b"{" + b" " * 5000 + line[1:] for line in LINES.splitlines(keepends=True))
    assert read(saved(pack(padded.rstrip()))) == (NAMES, [])
