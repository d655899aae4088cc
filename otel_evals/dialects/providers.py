"""Interprets the words of the model providers' APIs, whichever instrumentation carries them."""

import re
from functools import lru_cache
from typing import Any, Literal

from otel_evals.dialects.values import as_name, at

Finish = Literal["asking", "final", "vague", "suspect", "unknown"]
"""What a finish reason says about tool calls.

asking   the reply asks for a tool
final    it asks for none
vague    the word is the same either way
suspect  we do not know the word, and it sounds like a call
unknown  we do not know the word
"""

_ASKING = frozenset({"toolcall", "toolcalls", "tooluse", "functioncall", "functioncalls"})
_FINAL = frozenset(
    {"stop", "stopped", "end", "endturn", "stopsequence", "eos", "eostoken", "complete", "finished", "done"}
    | {"length", "maxtokens", "maxoutputtokens", "modellength", "modelcontextwindowexceeded", "incomplete"}
    | {"contentfilter", "contentfiltered", "guardrailintervened", "refusal", "safety", "recitation"}
    | {"blocklist", "prohibitedcontent", "spii", "error", "failed", "cancelled", "malformedfunctioncall"}
    | {"endofturn", "normal", "maxlength", "tokenlimit"}
)
# The Responses API has only a status, and SDKs have words for a reason that they were not given.
_VAGUE = frozenset({"completed", "success", "unknown", "other", "none", "null", "unspecified"})
_SOUNDS_LIKE_A_CALL = re.compile(r"tool|function|call|action|exec|invo[kc]|command|search|pause|handoff|_use")
_NO_CALL = re.compile(
    r"reason|think|thought|image|audio|video|file|blob|uri|url|binary|source|cit[ae]|document|annotation"
    r"|^step|summary|compaction|cache|signature|guard|usage|^message$|^data-|json$"
)
# A pause for approval is no step, and a listing runs nothing.
_TOOL_TALK = re.compile(r"approval|list_tools|tool_reference|_(?:chunk|delta)s?$")
_ARGUMENT_KEYS = frozenset({"arguments", "args", "input"})
_PLAIN_KEYS = frozenset({"type", "id", "text", "content", "index"})

_HOSTED = re.compile(
    r"(?:\w+:)?"  # A gateway's name.
    r"(web_search|web_fetch|file_search|code_interpreter|code_execution|image_generation|tool_search"
    r"|google_search|google_maps|url_context|x_search)(?:_call|_preview|_retrieval|_\d[\d_]*)*"
)
_SOUNDS_HOSTED = re.compile(r"search|grounding|retrieval|brows|interpreter|fetch")
_KEYS_OF_OWN_TOOLS = ("parameters", "input_schema", "inputSchema", "description")
ANY_TOOL = "*"
"""Stands for the tools of a hosted MCP server, when the request does not name them."""


@lru_cache(maxsize=256)
def meaning_of_finish(reason: str) -> Finish:
    """Returns what one finish reason says. It may bear its enumeration's name, as in FinishReason.STOP."""
    lowered = reason.lower()
    word = re.sub(r"[^a-z]", "", lowered).rpartition("reason")[2]
    if word in _ASKING:
        return "asking"
    if word in _FINAL:
        return "final"
    if word in _VAGUE:
        return "vague"
    return "suspect" if _SOUNDS_LIKE_A_CALL.search(lowered) else "unknown"


def may_be_a_call(part: dict[str, Any]) -> bool:
    """Returns whether a part of a message, which we could not read, may stand for a tool call."""
    kind = as_name(part.get("type"))
    if kind is None:
        # Gemini and Bedrock tell a part's kind by its key.
        is_named_with_arguments = "name" in part and not _ARGUMENT_KEYS.isdisjoint(part)
        return is_named_with_arguments or any(may_hold_calls(key) for key, value in part.items() if value)
    kind = kind.lower()
    if _TOOL_TALK.search(kind):
        return False
    if _SOUNDS_LIKE_A_CALL.search(kind) or "arguments" in part or "input" in part:
        return True
    is_plain_text = part.keys() <= _PLAIN_KEYS and not isinstance(part.get("content"), dict | list)
    return not (is_plain_text or _NO_CALL.search(kind))


@lru_cache(maxsize=256)
def may_hold_calls(key: str) -> bool:
    """Returns whether a key of a message or a part sounds as if tool calls were under it."""
    key = key.lower()
    return bool(_SOUNDS_LIKE_A_CALL.search(key)) and not _TOOL_TALK.search(key)


def hosted_name(name: str) -> str | None:
    """Returns the one name of a tool that the provider runs, given any of its spellings; else None."""
    found = _HOSTED.fullmatch(name)
    return found[1] if found else None


def hosted_tools_in(definition: dict[str, Any]) -> list[str]:
    """Returns the names of the tools that this definition has the provider run."""
    kind = as_name(definition.get("type"))
    if kind in ("mcp", "mcp_toolset"):
        allowed = at(definition, "allowed_tools", "tool_names") or definition.get("allowed_tools")
        return [str(name) for name in allowed] if isinstance(allowed, list) else [ANY_TOOL]
    if kind in ("function", "custom") or any(map(definition.get, _KEYS_OF_OWN_TOOLS)):
        return []
    # Gemini has a key for each such tool. OpenLLMetry keeps only the name.
    keys = (re.sub(r"(?=[A-Z])", "_", key).lower() for key, value in definition.items() if value is not None)
    name = next(filter(None, map(hosted_name, (kind or "", str(definition.get("name")), *keys))), None)
    if name == "code_execution":
        # Anthropic's one tool makes calls under three names.
        return [name, "bash_code_execution", "text_editor_code_execution"]
    if name is None and kind and _SOUNDS_HOSTED.search(kind):
        name = as_name(definition.get("name")) or kind
    name = name or as_name(at(definition, "systemTool", "name"))  # Bedrock's own.
    return [name] if name else []


def is_item_id(call_id: str) -> bool:
    """Returns whether a request has the id of its Responses API item, which no result names."""
    return call_id.startswith("fc_")


def is_message_id(response_id: str) -> bool:
    """Returns whether this is the id of a reply from Anthropic, whose SDK traces each call itself."""
    return response_id.startswith("msg_")
