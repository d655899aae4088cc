"""Plans the attempts of a round, and writes the records that describe them in the store."""

import json
import secrets
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, field

from otel_evals.cases.case import Case
from otel_evals.dialects import attempt as marks
from otel_evals.model.attempt import AttemptRecord
from otel_evals.receiver import request_edits
from otel_evals.receiver.request import Export
from otel_evals.rules.coding.verify import Verify
from otel_evals.runner.process import Ending
from otel_evals.telemetry.records import Batch


class Attempt(Struct, eq=False, kw_only=True):
    """Tracks one try of the agent at one case, or at one row of its dataset."""

    case: Case
    workspace: Path | None = None
    """The folder of which it gets a copy."""
    verify: dict[tuple[str, ...], Path] = field(default_factory=dict)
    """The commands of the `verify` rules that may judge it, each with the folder of its case's file."""
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    """Also the trace id in the first turn's `traceparent`."""
    parent_id: str = field(default_factory=lambda: secrets.token_hex(8))
    conversation: str = field(default_factory=lambda: str(uuid.uuid4()))
    folder: Path | None = None
    """Its copy of the workspace, once that is made."""
    turn: int = 1
    """The number of the turn that was started last."""
    received: dict[int, Batch] = field(default_factory=dict)
    """The telemetry of each turn, until the attempt is finished."""
    records: int = 0
    """The number of spans and log records received."""
    answered: set[int] = field(default_factory=set)
    """The turns for which a child of the span in `traceparent` has arrived."""
    refused: str | None = None
    """Why a request that it sent was refused for good."""
    began: float | None = None
    ended: float | None = None
    """When its last turn ended, on the monotonic clock. An interrupted attempt has no end."""
    ending: Ending = Ending()
    """How the command ended in the last turn."""
    record: AttemptRecord = field(default_factory=AttemptRecord)

    @property
    def name(self) -> str:
        return f"{self.case.name}, {self.case.row.place}" if self.case.row else self.case.name

    @property
    def turns(self) -> range:
        return range(1, max(len(self.case.inputs), 1) + 1)

    @property
    def input(self) -> str | None:
        """The user's message in the current turn."""
        return self.case.inputs[self.turn - 1] if self.case.inputs else None

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id(self.turn)}-{self.parent_id}-01"

    def trace_id(self, turn: int) -> str:
        return f"{int(self.id, 16) ^ (turn - 1):032x}"

    def marked(self, export: Export, turn: int) -> Export:
        """Returns the request with the attempt's id on each resource, and in a conversation the turn."""
        if len(self.turns) > 1:
            export = request_edits.with_resource_attribute(export, marks.TURN, str(turn))
        return request_edits.with_resource_attribute(export, marks.ATTEMPT_ID, self.id)

    def as_export(self, *, finished: bool) -> Export:
        """Returns a log record of all that is known so far. It supersedes the attempt's earlier ones."""
        self.record.revision += 1
        turn = f" in turn {self.turn}" if len(self.turns) > 1 else ""
        values = {
            marks.CASE: self.case.name,
            marks.INPUT: self.case.inputs[0] if self.case.inputs else None,
            marks.STDOUT: self.ending.stdout,
            marks.FAILURE: self.ending.failure and f"the agent {self.ending.failure}{turn}",
            marks.REFUSED: self.refused,
            marks.STDERR: self.ending.stderr if self.ending.failure else None,
            marks.UNFINISHED: None if finished else "true",
            marks.RECORD: msgspec.json.encode(self.record).decode(),
        }
        attributes = [{"key": key, "value": {"stringValue": text}} for key, text in values.items() if text]
        record = {"timeUnixNano": str(time.time_ns()), "eventName": marks.EVENT, "attributes": attributes}
        request = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})
        export = Export("logs", "json", request.encode())
        return request_edits.with_resource_attribute(export, marks.ATTEMPT_ID, self.id)


def plan(cases: Sequence[Case], repeat: int, workspace: Path | None) -> list[Attempt]:
    """Returns the attempts at each case and row. `workspace` serves the cases that name none.

    A case with `match` and no input is judged on the other cases' attempts, if there are any.
    """
    launched = [case for case in cases if case.match is None or case.inputs] or _without_repeats(cases)
    for_all = _commands([case for case in cases if case.match])
    return [
        Attempt(
            case=case,
            workspace=case.workspace or workspace,
            verify=for_all | _commands([case]),
            record=AttemptRecord(row=case.row.key if case.row else None),
        )
        for _ in range(repeat)
        for whole in launched
        for case in whole.rows or [whole]
    ]


def _without_repeats(cases: Sequence[Case]) -> list[Case]:
    """Keeps one policy for each workspace. The others judge its runs too, so they need none of their own."""
    first: dict[Path | None, Case] = {}
    return [
        case
        for case in cases
        if case.rows or not case.policy or first.setdefault(case.workspace, case) is case
    ]


def _commands(cases: Sequence[Case]) -> dict[tuple[str, ...], Path]:
    rules = ((case, rule) for case in cases for check in case.checks for rule in check.rules())
    return {
        rule.verify: Path(case.file or "").parent.absolute()
        for case, rule in rules
        if isinstance(rule, Verify)
    }
