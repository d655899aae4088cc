"""Reads Haystack's own keys."""

from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import is_true

_SWITCH = "set HAYSTACK_CONTENT_TRACING_ENABLED=true"
_INPUTS = ("haystack.agent.step.llm.input", "haystack.component.input")
_OUTPUTS = ("haystack.agent.step.llm.output", "haystack.component.output")


def _meta(*path: str) -> tuple[Source, ...]:
    return tuple(Source(key, ("replies", 0, "meta", *path)) for key in _OUTPUTS)


DIALECT = Dialect(
    name="Haystack",
    signs=("haystack.",),
    scopes=("haystack",),
    markers=(
        Marker("tool", span="haystack.agent.step.tool"),
        Marker("model", span="haystack.agent.step.llm"),
        Marker("model", {"haystack.component.type": "*ChatGenerator"}),
        Marker("agent", span="haystack.agent.run"),
        Marker("workflow", span="haystack.*pipeline.run"),
    ),
    tool={
        "name": ("haystack.tool.name",),
        "arguments": ("haystack.agent.step.tool.input",),
        "result": ("haystack.agent.step.tool.output",),
        "failed": (Source("haystack.tool.error", read=is_true),),
    },
    model={
        "model": _meta("model"),
        "prompt": _INPUTS,
        "reply": _OUTPUTS,
        "finish": _meta("finish_reason"),
        "input_tokens": _meta("usage", "prompt_tokens") + _meta("usage", "input_tokens"),
        "output_tokens": _meta("usage", "completion_tokens") + _meta("usage", "output_tokens"),
    },
    agent={
        "prompt": ("haystack.agent.input",),
        "reply": ("haystack.agent.output",),
        "offered": ("haystack.agent.tools",),
    },
    settings={**content_setting(_SWITCH), "tokens": _SWITCH},
    switches={"HAYSTACK_CONTENT_TRACING_ENABLED": "true"},
)
