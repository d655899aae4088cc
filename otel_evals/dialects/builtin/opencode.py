"""Reads OpenCode's telemetry. It uses the Vercel AI SDK, and exits before its root span is sent."""

import json

from otel_evals.dialects.builtin.vercel import OPERATION
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import at

_SWITCH = 'set "experimental": {"openTelemetry": true} in opencode.json'
_NAME = "opencode"
_RESULT = "ai.toolCall.result"


def _with_telemetry(own: str) -> str:
    """Adds the switch to the user's own settings. Settings with comments are left as they are."""
    try:
        settings = json.loads(own or "{}")
        settings.setdefault("experimental", {})["openTelemetry"] = True
    except (ValueError, AttributeError, TypeError):
        return own
    return json.dumps(settings)


DIALECT = Dialect(
    name="OpenCode",
    scopes=("opencode",),
    markers=(
        Marker("tool", span="Tool.execute"),
        Marker("other", {OPERATION: ("ai.streamText", "ai.generateText")}),
    ),
    tool={
        "name": ("tool.name",),
        "call_id": ("tool.call_id",),
        "result": (Source(_RESULT, read=lambda result: at(result, "output")),),
        "exit_code": (Source(_RESULT, ("metadata", "exit")),),
    },
    model={
        # The call that writes the session's title is offered no tools.
        "aside": (
            Source("ai.prompt.messages", whole=True, read=lambda v: "ai.prompt.tools" not in v or None),
        ),
    },
    common={"agent": (Source("session.id", read=lambda _: _NAME),)},
    settings={
        **content_setting(_SWITCH),
        "model_calls": _SWITCH,
        "tokens": _SWITCH,
        "end": f"set OTEL_BSP_SCHEDULE_DELAY=50, since it exits without flushing, and {_SWITCH}",
    },
    switches={"OPENCODE_CONFIG_CONTENT": _with_telemetry},
    profile=_NAME,
    rootless=True,
)
