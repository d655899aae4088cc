"""Names the attributes with which `otel-evals run` marks an attempt in the telemetry that it stores.

Stores outlive releases, so these names never change.
"""

ATTEMPT_ID = "otel_evals.attempt.id"
"""On the resource of everything that the attempt sent, and of its own records. It is the run's id."""

TURN = "otel_evals.attempt.turn"
"""Beside ATTEMPT_ID when the command is started once a turn: the turn's number, from 1."""

EVENT = "otel_evals.attempt"
"""The name of the log record, with no trace id, that describes the attempt. It has the keys below."""

CASE = "test.case.name"
INPUT = "otel_evals.attempt.input"
STDOUT = "otel_evals.attempt.stdout"
FAILURE = "otel_evals.attempt.failure"
"""One line on the crash or time-out. Absent when the process ended well."""
REFUSED = "otel_evals.attempt.refused"
"""Why a request of the attempt was refused for good, if one was."""
STDERR = "otel_evals.attempt.stderr"
"""The end of standard error, beside FAILURE."""
UNFINISHED = "otel_evals.attempt.unfinished"
"""Present in the record that is written when the attempt is planned."""
RECORD = "otel_evals.attempt.record"
"""A `model.attempt.AttemptRecord` as JSON."""
