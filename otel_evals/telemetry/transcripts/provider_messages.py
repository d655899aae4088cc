"""Reads the model's side of Anthropic's content blocks and of OpenAI's Responses items."""

from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.transcripts.transcript import (
    Transcript,
    TranscriptCall,
    TranscriptReply,
    TranscriptUsage,
    result_of,
)

_TEXT_BLOCKS = ("text", "output_text", "refusal")
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
_SILENT_BLOCKS = ("thinking", "redacted_thinking", "reasoning")
# Looking a tool's definition up is no call.
SILENT_ITEMS = ("tool_search_call", "tool_search_output", "mcp_list_tools", "compaction")


def add_content(transcript: Transcript, reply: TranscriptReply, content: Any, time: int = 0) -> None:
    """Adds an assistant message's content, which is text or a list of blocks, to `reply`."""
    if type(content) is str:
        reply.text += content
        return
    for block in fields.objects(content, "its content"):
        kind = fields.text(block.get("type"), "a block's type")
        if kind in _TEXT_BLOCKS or block.keys() == {"text"}:
            reply.text += fields.text(first(block, "text", "refusal"), "a block's text")
        elif kind in _CALL_BLOCKS:
            call_id, name = fields.text(block.get("id"), "an id"), fields.text(block.get("name"), "a name")
            transcript.add_call(reply, TranscriptCall(call_id, name, block.get("input"), time))
            reply.text = ""  # What comes before a call is no answer.
        elif kind.endswith("_tool_result"):  # The provider ran the tool.
            failed = str(fields.at(block, "content", "type")).endswith("_error")
            add_tool_result(transcript, block, time, failed=failed)
        elif kind not in _SILENT_BLOCKS:
            transcript.add_unknown("a block", kind, block)


def add_tool_result(transcript: Transcript, block: Json, time: int, *, failed: bool) -> TranscriptCall | None:
    """Adds one of Anthropic's result blocks, and returns its call."""
    call_id = fields.text(block.get("tool_use_id"), "a result's id")
    failed = failed or block.get("is_error") is True
    return transcript.add_result(call_id, result_of(block.get("content")), time, failed=failed)


def anthropic_usage(value: Any) -> TranscriptUsage | None:
    """Reads a reply's tokens. Anthropic's own count of the input leaves the cached ones out."""
    usage = fields.mapping(value, "the usage")
    keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    fresh, cached, written, output = (fields.count(usage.get(key), f"`{key}`") for key in keys)
    return TranscriptUsage(fresh + cached + written, output, cached, written) if usage else None


def add_call_item(
    transcript: Transcript, reply: TranscriptReply, item: Json, time: int = 0
) -> TranscriptCall:
    """Adds a Responses item whose type ends in `_call`. One with no `call_id` was run by the provider."""
    name = fields.text(item.get("name"), "a name") or str(item["type"]).removesuffix("_call")
    namespace = fields.text(item.get("namespace"), "a namespace")
    if namespace.startswith("mcp__"):
        name = f"{namespace.removesuffix('__')}__{name}"
    arguments = first(item, "arguments", "input", "action", "operation", "code", "queries")
    call_id = fields.text(first(item, "call_id", "id"), "an id")
    call = transcript.add_call(reply, TranscriptCall(call_id, name, arguments, time))
    reply.text = ""
    if "call_id" not in item and item["type"] not in ("function_call", "custom_tool_call"):
        failed = item.get("status") == "failed" or bool(item.get("error"))
        call.finish(first(item, "output", "outputs", "results", "error"), time, failed=failed)
    return call
