"""Gives new ids to traces whose ids are taken. An agent that seeds `random` repeats them at each start."""

import secrets

from otel_evals.receiver import request_edits
from otel_evals.receiver.request import Export
from otel_evals.runner.attempts import Attempt
from otel_evals.telemetry.records import Batch


class ReusedIds:
    """Keeps the traces of different attempts and turns apart in the store."""

    def __init__(self) -> None:
        self._owners: dict[str, Attempt] = {}
        self._stored_as: dict[tuple[Attempt, int, str], str] = {}

    def replaced(self, export: Export, batch: Batch, attempt: Attempt, turn: int) -> Export:
        """Returns the request, of which `batch` is the content, with no trace id that another has used."""
        new_ids = {}
        for old in {record.trace_id for records in (batch.spans, batch.logs) for record in records} - {""}:
            key = attempt, turn, old
            if key not in self._stored_as:
                self._stored_as[key] = secrets.token_hex(16) if self._is_taken(old, batch, attempt) else old
            if self._stored_as[key] != old:
                new_ids[old] = self._stored_as[key]
        return request_edits.with_trace_ids(export, new_ids) if new_ids else export

    def _is_taken(self, trace_id: str, batch: Batch, attempt: Attempt) -> bool:
        if self._owners.setdefault(trace_id, attempt) is not attempt:
            return True
        # A later turn may really continue a trace, but then its spans have new ids.
        earlier = (span for turn in attempt.received.values() for span in turn.spans)
        used = {span.span_id for span in earlier if span.trace_id == trace_id}
        return any(record.span_id in used for records in (batch.spans, batch.logs) for record in records)
