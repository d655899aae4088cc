"""Lists the transcript formats, and turns a file's records into spans."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Batch
from otel_evals.telemetry.transcripts import (
    atif,
    claude_code,
    codex,
    gemini_cli,
    keys,
    message_lines,
    message_list,
    opencode,
    subagents,
)
from otel_evals.telemetry.transcripts.spans import write_spans
from otel_evals.telemetry.transcripts.transcript import Transcript


class TranscriptFormat(Protocol):
    """What each module in the table has."""

    __name__: str
    NAME: str
    TYPICAL_KEYS: str
    """Keys that its files hold, with spaces between. They show what a refused file resembles."""
    ONE_PER_FILE: bool
    """Whether all the lines of a file are one conversation. Otherwise each JSON value is one."""

    def recognises(self, record: Json, /) -> bool: ...

    def read(self, records: Iterable[Any], /) -> Transcript: ...


FORMATS: tuple[TranscriptFormat, ...] = (
    message_list,
    atif,
    opencode,
    gemini_cli,
    codex,
    claude_code,
    message_lines,
)

RECORDS_TRIED = 30
"""A file may start with lines that show no format."""


def format_of(records: Iterable[Any]) -> TranscriptFormat | None:
    """Returns the format of the first record that has one."""
    return next(
        (one for record in records if type(record) is dict for one in FORMATS if one.recognises(record)), None
    )


def conversations_in(document: Any) -> list[tuple[TranscriptFormat, list[Any]]]:
    """Returns the format and the records of each conversation in one JSON value."""
    if type(document) is not list:
        format_ = format_of([document])
        return [(format_, [document])] if format_ and format_ is not message_lines else []
    if message_list.recognises(bare := {"messages": document}):
        return [(message_list, [bare])]
    document = [{"messages": one} if type(one) is list else one for one in document]
    format_ = format_of(document[:RECORDS_TRIED])
    if format_ is None:
        return []
    if format_.ONE_PER_FILE:
        return [(format_, document)]
    # An entry of another shape is read as a conversation whose one message is damaged.
    return [
        (format_, [one]) if format_of([one]) is format_ else (message_list, [{"messages": [None]}])
        for one in document
    ]


def wrapped_conversations(wrapper: Json) -> list[Any]:
    """Returns the conversations that an object of no known format lists under its keys, such as `data`."""
    lists = (value for value in wrapper.values() if type(value) is list)
    return [
        one for items in lists if (found := format_of(items[:1])) and not found.ONE_PER_FILE for one in items
    ]


def to_batch(
    format_: TranscriptFormat, transcript: Transcript, beside: Sequence[Transcript], name: str, checksum: int
) -> Batch:
    """Returns a conversation's spans. `name` stands in for a missing id.

    `checksum` is that of its records, so that a copy is the same trace and a reused id is not.
    """
    if beside or format_ is not message_list:
        subagents.join(transcript, list(beside))
    name = transcript.id or name
    trace_id = hashlib.blake2b(f"{name} {checksum}".encode(errors="replace"), digest_size=16).hexdigest()
    scope = f"{keys.SCOPE}.{format_.__name__.rpartition('.')[2]}"
    return Batch(write_spans(transcript, trace_id, name, scope))
