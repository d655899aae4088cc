"""Recognises producers in a trace whose instrumentation scopes were dropped, as MLflow and Phoenix do.

Many dialects speak only under their own scope. Without it a failed call could pass for a good one.
"""

from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.telemetry.records import Span

_KIND = "openinference.span.kind"
_OPENINFERENCE = "openinference.instrumentation."
_OTEL = "opentelemetry.instrumentation."


class _Fingerprint(Struct, frozen=True):
    """A kind of span that only one producer writes."""

    scope: str
    names: tuple[str, ...]
    """Globs, of which one fits the span's name."""
    key: str | None = None
    """An attribute that the span has."""
    value: str | None = None
    spreads: bool = False
    """The producer's other spans show nothing, so it takes every span of the trace that has no other."""

    def fits(self, span: Span) -> bool:
        if self.key is None:
            return True
        return self.key in span.attributes and self.value in (None, span.attributes[self.key])


_FINGERPRINTS = (
    _Fingerprint("agentscope", ("invoke_agent*",), "agentscope.agent.reply_id", spreads=True),
    _Fingerprint("codex", ("session_task.*",), "code.module.name", spreads=True),
    _Fingerprint("com.anthropic.claude_code", ("claude_code.*",)),
    _Fingerprint("gcp.vertex.agent", ("call_llm",), "gcp.vertex.agent.llm_request", spreads=True),
    _Fingerprint("gemini-cli", ("*",), "gen_ai.agent.name", "gemini-cli"),
    _Fingerprint("haystack", ("haystack.*",)),
    _Fingerprint("litellm", ("raw_gen_ai_request", "litellm_request")),
    _Fingerprint(
        "logfire.openai_agents",
        ("OpenAI Agents trace: *", "Agent run: *"),
        "logfire.msg_template",
        spreads=True,
    ),
    _Fingerprint("opencode", ("SessionPrompt.*", "SessionProcessor.*", "Tool.execute"), spreads=True),
    _Fingerprint("openlit.instrumentation.google_ai_studio", ("generate_content*",), "gen_ai.sdk.version"),
    _Fingerprint("openlit.instrumentation.langchain", ("execute_tool *",), "gen_ai.application_name"),
    _Fingerprint("openlit.", ("*",), "telemetry.sdk.name", "openlit", spreads=True),
    _Fingerprint("@traceloop/instrumentation-langchain", ("execute_tool *Tool",), "traceloop.span.kind"),
    _Fingerprint("@voltagent/core", ("llm:*", "tool.execution:*"), "span.type", spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}anthropic", ("*messages.*", "Messages*"), _KIND),
    _Fingerprint(f"{_OPENINFERENCE}bedrock", ("bedrock.*",), _KIND),
    _Fingerprint(f"{_OPENINFERENCE}bedrock", ("bedrock_agent.*",), _KIND, spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}beeai", ("*ChatModel",), "metadata.class_name", spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}beeai", ("tool.*.start-*", "agent.*.start-*"), "target", spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}claude_agent_sdk", ("ClaudeAgentSDK.*",), _KIND, spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}crewai", ("*kickoff*", "*._execute_core"), _KIND, spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}dspy", ("Predict*.*forward", "ReAct.*forward"), _KIND, spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}google_genai", ("GenerateContent*", "AsyncGenerateContent*"), _KIND),
    _Fingerprint(f"{_OPENINFERENCE}openai_agents", ("Agent workflow",), _KIND, spreads=True),
    _Fingerprint(f"{_OPENINFERENCE}smolagents", ("*.run",), "smolagents.max_steps", spreads=True),
    _Fingerprint(f"{_OTEL}agno", ("*.tool", "*.agent"), "gen_ai.system", "agno"),
    _Fingerprint(
        f"{_OTEL}google_genai", ("generate_content *",), "gen_ai.provider.name", "gemini", spreads=True
    ),
    _Fingerprint(
        f"{_OTEL}google_generativeai", ("generate_content *",), "gen_ai.provider.name", "gcp.gen_ai"
    ),
)


def with_scopes(spans: list[Span]) -> list[Span]:
    """Returns one trace's spans. If none has a scope, those of a known producer get its own back."""
    if not spans or spans[0].scope or any(span.scope for span in spans):
        return spans
    found = [next((one for one in _by_name(span.name) if one.fits(span)), None) for span in spans]
    if not any(found):
        return spans
    common = next((one.scope for one in found if one and one.spreads), "")
    return [replace(span, scope=one.scope if one else common) for span, one in zip(spans, found, strict=True)]


@lru_cache(4096)
def _by_name(name: str) -> tuple[_Fingerprint, ...]:
    return tuple(one for one in _FINGERPRINTS if any(fnmatchcase(name, glob) for glob in one.names))
