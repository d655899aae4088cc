"""Reads what the spans of a transcript add to the GenAI conventions."""

from typing import get_args

from otel_evals.dialects.builtin.codex import exit_code_in, tools_in_code
from otel_evals.dialects.builtin.genai import OPERATION
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import Partial
from otel_evals.model.run import Evidence
from otel_evals.telemetry.transcripts.keys import CUT_RESULT, SCOPE

_NAME = "Transcript"
_SETTINGS: dict[Evidence, str] = dict.fromkeys(
    get_args(Evidence), "check the agent's telemetry instead, since this transcript does not hold it"
)

DIALECT = Dialect(
    name=_NAME,
    scopes=(SCOPE,),
    markers=(
        Marker("tool", {OPERATION: "execute_tool"}, naming=r"execute_tool (.+)"),
        Marker("model", {OPERATION: "chat"}),
        Marker("agent", {OPERATION: "invoke_agent"}),
    ),
    tool={"result": (Source(CUT_RESULT, read=Partial),)},
    settings={**_SETTINGS, "end": "check the transcript again once the agent has finished"},
)

CODEX = Dialect(
    name=_NAME,
    scopes=(f"{SCOPE}.codex",),
    tool={
        "exit_code": tuple(Source(key, read=exit_code_in) for key in ("gen_ai.tool.call.result", CUT_RESULT)),
        "inner_tools": (Source("gen_ai.tool.call.arguments", read=tools_in_code),),
    },
)
