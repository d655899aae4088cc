"""Attribute values as producers write them: JSON in strings, numbers as text, placeholders."""

import ast
import json
import re
import warnings
from typing import Any

import msgspec

from otel_evals.telemetry.limits import MAX_NESTING
from otel_evals.telemetry.records import decoded

PLACEHOLDERS = frozenset({"__REDACTED__", "[REDACTED]", "<REDACTED>", "<redacted>", "<elided>"})
_LONGEST_LITERAL = 100_000
_CUT_SHORT = re.compile(r"\[TRUNCATED: original length \d+\]\s*$|\[TRUNCATED - [^\]]*\]\s*$")
_decode_json = msgspec.json.Decoder().decode


class Partial(msgspec.Struct, frozen=True, gc=False):
    """A value that the producer recorded only in part."""

    value: Any


def recorded(value: Any) -> Any:
    """The value, or None where a placeholder stands for it."""
    if type(value) is str:
        return None if value in PLACEHOLDERS else value
    return decoded(value)


def parsed(value: Any) -> Any:
    """The object, array or string that JSON text holds. Anything else stays as it is."""
    if type(value) is not str:
        return decoded(value)
    if value[:1] not in '{["' and not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return _decode_json(value)
    except (ValueError, RecursionError):
        pass
    try:
        # Python producers write NaN and lone surrogates, which are not JSON.
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def is_cut_json(value: Any) -> bool:
    """Whether this is the start of a JSON object or array. An SDK's length limit cuts and leaves no mark."""
    if type(value) is not str or not value.startswith(('{"', '[{"', '["')):
        return False
    try:
        msgspec.json.decode(value, type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def python_literal(text: str) -> Any:
    """The value whose repr() this is, as producers that call str() on arguments write it; else None."""
    if len(text) > _LONGEST_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def at(value: Any, *path: str | int) -> Any:
    """What lies at `path` inside the value's JSON, or None."""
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
        return value if value and value not in PLACEHOLDERS else None
    return str(value) if type(value) is int else None


def as_integer(value: Any) -> int | None:
    """Zipkin and Codex write numbers as text."""
    if type(value) is int:
        return value
    try:
        return None if isinstance(value, bool) else int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def is_true(value: Any) -> bool | None:
    return True if str(value).lower() == "true" else None


def is_false(value: Any) -> bool | None:
    return True if str(value).lower() == "false" else None


def as_arguments(value: Any) -> Any:
    """A call's arguments: a mapping, or free text. None when they were cut off inside their JSON."""
    is_short = type(value) is str and len(value) <= 2 * MAX_NESTING
    value = parsed(value)
    if type(value) is str:
        if value in PLACEHOLDERS:
            return None
        # Some producers encode the model's JSON text a second time.
        value = parsed(value) if value.startswith("{") else value
        if type(value) is str and value.startswith("{"):
            return python_literal(value)
    return value if is_short else unless_too_deep(value)


def unless_too_deep(value: Any) -> Any:
    """None past the limit on nesting, so that no later layer has to fear recursion."""
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_NESTING):
        if not level:
            return value
        inner = (one for outer in level for one in (outer.values() if type(outer) is dict else outer))
        level = [one for one in inner if type(one) in (dict, list)]
    return None if level else value


def as_result(value: Any) -> Any:
    """A call's result, the same whether the framework wrote it bare, as JSON or as text blocks."""
    value = parsed(value)
    if type(value) is str:
        if value in PLACEHOLDERS:
            return None
        if value.startswith("{'"):
            return python_literal(value) or value
        is_cut = is_cut_json(value) or ("[TRUNCATED" in value and _CUT_SHORT.search(value[-200:]))
        return Partial(value) if is_cut else value
    text = _block_text(value["content"] if is_mcp_result(value) else value)
    return unless_too_deep(value if text is None else parsed(text))


def is_plain_text(value: Any) -> bool:
    """A quick test for text that `as_result` would leave as it is: no JSON, placeholder or cut."""
    return type(value) is str and value[:1].isalnum() and "[TRUNCATED" not in value


def is_mcp_result(value: Any) -> bool:
    envelope = {"content", "isError", "is_error", "structuredContent", "_meta", "meta"}
    return isinstance(value, dict) and isinstance(value.get("content"), list) and value.keys() <= envelope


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
    """Open an envelope that has one of `keys` and nothing else."""
    value = parsed(value)
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in keys:
        return next(iter(value.values()))
    return value


def python_call_arguments(value: Any) -> Any:
    """Open `{args, kwargs}`, which decorators write. Positional arguments have no names."""
    value = parsed(value)
    if not isinstance(value, dict) or not value.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return value
    positional, named = value.get("args") or [], value.get("kwargs")
    if not isinstance(named, dict) or not isinstance(positional, list):
        return value
    if len(positional) == 1 and isinstance(positional[0], dict) and not named:
        return positional[0]
    return Partial(named) if positional else named


def handoff_tool(agent: Any) -> str:
    """The tool that a model calls to hand over to `agent`, as the OpenAI Agents SDK names it."""
    name = str(agent).lower().removeprefix("handoff_to_")  # OpenInference for JavaScript adds that.
    return "transfer_to_" + re.sub(r"[^a-z0-9]", "_", name)
