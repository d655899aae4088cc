"""The attempts of a round, and how their telemetry is marked in the store."""

import json
import re
import secrets
import time
from collections.abc import Sequence

from msgspec import Struct, field

from otel_evals.cases.case import Case
from otel_evals.dialects import attempt as marks
from otel_evals.errors import OtelEvalsError
from otel_evals.receiver import request_edits
from otel_evals.receiver.request import Export
from otel_evals.runner.process import Ending

_PLACEHOLDER = re.compile(r"\{(input|traceparent|endpoint)\}")


class Attempt(Struct, eq=False):
    case: Case
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    """Also the trace id in `traceparent`."""
    parent_id: str = field(default_factory=lambda: secrets.token_hex(8))
    records: int = 0
    """Spans and log records received."""
    answered: bool = False
    """A child of the span in `traceparent` has arrived."""
    lost: str | None = None
    """Why a request that it sent was refused for good."""
    ending: Ending | None = None

    @property
    def traceparent(self) -> str:
        return f"00-{self.id}-{self.parent_id}-01"

    def arguments(self, command: Sequence[str], endpoint: str) -> list[str]:
        """Replaced in one pass, so braces in an input stay as they are."""
        values = {"input": self.case.input or "", "traceparent": self.traceparent, "endpoint": endpoint}
        return [_PLACEHOLDER.sub(lambda found: values[found[1]], argument) for argument in command]

    def marked(self, export: Export) -> Export:
        return request_edits.with_resource_attribute(export, marks.ATTEMPT_ID, self.id)

    def closing_record(self) -> Export:
        ending = self.ending or Ending()
        values = {
            marks.CASE: self.case.name,
            marks.INPUT: self.case.input,
            marks.STDOUT: ending.stdout,
            marks.FAILURE: ending.failure,
            marks.REFUSED: self.lost,
            marks.STDERR: ending.stderr if ending.failure else None,
        }
        record = {
            "timeUnixNano": str(time.time_ns()),
            "eventName": marks.CLOSING_EVENT,
            "attributes": [
                {"key": key, "value": {"stringValue": text}}
                for key, text in values.items()
                if text is not None
            ],
        }
        request = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
        return self.marked(Export("logs", "json", json.dumps(request).encode()))


def uses(command: Sequence[str], placeholder: str) -> bool:
    return any(f"{{{placeholder}}}" in argument for argument in command)


def plan(cases: Sequence[Case], command: Sequence[str], repeat: int) -> list[Attempt]:
    """A case with `match` and no input is judged on the other cases' attempts, if there are any."""
    launched = [case for case in cases if case.match is None or case.input is not None] or cases
    for case in launched:
        if case.input is None and uses(command, "input"):
            raise OtelEvalsError(
                f"{case.file}:{case.line}: the command has {{input}}, but {case.name!r} has no input. "
                "Give it one, or let `match` judge it on the attempts of cases that have one."
            )
    return [Attempt(case) for _ in range(repeat) for case in launched]
