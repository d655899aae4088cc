"""Recognises how frameworks word a pause for the user's approval of a call, and the user's denial."""

import re
from typing import Any

from otel_evals.dialects.values import at
from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.telemetry.records import Attributes, Span

# LangGraph, Pydantic AI and Strands pause by raising an exception.
_PAUSE_EXCEPTION = lazy_regex(
    r"(?:[\w.]+\.)?(?:(?:Graph|Node)Interrupt|InterruptException|\w*ApprovalRequired\w*|CallDeferred"
    r"|(?:Human|User)(?:Input|Feedback|Confirmation)(?:Required|Pending)\w*)\b"
)
_PAUSE_RESULT = lazy_regex(r"This tool call requires (?:confirmation|approval)")
_PAUSE_FINISHES = ("interrupt", "suspended")
_DENIAL = lazy_regex(
    r"(?:error: |\[Operation Cancelled\] Reason: )?(?:the |this )?(?:"
    r"user (?:has )?(?:rejected|denied|declined|cancell?ed|did not (?:approve|allow)"
    r"|doesn't want to proceed with)(?: to (?:run|execute|approve|allow))? "
    r"(?:the |this )?(?:tool|function|call|execution|action|permission)"
    r"|(?:(?:permission|approval) )?(?:denied|rejected|declined) by (?:the )?user"
    r"|(?:tool|function)(?: call| execution| use| invocation)*(?: [\"'`][\w.-]+[\"'`])? "
    r"(?:was |is |has been )?(?:not approved|denied|rejected|declined|cancell?ed)"
    r"|execution[- ]denied)",
    re.IGNORECASE,
)
_LONGEST_PHRASE = 200


def raised_a_pause(span: Span, values: Attributes) -> bool:
    """Says whether the span's exception only stops the agent until the user decides."""
    texts = (values.get("exception:exception.type"), values.get("error.type"), span.status_message)
    return any(type(text) is str and _PAUSE_EXCEPTION.match(text[:_LONGEST_PHRASE]) for text in texts)


def ended_in_a_pause(values: Attributes) -> bool:
    """Says whether an agent's span reports that it stopped to ask for approval."""
    last = at(values.get("gen_ai.output.messages"), -1)
    finishes = (values.get("gen_ai.choice:finish_reason"), at(last, "finish_reason"))
    return (
        any(finish in _PAUSE_FINISHES for finish in finishes)
        or str(at(last, "parts", -1, "type")).endswith(("approval_request", "approval-request"))
        # Pydantic AI returns the calls that wait as its result.
        or bool(at(values.get("final_result"), "approvals"))
    )


def has_spans_for_pauses(span: Span) -> bool:
    """Says whether the producer writes a pause as a successful tool span with no result."""
    return "openai_agents" in span.scope.replace("-", "_")


def asks_for_approval(result: Any) -> bool:
    """Says whether a call's result is a request for approval, as ADK returns one."""
    return _PAUSE_RESULT.match(_text_of(result)) is not None


def is_denial(result: Any) -> bool:
    """Says whether a call's result is a framework's note that the user refused the call."""
    return _DENIAL.match(_text_of(result)) is not None


def _text_of(result: Any) -> str:
    if type(result) is dict:
        note = result.get("message") if result.get("approved") is False else None
        result = note or result.get("error") or result.get("type")
    return result[:_LONGEST_PHRASE] if type(result) is str else ""
