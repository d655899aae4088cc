"""Lists each producer's keys for a conversation's id, its system prompt, and a provider's own history.

They are one table because callers add them to any producer's spans, as with `session.id`.
"""

import re
from typing import Any

from otel_evals.dialects.spec import Dialect, Source
from otel_evals.dialects.values import as_name, at, parsed, recorded
from otel_evals.telemetry.records import Span
from otel_evals.telemetry.transcripts.keys import SCOPE

SESSION_ID = "session.id"
_NO_ID = frozenset({"None", "null", "undefined", "00000000-0000-0000-0000-000000000000"})
_THREAD_KEYS = ("thread_id", "conversation_id", "session_id")
# Never `thread.id`, which is the operating system's, nor `mcp.session.id`, which is a connection's.
_IDS: tuple[str | Source, ...] = (
    "conversation.id",  # VoltAgent
    "gcp.vertex.agent.session_id",
    "gen_ai.thread.id",  # Azure AI Agents
    "mastra.metadata.threadId",
    "spring.ai.chat.client.conversation.id",
    *(f"ai.telemetry.metadata.{key}" for key in ("conversationId", "threadId", "chatId", "sessionId")),
    *(f"traceloop.association.properties.{key}" for key in _THREAD_KEYS),
    *(Source(f"langsmith.metadata.{key}", read=parsed) for key in _THREAD_KEYS),
    Source(SESSION_ID, read=parsed),  # MLflow encodes every value as JSON.
    "gen_ai.session.id",
    "gen_ai.conversation_id",
    "langwatch.thread.id",
    "mirascope.ops.session.id",
    "agno.session.id",
    "nat.conversation.id",  # NVIDIA's NeMo Agent Toolkit
    "trpc.go.agent.session_id",
    "langfuse.session.id",
    Source("langfuse.observation.metadata.thread_id", read=parsed),
    "lmnr.association.properties.session_id",
    Source("mlflow.trace.session", read=parsed),
    "scope.agentic.session",  # Monocle
)
_PREVIOUS_RESPONSE = (
    "gen_ai.request.previous_response.id",
    "gen_ai.request.previous_response_id",
    "gen_ai.openai.request.previous_response_id",
    "openai.request.previous_response_id",
)
_WHOLE_REQUESTS = (
    "llm.invocation_parameters",
    "input.value",
    "request_data",
    "mlflow.spanInputs",
    "langfuse.observation.model.parameters",
)
_PROVIDER_ID = re.compile(r"(?:conv|thread|resp)_[A-Za-z0-9]{20,}")


def as_conversation_id(value: Any) -> str | None:
    """Returns the id, or None for a mask or a printed null, which would join strangers' conversations."""
    name = as_name(recorded(value))
    return None if name in _NO_ID else name


def is_transcript(span: Span) -> bool:
    """Says whether the span was made from a transcript, which holds one whole conversation."""
    return span.scope.startswith(SCOPE)


def _previous_response(request: Any) -> Any:
    request = parsed(request)
    return at(request, "previous_response_id") or at(request, "conversation") or None


def _match_provider_id(value: Any) -> Any:
    """Matches the ids that OpenAI and Azure give to the conversations that they keep."""
    return _PROVIDER_ID.fullmatch(as_name(value) or "")


_INSTRUCTIONS: tuple[str | Source, ...] = (
    "gen_ai.system_instructions",
    "gen_ai.request.instructions",
    "agent.instructions",
    "system_prompt",
    Source("gcp.vertex.agent.llm_request", ("config", "system_instruction")),
    *(Source(key, (name,)) for key in ("ai.prompt", *_WHOLE_REQUESTS) for name in ("system", "instructions")),
)

DIALECT = Dialect(
    name="Conversations",
    signs=("",),
    model={
        "instructions": _INSTRUCTIONS,
        "kept_history": (
            *_PREVIOUS_RESPONSE,
            "gen_ai.thread.id",
            Source("gen_ai.conversation.id", read=_match_provider_id),
            *(Source(key, read=_previous_response) for key in _WHOLE_REQUESTS),
        ),
    },
    agent={"instructions": _INSTRUCTIONS},
    common={"conversation": _IDS},
)
