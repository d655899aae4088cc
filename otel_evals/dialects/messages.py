"""One reader for messages in the shapes of GenAI, the model providers, LangChain, Vercel and Genkit."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json

from otel_evals.dialects.values import PLACEHOLDERS, as_name, at, is_gemini_failure, only_value, parsed

_ROLES = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "model": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_CONTAINERS = ("messages", "contents", "replies", "generations", "new_message", "inputs", "outputs")
_ALTERNATIVES = ("choices", "candidates")
_TEXT_TYPES = frozenset({"text", "input_text", "output_text", "refusal"})
_CALL_TYPES = frozenset(
    {"tool_call", "tool-call", "tool_use", "function_call", "function", "custom_tool_call"}
    | {"server_tool_call", "server_tool_use", "mcp_tool_use"}
)
_RESULT_TYPES = frozenset(
    {"tool_call_response", "tool-result", "tool_result", "function_call_output", "custom_tool_call_output"}
    | {"server_tool_call_response", "web_search_tool_result", "mcp_tool_result"}
)
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "tool_call", "toolRequest")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult", "tool_call_result", "toolResponse")
_ID_KEYS = ("call_id", "toolCallId", "toolUseId", "tool_use_id", "tool_call_id", "id", "ref")
_NAME_KEYS = ("name", "toolName", "tool_name", "tool.name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "tool.args", "server_tool_call")
_VALUE_KEYS = ("response", "result", "output", "content", "server_tool_call_response")
# opentelemetry-instrumentation-openai-agents-v2 writes a call's repr() as a text part.
_CALL_REPR = re.compile(r"ResponseFunctionToolCall\(.*call_id='([^']*)', name='([^']*)'", re.DOTALL)
_DEEPEST = 8


class Request(Struct, gc=False, tag_field="type", tag="tool_call", forbid_unknown_fields=True):
    """A model's request for a tool. Only a span or a result shows that it ran."""

    id: str | None
    name: Annotated[str, Meta(min_length=1)]
    arguments: Any = None
    """As recorded: often JSON text."""


class Result(Struct, gc=False):
    id: str | None
    name: str | None
    value: Any
    failed: bool = False


class Message(Struct, gc=False):
    role: str
    text: str | None
    """What follows the last request or result, since earlier text is no answer."""
    requests: list[Request]
    results: list[Result]
    finish: str | None = None


class _UsualRequests(Struct, gc=False):
    role: Literal["assistant"]
    parts: Annotated[list[Request], Meta(min_length=1)]
    finish_reason: str | None = None


_decode_usual_requests = json.Decoder(tuple[_UsualRequests]).decode


def read_reply(value: Any) -> list[Message] | None:
    """A model's reply. Most are one GenAI message of requests, which msgspec reads three times faster."""
    try:
        (usual,) = _decode_usual_requests(value)
    except (ValueError, TypeError, RecursionError):
        return read_messages(value, "assistant") or None
    return [Message("assistant", None, usual.parts, [], usual.finish_reason)]


def read_prompt(value: Any) -> list[Message] | None:
    return read_messages(value, "user") or None


def read_messages(value: Any, role: str) -> list[Message]:
    """The messages in an attribute's value; none when it holds something else.

    `role` is for content that names none.
    """
    messages: list[Message] = []
    _collect(parsed(value), role, messages, _DEEPEST)
    return messages


def text_message(text: Any, role: str) -> list[dict[str, Any]] | None:
    """Bare text in a shape that `read_messages` knows."""
    return [{"role": role, "parts": [{"type": "text", "content": text}]}] if isinstance(text, str) else None


def _collect(value: Any, role: str, messages: list[Message], depth: int) -> None:
    if not depth:
        return
    if type(value) is list:
        if len(value) == 2 and type(value[1]) is str and _is_one_of(value[0], _ROLES):
            # LangChain takes a message as a pair of role and text.
            value = [{"role": value[0], "content": value[1]}]
        for item in value:
            _collect(item, role, messages, depth - 1)
    elif type(value) is dict:
        if "role" in value or "parts" in value:
            messages.append(_message(value, role))
        elif (inner := _contents(value)) is not None:
            before = len(messages)
            _collect(inner, role, messages, depth - 1)
            if len(messages) > before:
                messages[-1].finish = messages[-1].finish or _finish(value)
        elif _is_message(value):
            messages.append(_message(value, role))
        else:
            message = Message(role, None, [], [])
            if _add_part(value, message):
                messages.append(message)


def _contents(container: dict[str, Any]) -> Any:
    """What a wrapper around messages holds, or None if this is no wrapper."""
    for key in _CONTAINERS:
        if key in container:
            return container[key]
    for key in _ALTERNATIVES:
        if key in container:
            return at(container, key, 0)
    if isinstance(container.get("output"), list) and container.get("object") == "response":
        return container["output"]
    # LangChain serialises under `kwargs` or `data`; Gemini nests under `content`.
    for key in ("message", "kwargs", "data", "content"):
        if isinstance(container.get(key), dict) and not _is_one_of(container.get("type"), _RESULT_TYPES):
            return container[key]
    return None


def _is_one_of(value: Any, names: Any) -> bool:
    return type(value) is str and value in names


def _is_message(value: dict[str, Any]) -> bool:
    if _is_one_of(value.get("type"), _ROLES):
        return "content" in value
    return "tool_calls" in value or ("type" not in value and isinstance(value.get("content"), list))


def _finish(value: dict[str, Any]) -> str | None:
    return as_name(value.get("finish_reason") or value.get("finishReason") or value.get("stop_reason"))


def _message(value: dict[str, Any], default_role: str) -> Message:
    said = str(value.get("role") or value.get("type") or default_role)
    message = Message(_ROLES.get(said, said), None, [], [], _finish(value))
    content = value.get("parts") or value.get("contents") or value.get("content")
    if type(content) is list:
        for part in content:
            if type(part) is dict:
                _add_part(part, message)
            else:
                _add_text(part, message)
    elif type(content) is dict and not _add_part(content, message):
        _collect_nested(content, message)
    else:
        _add_text(value.get("content"), message)
    if message.role == "tool" and not message.results:
        failed = value.get("status") == "error"
        result = content if message.text is None else message.text
        message.results.append(
            Result(_first_name(value, _ID_KEYS), as_name(value.get("name")), result, failed)
        )
        message.text = None
    elif "parts" not in value or "tool_calls" in value:
        _add_listed_calls(value, message)
    return message


def _collect_nested(content: dict[str, Any], message: Message) -> None:
    """ADK's events put a whole Gemini message where the text belongs."""
    parts = content.get("parts")
    for part in parts if isinstance(parts, list) else ():
        if isinstance(part, dict):
            _add_part(part, message)


def _add_listed_calls(value: dict[str, Any], message: Message) -> None:
    calls = parsed(value.get("tool_calls")) or value.get("function_call") or []
    if "function_call_name" in value:
        calls = {"name": value["function_call_name"], "arguments": value.get("function_call_arguments_json")}
    # LangChain lists an Anthropic call both in the content and here.
    known = {request.id for request in message.requests if request.id}
    for call in calls if isinstance(calls, list) else [calls]:
        call = only_value(call, "tool_call")
        if isinstance(call, dict) and _first_name(call, _ID_KEYS) not in known:
            _add_request(call, message)


def _add_part(part: dict[str, Any], message: Message) -> bool:
    """Add what one part holds, and say whether it was one."""
    kind = part.get("type")
    if type(kind) is not str:
        return _add_keyed_part(part, message)
    if kind in _CALL_TYPES:
        _add_request(part, message)
    elif kind in _TEXT_TYPES:
        _add_text(part.get("content", part.get("text")), message)
    elif kind in _RESULT_TYPES:
        _add_result(part, message)
    elif kind.endswith("_call"):
        _add_built_in_call(part, kind, message)
    elif kind.endswith("_call_output"):
        _add_result(part, message)
    else:
        return False
    return True


def _add_built_in_call(item: dict[str, Any], kind: str, message: Message) -> None:
    """The Responses API's own tools, such as web_search_call. With no call_id, the provider ran it."""
    call_id, name = _first_name(item, _ID_KEYS), as_name(item.get("name")) or kind.removesuffix("_call")
    message.requests.append(
        Request(call_id, name, _first(item, ("arguments", "action", "operation", "code")))
    )
    if "call_id" not in item:
        failed = item.get("status") == "failed" or bool(item.get("error"))
        message.results.append(Result(call_id, name, _first(item, ("output", "outputs", "results")), failed))
    message.text = None


def _add_keyed_part(part: dict[str, Any], message: Message) -> bool:
    """Gemini, Bedrock, Haystack and OpenInference tell a part's kind by its key."""
    for keys, add in ((_CALL_KEYS, _add_request), (_RESULT_KEYS, _add_result)):
        for key in keys:
            if isinstance(part.get(key), dict):
                add(part[key], message)
                return True
    if "tool.name" in part:
        _add_request(part, message)
    elif isinstance(inner := part.get("message_content"), dict):
        if inner.get("type") in ("text", None):
            _add_text(inner.get("text"), message)
    elif "text" in part and part.keys() <= {"text", "thought", "thoughtSignature", "thought_signature"}:
        if not part.get("thought"):
            _add_text(part["text"], message)
    else:
        return False
    return True


def _add_text(text: Any, message: Message) -> None:
    if type(text) is not str or text in PLACEHOLDERS:
        return
    if call := _CALL_REPR.match(text):
        message.requests.append(Request(call[1], call[2], None))
    elif message.text and message.role == "user":
        message.text += "\n" + text
    else:
        message.text = (message.text or "") + text


def _add_request(call: dict[str, Any], message: Message) -> None:
    function = call.get("function")
    body = function if type(function) is dict else call
    if name := _first_name(body, _NAME_KEYS):
        message.requests.append(Request(_first_name(call, _ID_KEYS), name, _first(body, _ARGUMENT_KEYS)))
        message.text = None


def _add_result(part: dict[str, Any], message: Message) -> None:
    value = _first(part, _VALUE_KEYS)
    failed = part.get("status") == "error" or any(part.get(key) is True for key in ("is_error", "error"))
    if isinstance(value, dict) and value.keys() == {"type", "value"}:
        failed, value = failed or str(value["type"]).startswith("error"), value["value"]
    failed = failed or ("type" not in part and is_gemini_failure(part.get("response")))
    origin = part["origin"] if isinstance(part.get("origin"), dict) else part
    # Gemini takes only an object as a response, so frameworks wrap anything else.
    value = only_value(value, "result", "output")
    message.results.append(
        Result(_first_name(origin, _ID_KEYS), _first_name(origin, _NAME_KEYS), value, failed)
    )
    if message.role == "assistant":
        message.text = None


def _first(mapping: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def _first_name(mapping: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return as_name(_first(mapping, keys))
