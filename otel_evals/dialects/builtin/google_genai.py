"""Reads the spans of Google's Gen AI client, of which one may cover a whole tool loop."""

from typing import Any

from otel_evals.dialects.builtin.genai import NAME, OPERATION
from otel_evals.dialects.messages import Message, Request, read_messages
from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import at, is_gemini_failure, parsed, recorded
from otel_evals.telemetry.records import Attributes

_OUTPUT, _HISTORY = "output.value", "automatic_function_calling_history"
_LISTED = "message.tool_calls."
_HIDDEN = "the reply is hidden, and Gemini's finish reason does not say whether tools were called"
_UNSEEN = (
    "this instrumentation does not record the tools that Gemini's client runs by itself "
    "(opentelemetry-instrumentation-google-genai does)"
)
_OWN_LOOP = "turn automatic function calling off, so that each model call has a span"


def _with_failures(value: Any) -> Any:
    """Returns the messages with each failed result marked.

    The GenAI shape has no place for a failure, but Gemini's own envelope is still inside it.
    """
    messages = parsed(value)
    if not isinstance(messages, list):
        return None
    return [
        {**message, "parts": [_flagged(part) for part in parts]}
        if isinstance(message, dict) and isinstance(parts := message.get("parts"), list)
        else message
        for message in messages
    ]


def _flagged(part: Any) -> Any:
    is_failure = isinstance(part, dict) and is_gemini_failure(part.get("response"))
    return {**part, "is_error": True} if is_failure else part


def _whole_loop(response: Any) -> list[dict[str, Any]] | None:
    """Returns the calls and results since the user spoke, and then the last reply."""
    rounds: list[Message] = []
    for message in read_messages(at(response, _HISTORY), "user"):
        # A stream repeats the history from its start with every round.
        if message.role == "user" and not message.results:
            rounds.clear()
        else:
            rounds.append(message)
    ran = [request for message in rounds for request in message.requests]
    last = read_messages(at(response, "candidates", 0), "assistant")
    # A stream's last reply also repeats the calls of the earlier ones.
    if last and last[0].requests[: len(ran)] == ran:
        del last[0].requests[: len(ran)]
    return _with_call_ids([*rounds, *last]) or None


def _with_call_ids(messages: list[Message]) -> list[dict[str, Any]]:
    """Returns the messages with call ids. Gemini gives none: the nth result answers the nth request."""
    numbered, asked, answered = [], 0, 0
    for message in messages:
        parts = [_call(asked + n, request) for n, request in enumerate(message.requests)]
        parts += [
            {"type": "tool_result", "id": str(answered + n), "result": r.value, "is_error": r.failed}
            for n, r in enumerate(message.results)
        ]
        asked, answered = asked + len(message.requests), answered + len(message.results)
        numbered.append({"role": message.role, "parts": [*parts, {"type": "text", "text": message.text}]})
    return numbered


def _call(number: int, request: Request) -> dict[str, Any]:
    return {"type": "tool_call", "id": str(number), "name": request.name, "arguments": request.arguments}


def _omission(values: Attributes) -> str | None:
    return _HIDDEN if recorded(values[_OUTPUT]) is None else None


def _unseen_loop(values: Attributes) -> str | None:
    """Returns a gap's message if the client may have run tools unseen.

    A call or a result among the messages shows that the application runs the tools itself.
    """
    keys = ("gen_ai.output.messages", "gen_ai.input.messages")
    messages = (message for key in keys for message in read_messages(values.get(key), "user"))
    return None if any(message.requests or message.results for message in messages) else _UNSEEN


def _unseen_loop_if_offered(values: Attributes) -> str | None:
    """Returns what `_unseen_loop` does, unless the recorded content shows that no tool was on offer."""
    has_no_tools = "gen_ai.input.messages" in values and "gen_ai.tool.definitions" not in values
    return None if has_no_tools else _unseen_loop(values)


DIALECT = Dialect(
    name=NAME,
    scopes=("opentelemetry.instrumentation.google_genai",),
    markers=(Marker("model", {OPERATION: "generate_content"}, vague_finish=True, runs_tools=True),),
    model={"prompt": (Source("gen_ai.input.messages", read=_with_failures),)},
    settings={"model_calls": _OWN_LOOP, "tokens": _OWN_LOOP},
)

OPENINFERENCE = Dialect(
    name="OpenInference",
    scopes=("openinference.instrumentation.google_genai",),
    markers=(
        Marker("agent", {_OUTPUT: f"*{_HISTORY}*function_response*"}, runs_tools=True),
        Marker("agent", {f"{_LISTED}0.tool_call.function.name": "*"}, runs_tools=True),
    ),
    model={"omission": (Source(_OUTPUT, read=_omission, whole=True),)},
    agent={
        "reply": (
            Source(_OUTPUT, read=_whole_loop),
            # This list outlives hidden outputs, but may include the calls of a chat's earlier turns.
            Source(_LISTED, read=lambda calls: [{"role": "assistant", "tool_calls": calls}]),
            "llm.output_messages.",
        ),
    },
    settings={"model_calls": _OWN_LOOP, "tokens": _OWN_LOOP},
)

OPENLIT = Dialect(
    name="OpenLIT",
    scopes=("openlit.instrumentation.google_ai_studio",),
    model={"omission": (Source(OPERATION, read=_unseen_loop, whole=True),)},
)

OPENLLMETRY = Dialect(
    name="OpenLLMetry",
    scopes=("opentelemetry.instrumentation.google_generativeai",),
    model={"omission": (Source(OPERATION, read=_unseen_loop_if_offered, whole=True),)},
)
