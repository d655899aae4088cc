"""Reads AgentScope, which records a tool's whole response and leaves a failed call's span unmarked."""

from otel_evals.dialects.spec import Dialect, Source

_RESULT = "gen_ai.tool.call.result"
_FAILURES = ("error", "interrupted", "denied")

DIALECT = Dialect(
    name="AgentScope",
    scopes=("agentscope",),
    tool={
        "result": (Source(_RESULT, ("content",)),),
        "failed": (Source(_RESULT, ("state",), lambda state: state in _FAILURES or None),),
    },
)
