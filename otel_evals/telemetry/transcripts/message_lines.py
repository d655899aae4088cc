"""Reads one list of chat messages that was saved with a message on each line."""

from collections.abc import Iterable
from typing import Any

from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.transcripts import message_list
from otel_evals.telemetry.transcripts.transcript import Transcript

NAME = message_list.NAME
TYPICAL_KEYS = message_list.TYPICAL_KEYS
ONE_PER_FILE = True


def recognises(line: Json) -> bool:
    return message_list.is_message(line)


def read(lines: Iterable[Any]) -> Transcript:
    return message_list.read([{"messages": list(lines)}])
