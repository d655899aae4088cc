"""Reads messages in the shapes of GenAI, the model providers, LangChain, Vercel and Genkit."""

import re
from copy import copy
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json

from otel_evals.dialects.providers import hosted_name, may_be_a_call, may_hold_calls
from otel_evals.dialects.values import (
    MASK_INITIALS,
    as_name,
    at,
    is_gemini_failure,
    only_value,
    parsed,
    recorded,
)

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
    # Llama's, GLM's, and those of clients that spell the role in their own way.
    **dict.fromkeys(("ipython", "observation", "tool_result", "toolResult", "function_result"), "tool"),
}
_CONTAINERS = ("messages", "contents", "replies", "generations", "new_message", "inputs", "outputs")
_ALTERNATIVES = ("choices", "candidates")
_TEXT_TYPES = frozenset({"text", "input_text", "output_text", "refusal"})
_CALL_TYPES = frozenset(
    {"tool_call", "tool-call", "tool_use", "function_call", "function", "custom_tool_call"}
)
_HOSTED_CALL_TYPES = frozenset({"server_tool_call", "server_tool_use", "mcp_tool_use", "builtin-tool-call"})
_RESULT_TYPES = frozenset(
    {"tool_call_response", "tool-result", "tool-error", "tool_result", "server_tool_call_response"}
    | {"toolresult", "toolResult"}
)
_RESULT_SUFFIXES = ("_call_output", "_tool_result", "-tool-return")
_UNFINISHED = ("in_progress", "searching", "interpreting", "generating", "calling")
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "tool_call", "toolRequest")
_OTHER_LISTS_OF_CALLS = ("toolCalls", "functionCall", "functionCalls", "function_calls", "toolRequests")
_USUAL_KEYS = frozenset(
    {"role", "type", "id", "name", "parts", "content", "contents", "finish_reason", "tool_calls", "tools"}
    | {"function_call", "refusal", "annotations", "invalid_tool_calls"}
)
"""The keys of a message that are read elsewhere, or hold no call that could run."""
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult", "tool_call_result", "toolResponse")
_ID_KEYS = ("call_id", "toolCallId", "toolUseId", "tool_use_id", "tool_call_id", "id", "ref")
_NAME_KEYS = ("name", "toolName", "tool_name", "tool.name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "tool.args")
_HOSTED_ARGUMENT_KEYS = (*_ARGUMENT_KEYS, "action", "operation")
_ITEM_KEYS = frozenset(
    {"type", "status", "error", "output", "outputs", "result", "results", "container_id", "server_label"}
    | {*_ID_KEYS, *_NAME_KEYS, "server_tool_call"}
)
"""What a provider's item holds besides the arguments of its call."""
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
    """What a message says that a tool returned."""

    id: str | None
    name: str | None
    value: Any
    failed: bool = False


class Message(Struct, gc=False):
    """One message of a prompt or a reply."""

    role: str
    text: str | None
    """What follows the last request or result, since earlier text is no answer."""
    requests: list[Request]
    results: list[Result]
    finish: str | None = None
    unread: int = 0
    """How many of its parts we do not understand, and may be tool calls."""


class _UsualRequests(Struct, gc=False):
    role: Literal["assistant"]
    parts: Annotated[list[Request], Meta(min_length=1)]
    finish_reason: str | None = None


_decode_usual_requests = json.Decoder(tuple[_UsualRequests]).decode


def read_reply(value: Any) -> list[Message] | None:
    """Reads a model's reply. Most are one GenAI message of requests, which has a faster decoder."""
    if type(value) is str and '"tool_call"' in value:
        try:
            (usual,) = _decode_usual_requests(value)
            return [Message("assistant", None, usual.parts, [], usual.finish_reason)]
        except (ValueError, RecursionError):
            pass
    return read_messages(value, "assistant") or None


def read_prompt(value: Any) -> list[Message] | None:
    return read_messages(value, "user") or None


def read_messages(value: Any, role: str) -> list[Message]:
    """Returns the messages in an attribute's value, or none when it holds something else.

    `role` is for content that names none.
    """
    messages: list[Message] = []
    _collect(parsed(value), role, messages, _DEEPEST)
    return messages


def continued(prompt: list[Message], items: list[Any]) -> list[Message]:
    """Returns the messages of a prompt whose list has these further items."""
    messages = [*prompt[:-1], copy(prompt[-1])]  # A message may amend the one before it.
    _collect(items, "user", messages, _DEEPEST)
    return messages


def text_message(text: Any, role: str) -> list[dict[str, Any]] | None:
    """Returns bare text in a shape that `read_messages` knows."""
    return [{"role": role, "parts": [{"type": "text", "content": text}]}] if isinstance(text, str) else None


def _collect(value: Any, role: str, messages: list[Message], depth: int) -> None:
    if not depth:
        return
    if type(value) is list:
        _collect_list(value, role, messages, depth)
    elif type(value) is dict:
        if "role" in value or "parts" in value:
            _add_message(value, role, messages)
        elif value.get("object") == "response" and isinstance(value.get("output"), list):
            _collect_items(value["output"], role, messages)
        elif (inner := _contents(value)) is not None:
            before = len(messages)
            _collect(inner, role, messages, depth - 1)
            if len(messages) > before:
                messages[-1].finish = messages[-1].finish or _finish(value)
        elif _is_message(value):
            _add_message(value, role, messages)
        elif _add_part(value, message := Message(role, None, [], [])):
            messages.append(message)


def _collect_list(items: list[Any], role: str, messages: list[Message], depth: int) -> None:
    if len(items) == 2 and type(items[1]) is str and _is_one_of(items[0], _ROLES):
        # LangChain takes a message as a pair of role and text.
        items = [{"role": items[0], "content": items[1]}]
    for item in items:
        if type(item) is dict and "role" in item and depth:
            if message := _plain_text_message(item):
                messages.append(message)
            else:
                _add_message(item, role, messages)
        else:
            _collect(item, role, messages, depth)


def _plain_text_message(value: dict[str, Any]) -> Message | None:
    """Returns a GenAI message that is one piece of ordinary text, as most are, or else None."""
    try:
        (part,), role, finish = value["parts"], value["role"], value.get("finish_reason")
        text = part["content"]
        # Masks begin so, and so do the calls that `_add_text` finds in text.
        is_plain = part["type"] == "text" and type(text) is str and text[0] not in MASK_INITIALS
    except (LookupError, TypeError, ValueError):
        return None
    if is_plain and role in ("user", "assistant", "system") and len(value) == 2 + (finish is not None):
        return Message(role, text, [], [], as_name(finish) if finish else None)
    return None


def _collect_items(items: list[Any], role: str, messages: list[Message]) -> None:
    """Adds the output of the Responses API, in which each call is an item beside the messages."""
    for item in items:
        if isinstance(item, dict):
            message = _message(item if "role" in item else {"parts": [item]}, role)
            if message.text is not None or message.requests or message.results or message.unread:
                messages.append(message)


def _add_message(value: dict[str, Any], default_role: str, messages: list[Message]) -> None:
    if "content" in value and value.get("role") == "tool" and _is_a_definition(value["content"]):
        return
    message = _message(value, default_role)
    if message.role not in _ROLES and (name := message.role) in _latest_requests(messages):
        # Langfuse's handler for JavaScript gives a result the tool's name as its role.
        message = _message({**value, "role": "tool", "name": name}, default_role)
    if message.results and messages:
        _drop_repeated_results(message, messages)
    messages.append(message)


def _drop_repeated_results(message: Message, earlier: list[Message]) -> None:
    if len(message.results) == 1 and earlier[-1].role == message.role == "assistant":
        _drop_placeholder(earlier[-1], message.results[0].id)
    if message.role == "user" and earlier[-1].role == "tool":
        # botocore writes each result as a tool's message, and again inside the user's, with its status.
        repeated = {result.id for result in message.results} - {None}
        while earlier and earlier[-1].role == "tool" and repeated & {r.id for r in earlier[-1].results}:
            earlier.pop()


def _is_a_definition(content: Any) -> bool:
    """Returns whether this defines a tool. Langfuse appends those on offer to the prompt as messages."""
    if not isinstance(content, dict):
        return False
    definition = content.get("function", content)
    return (
        isinstance(definition, dict)
        and "name" in definition
        and ("parameters" in definition or "input_schema" in definition)
    )


def _latest_requests(messages: list[Message]) -> list[str]:
    latest = next((message for message in reversed(messages) if message.role != "tool"), None)
    return [request.name for request in latest.requests] if latest else []


def _contents(container: dict[str, Any]) -> Any:
    """Returns what a wrapper around messages holds, or None if this is no wrapper."""
    for key in _CONTAINERS:
        if key in container:
            return container[key]
    for key in _ALTERNATIVES:
        if key in container:
            return at(container, key, 0)
    # LangChain serialises under `kwargs` or `data`; Gemini nests under `content`.
    for key in ("message", "kwargs", "data", "content"):
        if isinstance(container.get(key), dict) and not _is_result_type(container.get("type")):
            return container[key]
    return None


def _is_one_of(value: Any, names: Any) -> bool:
    return type(value) is str and value in names


def _is_result_type(kind: Any) -> bool:
    return type(kind) is str and (kind in _RESULT_TYPES or kind.endswith(_RESULT_SUFFIXES))


def _is_message(value: dict[str, Any]) -> bool:
    if _is_one_of(value.get("type"), _ROLES):
        return "content" in value
    return "tool_calls" in value or ("type" not in value and isinstance(value.get("content"), list))


def _finish(value: dict[str, Any]) -> str | None:
    reason = value.get("finish_reason") or value.get("finishReason") or value.get("stop_reason")
    return as_name(reason) if reason else None


def _message(value: dict[str, Any], default_role: str) -> Message:
    role = str(value.get("role") or value.get("type") or default_role)
    message = Message(_ROLES.get(role) or _enumerated_role(role), None, [], [], _finish(value))
    content = value.get("parts") or value.get("contents") or value.get("content")
    if type(content) is list:
        _add_parts(content, message)
    elif type(content) is dict and not _add_part(content, message):
        # ADK's events put a whole Gemini message where the text belongs.
        _add_parts(content["parts"] if isinstance(content.get("parts"), list) else [], message)
    else:
        _add_text(value.get("content"), message)
    if message.role == "tool" and not message.results:
        _take_as_a_result(value, content, message)
    elif "parts" not in value or "tool_calls" in value:
        _add_listed_calls(value, message)
    if message.role == "assistant" and not (message.requests or value.keys() <= _USUAL_KEYS):
        _add_calls_under_other_keys(value, message)
    return message


def _take_as_a_result(value: dict[str, Any], content: Any, message: Message) -> None:
    """Makes a result of the content of a tool's message."""
    if message.requests:
        message.role = "assistant"  # Koog gives a request the role of its result.
        return
    failed = value.get("status") == "error"
    result = content if message.text is None else message.text
    message.results.append(Result(_first_name(value, _ID_KEYS), as_name(value.get("name")), result, failed))
    message.text = None


def _enumerated_role(role: str) -> str:
    """Returns the role that a printed constant stands for, such as USER or MessageRole.TOOL."""
    return _ROLES.get(role.rpartition("Role.")[2].lower(), role)


def _add_calls_under_other_keys(value: dict[str, Any], message: Message) -> None:
    """Adds the calls that a client lists under a key of its own, or counts them as unread."""
    for key, held in value.items():
        if key in _USUAL_KEYS or type(held) not in (list, dict):
            continue
        items = [item for item in (held if type(held) is list else [held]) if item and type(item) is dict]
        if key in _OTHER_LISTS_OF_CALLS:
            for call in items:
                _add_request(call, message)
        elif type(held) is list:
            message.unread += sum(
                may_hold_calls(key) or ("type" not in item and may_be_a_call(item)) for item in items
            )


def _add_parts(parts: list[Any], message: Message) -> None:
    for part in parts:
        if type(part) is not dict:
            _add_text(part, message)
        elif not _add_part(part, message) and may_be_a_call(part):
            message.unread += 1


def _add_listed_calls(value: dict[str, Any], message: Message) -> None:
    calls = parsed(value.get("tool_calls")) or value.get("function_call") or []
    if not calls and type(extra := value.get("additional_kwargs")) is dict:
        calls = extra.get("tool_calls") or extra.get("function_call") or []
    if "function_call_name" in value:
        calls = {"name": value["function_call_name"], "arguments": value.get("function_call_arguments_json")}
    # LangChain lists an Anthropic call both in the content and here.
    known = {request.id for request in message.requests if request.id}
    for call in calls if isinstance(calls, list) else [calls]:
        call = only_value(call, "tool_call")
        if isinstance(call, dict) and _first_name(call, _ID_KEYS) not in known:
            _add_request(call, message)
        elif isinstance(call, str):
            message.unread += 1  # The list was cut off inside its JSON, or printed.


def _add_part(part: dict[str, Any], message: Message) -> bool:
    """Adds what one part holds, and returns whether it was understood."""
    kind = part.get("type")
    if type(kind) is not str:
        return _add_keyed_part(part, message)
    if kind in _CALL_TYPES:
        _add_request(part, message)
    elif kind in _TEXT_TYPES:
        _add_text(part.get("content", part.get("text")), message)
    elif _is_result_type(kind):
        _add_result(part, message)
    elif kind in _HOSTED_CALL_TYPES or kind.endswith("_call"):
        _add_hosted_call(part, kind, message)
    else:
        return False
    return True


def _add_hosted_call(part: dict[str, Any], kind: str, message: Message) -> None:
    """Adds a call to one of the provider's own tools. With no `call_id`, the provider also ran it."""
    # The GenAI conventions keep the provider's own item under a key that is named like the type.
    inner = parsed(part.get(kind))
    item = inner if isinstance(inner, dict) else part
    name = _first_name(part, _NAME_KEYS) or str(item.get("type")).removesuffix("_call")
    if name == "mcp_list_tools":
        return
    arguments = _first(item, _HOSTED_ARGUMENT_KEYS)
    if arguments is None:
        arguments = {
            key: one for key, one in item.items() if key not in _ITEM_KEYS and one is not None
        } or None
    call_id, name = _first_name(part, _ID_KEYS), hosted_name(name) or name
    message.requests.append(Request(call_id, name, arguments))
    if "call_id" not in item and kind != "invalid_tool_call" and item.get("status") not in _UNFINISHED:
        failed = item.get("status") in ("failed", "incomplete") or bool(item.get("error"))
        message.results.append(Result(call_id, name, _first(item, ("output", "outputs", "results")), failed))
    message.text = None


def _drop_placeholder(message: Message, call_id: str | None) -> None:
    """Removes the empty result that a hosted call was given, now that its real one follows."""
    message.results = [one for one in message.results if one.id != call_id or one.value is not None]


def _add_code_execution(part: dict[str, Any], message: Message) -> bool:
    """Adds the code that Gemini ran itself, or its outcome, and returns whether the part was either."""
    if code := _first(part, ("executable_code", "executableCode")):
        _add_hosted_call({"name": "code_execution", "code": at(code, "code")}, "", message)
    elif outcome := _first(part, ("code_execution_result", "codeExecutionResult")):
        failed = not str(at(outcome, "outcome")).upper().endswith("OK")
        _add_result({"name": "code_execution", "output": at(outcome, "output"), "is_error": failed}, message)
    else:
        return False
    return True


def _add_keyed_part(part: dict[str, Any], message: Message) -> bool:
    """Adds a part whose key tells its kind, as in Gemini, Bedrock, Haystack and OpenInference."""
    for keys, add in ((_CALL_KEYS, _add_request), (_RESULT_KEYS, _add_result)):
        for key in keys:
            if isinstance(part.get(key), dict):
                add(part[key], message)
                return True
    # Rig writes a call as OpenAI does, but with no type. A definition has no arguments.
    if "tool.name" in part or ("function" in part and at(part, "function", "arguments") is not None):
        _add_request(part, message)
    elif isinstance(inner := part.get("message_content"), dict):
        if inner.get("type") in ("text", None):
            _add_text(inner.get("text"), message)
    elif "text" in part and part.keys() <= {"text", "thought", "thoughtSignature", "thought_signature"}:
        if not part.get("thought"):
            _add_text(part["text"], message)
    else:
        return _add_code_execution(part, message)
    return True


def _add_text(text: Any, message: Message) -> None:
    if type(text) is not str or (text[:1] in MASK_INITIALS and recorded(text) is None):
        return
    if text[:1] == "R" and (call := _CALL_REPR.match(text)):
        message.requests.append(Request(call[1], call[2], None))
    elif text.startswith('[{"') and message.role != "user" and (calls := _listed_in_text(text)):
        for listed in calls:
            _add_request(listed, message)
    elif message.text and message.role == "user":
        message.text += "\n" + text
    else:
        message.text = (message.text or "") + text


def _listed_in_text(text: str) -> list[dict[str, Any]]:
    """Returns the calls of a reply whose text is the JSON of its `tool_calls`, as Koog writes it."""
    calls = parsed(text) if '"arguments"' in text else None
    if isinstance(calls, list) and all(at(one, "id") and at(one, "function", "name") for one in calls):
        return calls
    return []


def _add_request(call: dict[str, Any], message: Message) -> None:
    function = call.get("function") or call.get("custom")
    body = function if type(function) is dict else call
    name, call_id = _first_name(body, _NAME_KEYS), _first_name(call, _ID_KEYS)
    if name is None:
        message.unread += 1
    elif (
        call.get("builtin") or call.get("providerExecuted") or (name.endswith("_call") and hosted_name(name))
    ):
        # Pydantic AI and Vercel flag the provider's own calls. OpenInference names them after their type.
        _add_hosted_call(
            {"id": call_id, "name": name, "arguments": _first(body, _ARGUMENT_KEYS)}, "", message
        )
    else:
        message.requests.append(Request(call_id, name, _first(body, _ARGUMENT_KEYS)))
        message.text = None


def _add_result(part: dict[str, Any], message: Message) -> None:
    value = _first(part, _VALUE_KEYS)
    failed = part.get("status") == "error" or part.get("is_error") is True or part.get("error") is True
    if isinstance(value, dict) and value.keys() == {"type", "value"}:
        failed, value = failed or str(value["type"]).startswith("error"), value["value"]
    kind = part.get("type")
    if kind is None:
        failed = failed or is_gemini_failure(part.get("response"))
    elif kind == "tool-error":
        failed, value = True, part.get("error")
    origin = part["origin"] if isinstance(part.get("origin"), dict) else part
    call_id = _first_name(origin, _ID_KEYS)
    if message.role == "assistant":
        value, failed = _hosted_outcome(value, failed)
        _drop_placeholder(message, call_id)
        message.text = None
    # Gemini takes only an object as a response, so frameworks wrap anything else.
    value = only_value(value, "result", "output")
    message.results.append(Result(call_id, _first_name(origin, _NAME_KEYS), value, failed))


def _hosted_outcome(value: Any, failed: bool) -> tuple[Any, bool]:
    """Returns what a tool of Anthropic's own gave, out of the GenAI envelope, and whether it failed."""
    if isinstance(value, dict) and "type" in value and value.keys() <= {"type", "content", "is_error"}:
        value, failed = value.get("content"), failed or value.get("is_error") is True
    if isinstance(value, dict):
        failed = failed or str(value.get("type")).endswith("_error") or bool(value.get("return_code"))
    return value, failed


def _first(mapping: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def _first_name(mapping: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return as_name(value)
    return None
