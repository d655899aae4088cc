"""Reads the end of a Claude Code transcript while its session is still going on."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress

from otel_evals.errors import TraceError
from otel_evals.telemetry import json_text
from otel_evals.telemetry.files.content import Content
from otel_evals.telemetry.files.problems import DamageError
from otel_evals.telemetry.files.sources import TraceFile, unreadable, with_companions
from otel_evals.telemetry.files.whole_files import Lines, read_transcript
from otel_evals.telemetry.json_text import JsonError
from otel_evals.telemetry.records import Batch
from otel_evals.telemetry.transcripts import claude_code, registry
from otel_evals.telemetry.transcripts.transcript import Transcript


def start_of_last_turn(path: str) -> int:
    """Returns the offset of the user's last message, or 0. Nothing before it is read."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = len(data)
            while end > 0:
                start = data.rfind(b"\n", 0, end) + 1
                if _starts_a_turn(data[start:end]):
                    return start
                end = start - 1
    except (OSError, ValueError):
        pass  # Reading from the start will say what is wrong.
    return 0


def _starts_a_turn(line: bytes) -> bool:
    if b'"user"' not in line or b'"tool_use_id"' in line:
        return False
    try:
        record = json_text.parse(line)
    except JsonError:
        return False
    return isinstance(record, dict) and claude_code.starts_a_turn(record)


def read_from(path: str, offset: int, answer: str | None) -> Batch:
    """Returns the spans of the turns from `offset` on. `answer` may not have been written yet."""
    try:
        (source,) = with_companions([TraceFile(path, os.path.realpath(path), os.path.getsize(path))])
        with source.open() as file:
            content = Content(file, source)
            content.advance(offset)
            transcript = claude_code.read(Lines(content))
    except OSError as error:
        raise unreadable(path, error) from None
    except DamageError as damage:
        raise TraceError(f"{path}: {damage.reason}") from None
    if not any(turn.replies or (turn.inputs and answer is not None) for turn in transcript.turns):
        raise TraceError(f"{path}: not a transcript of Claude Code, or no reply has been written to it yet")
    transcript.has_earlier_turns = transcript.has_earlier_turns or offset > 0
    if answer is not None:
        _end_with(transcript, answer)
    beside = list(_subagents(source, since=transcript.turns[0].start if offset else 0))
    return registry.to_batch(claude_code, transcript, beside, path, 0)


def _end_with(transcript: Transcript, answer: str) -> None:
    replies = transcript.turn.replies
    if not replies or replies[-1].calls:
        transcript.add_reply(replies[-1].time if replies else transcript.turn.start)
    replies[-1].text, transcript.is_finished = answer, True


def _subagents(source: TraceFile, since: int) -> Iterator[Transcript]:
    """Yields what the sub-agents did from a time on. One that cannot be read leaves a gap at its call."""
    for companion in source.companions:
        with suppress(OSError):
            if os.stat(companion.location).st_mtime_ns >= since and (child := read_transcript(companion)):
                child.turns = [turn for turn in child.turns if turn.start >= since]
                if child.turns:
                    yield child
