"""Reads attribute values as producers write them: JSON in strings, numbers as text, and masks."""

import ast
import base64
import json
import warnings
from typing import Any

import msgspec

from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.model.masks import has_masks, is_hidden
from otel_evals.telemetry.json_text import loads
from otel_evals.telemetry.limits import MAX_NESTING
from otel_evals.telemetry.records import Deferred

PLACEHOLDERS = frozenset({"__REDACTED__", "[REDACTED]", "<REDACTED>", "<redacted>", "<elided>"})
_MASK_STARTS = ("[", "<", "_", "*", "REDACTED")
MASK_INITIALS = frozenset(start[0] for start in _MASK_STARTS)
"""No text that begins otherwise is a mask."""
ENVELOPE_KEYS = frozenset({"args", "kwargs", "arguments", "input", "inputs", "params", "value", "tool_call"})
_NESTING = frozenset((dict, list))
_LONGEST_LITERAL = 100_000
_PRINTED = lazy_regex(
    r'map\[(?:\w+:|\]$)|Object \{"'  # Go's %v, and Rust's Debug.
    r"|System\.(?:Collections|Text\.Json)\.\S+$|Microsoft\.Extensions\.AI\.\w+$"  # .NET's ToString.
    r"|(?:\[L)?(?:[a-z]+\.)+[A-Z][\w$]*;?@[0-9a-f]{5,8}$|<[\w.]+ object at 0x"  # Java's and Python's.
)
"""How languages print a mapping or an object when they are not asked for JSON."""
_BASE64_OF_JSON = lazy_regex(r"eyJ[A-Za-z0-9+/](?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")
_MCP_KEYS = frozenset({"content", "isError", "is_error", "structuredContent", "_meta", "meta"})


class Partial(msgspec.Struct, frozen=True, gc=False):
    """A value that the producer recorded only in part."""

    value: Any


def recorded(value: Any) -> Any:
    """Returns the value, or None where a mask stands for all of it."""
    if type(value) is str:
        return (
            None
            if value[:1] in MASK_INITIALS and value.startswith(_MASK_STARTS) and is_hidden(value)
            else value
        )
    return value.decode() if isinstance(value, Deferred) else value


def parsed(value: Any) -> Any:
    """Returns the object, array or string that JSON text holds. Anything else stays as it is."""
    if type(value) is not str:
        return value.decode() if isinstance(value, Deferred) else value
    if value[:1] not in '{["' and not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return loads(value)
    except (ValueError, RecursionError):
        return value


def is_cut_json(value: Any) -> bool:
    """Returns whether this is only the start of some JSON, as an SDK's length limit leaves it."""
    if type(value) is not str or not value.startswith(('{"', '[{"', '["')):
        return False
    try:
        msgspec.json.decode(value, type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def python_literal(text: str) -> Any:
    """Returns the value whose repr() this is, or None. Some producers call str() on arguments."""
    if len(text) > _LONGEST_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def at(value: Any, *path: str | int) -> Any:
    """Returns what lies at `path` inside the value's JSON, or None."""
    for part in path:
        value = parsed(value)
        if isinstance(value, dict):
            value = value.get(part)
        elif isinstance(value, list) and isinstance(part, int) and -len(value) <= part < len(value):
            value = value[part]
        else:
            return None
    return value


def as_name(value: Any) -> str | None:
    if type(value) is str:
        if value and value[0] not in MASK_INITIALS:
            return value
        return value if value and value not in PLACEHOLDERS and not value.startswith("[Scrubbed") else None
    return str(value) if type(value) is int else None


def as_integer(value: Any) -> int | None:
    """Returns the value as a whole number, or None. Zipkin and Codex write numbers as text."""
    if type(value) is int or value is None:
        return value
    try:
        return None if isinstance(value, bool) else int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def as_count(value: Any) -> int | None:
    """Returns a count of tokens. No finished call has none, so 0 and -1 mean that they were not counted."""
    count = value if type(value) is int else as_integer(value)
    return count if count and count > 0 else None


def is_true(value: Any) -> bool | None:
    return True if str(value).lower() == "true" else None


def is_false(value: Any) -> bool | None:
    return True if str(value).lower() == "false" else None


def as_arguments(value: Any) -> Any:
    """Returns a call's arguments, as a mapping or free text, or None if they cannot be read."""
    is_shallow = type(value) is str and (len(value) <= 2 * MAX_NESTING or _is_flat(value))
    value = parsed(value)
    if type(value) is str:
        if recorded(value) is None or _PRINTED.match(value):
            return None
        if _BASE64_OF_JSON.fullmatch(value):  # Go writes the bytes of JSON so.
            return as_arguments(base64.b64decode(value).decode(errors="replace"))
        # Some producers encode the model's JSON text a second time.
        value = parsed(value) if value.startswith("{") else value
        if type(value) is str and value.startswith("{"):
            return python_literal(value)
        if has_masks(value):
            return Partial(value)
    return value if is_shallow else unless_too_deep(value)


def _is_flat(text: str) -> bool:
    return "[" not in text and text.rfind("{") == 0


def unless_too_deep(value: Any) -> Any:
    """Returns the value, or None past the limit on nesting, so that later layers may recurse."""
    level = [value] if type(value) in _NESTING else []
    for _ in range(MAX_NESTING):
        if not level:
            return value
        level = [
            one
            for outer in level
            for one in (outer.values() if type(outer) is dict else outer)
            if type(one) in _NESTING
        ]
    return None if level else value


def as_result(value: Any) -> Any:
    """Returns a call's result, the same whether the framework wrote it bare, as JSON or as text blocks."""
    value = parsed(value)
    if type(value) is str:
        if recorded(value) is None:
            return None
        if value.startswith("{'"):
            return python_literal(value) or value
        return Partial(value) if is_cut_json(value) or has_masks(value) else value
    text = _block_text(value["content"] if is_mcp_result(value) else value)
    if text is not None and type(value := parsed(text)) is str and has_masks(value):
        return Partial(value) if recorded(value) else None
    return unless_too_deep(value)


def is_mcp_result(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("content"), list) and value.keys() <= _MCP_KEYS


def is_gemini_failure(response: Any) -> bool:
    return isinstance(response, dict) and response.keys() == {"error"} and bool(response["error"])


def _block_text(blocks: Any) -> str | None:
    if not isinstance(blocks, list) or not blocks or not all(map(_is_text_block, blocks)):
        return None
    return "\n".join(block["text"] for block in blocks)


def _is_text_block(block: Any) -> bool:
    return (
        isinstance(block, dict)
        and isinstance(block.get("text"), str)
        and (len(block) == 1 or block.get("type") in ("text", "input_text", "output_text"))
    )


def only_value(value: Any, *keys: str) -> Any:
    """Opens an envelope that has one of `keys` and nothing else."""
    value = parsed(value)
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in keys:
        return next(iter(value.values()))
    return value


def tool_message_content(value: Any) -> Any:
    """Returns what a tool's one message holds, or None if the value is no such message.

    TanStack AI and Respan wrap a call's arguments and its result so.
    """
    value = parsed(value)
    message = value[0] if type(value) is list and len(value) == 1 else value
    return message.get("content") if type(message) is dict and message.get("role") == "tool" else None


def envelops(outer: Any, inner: Any, depth: int = 2) -> bool:
    """Returns whether `outer` holds `inner` under the keys that wrappers put around a call's arguments."""
    if not depth or type(outer) is not dict:
        return False
    held = (parsed(outer[key]) for key in ENVELOPE_KEYS.intersection(outer))
    return any(one in (inner, [inner]) or envelops(one, inner, depth - 1) for one in held)


def python_call_arguments(value: Any) -> Any:
    """Opens `{args, kwargs}`, which decorators write. Positional arguments have no names."""
    value = parsed(value)
    if not isinstance(value, dict) or not value.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return value
    positional, named = value.get("args") or [], value.get("kwargs")
    if not isinstance(named, dict) or not isinstance(positional, list):
        return value
    if len(positional) == 1 and isinstance(positional[0], dict) and not named:
        return positional[0]
    return Partial(named) if positional else named
