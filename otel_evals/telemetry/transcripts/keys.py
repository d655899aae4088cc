"""Names the attributes in which a transcript's spans say what the GenAI conventions have no key for."""

SCOPE = "otel_evals.transcript"
"""The start of their instrumentation scope, which ends with the format's module name."""

# On the resource.
RUN_ID = "otel_evals.transcript.id"
TURN = "otel_evals.attempt.turn"
UNTIMED = "otel_evals.transcript.untimed"
"""The spans' times give only their order."""
HAS_EARLIER_TURNS = "otel_evals.transcript.has_earlier_turns"

GAPS = "otel_evals.transcript.gaps"
"""On a turn's root span, what the file lacks of that turn."""
CUT_RESULT = "otel_evals.transcript.cut_result"
"""On a tool span, a result of which the agent kept only part."""

CUT_OFF = "the transcript stops before the agent finished"
"""The one gap that means a missing end."""
