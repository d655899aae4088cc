"""Tells what can be guessed of spans and attributes that no dialect knows."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from otel_evals.dialects.spec import Source
from otel_evals.dialects.values import as_name, at, is_false
from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.telemetry.records import Attributes, Event

Semblance = Literal["function", "model"]
"""What a span may be, going by a word that spans of other kinds have too."""

_WORD_BREAK = lazy_regex(r"[^A-Za-z]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_OF_A_CALL = lazy_regex(
    r"\b(?:tool(?:call|use|name|input|output|result)?|toolcalls|functioncall|function (?:call|invocation)s?"
    r"|(?:call|invoke|execute) function|(?:call|invoke|execute|exec|run|use) tools)\b"
    r"|^ ?tools(?: call| ?$)"
)
_OF_NO_CALL = lazy_regex(
    r"\b(?:definitions?|list(?:ing|ed)?|available|catalog(?:ue)?|schemas?|descriptions?|specs?|choice|count"
    r"|num|total|max|parallel|enabled|allowed|config|regist\w+|discover\w*|load\w*|init\w*|build|built|resolve"
    r"|prepare|select\w*|filter|bind|names|version|parser?|middleware|rout\w+|condition|chunk|tokens|send"
    r"|creat\w+|retriev\w+)\b"
)
_CALL_TITLE = lazy_regex(r"(?:tool|function)(?:[ _.]?call)?: \S|tools/call\b", re.IGNORECASE)
_SNAKE_CASE = lazy_regex(r"\b[a-z]+(?:_[a-z0-9]+)+\b")
_INFRASTRUCTURE = (
    *("http.method", "http.request.method", "http.url", "url.full", "db.system", "db.system.name"),
    *("rpc.system", "rpc.system.name", "messaging.system"),
)
_MESSAGE_KEY = lazy_regex(r"^gen_ai\.(?:\w+\.message|choice):|\btools\.\d")
_KIND_KEY = lazy_regex(
    r"(?:^|[._:])(?:operation(?:[._]name)?|op|(?:kind|type)(?:\.node|\.span)?|category|span_attributes)$",
    re.IGNORECASE,
)
_FUNCTION_KIND = lazy_regex(r"(?:function|action)(?:_start|_end)?", re.IGNORECASE)
_MODEL_KIND = lazy_regex(r"(?:llm|chat|generation|completion)(?:_call|_start|_end)?", re.IGNORECASE)
_CALL_EVENT = lazy_regex(r"call|\bused?\b|result|exec|invo[kc]")
_NAME_KEY = lazy_regex(
    r"(?:tool|function[._]?call)(?:[._]?call)?(?:[._]?name)?$|(?:^|tool\.)function_name$", re.IGNORECASE
)
_CONTENT_KEY = lazy_regex(r"tool[._]?(?:call[._]?)?(?:input|args|arguments|output|result)$", re.IGNORECASE)
_TALLY_KEY = lazy_regex(r"(?:calls|used|called)$|(?:has|is)_", re.IGNORECASE)
_CALLS_KEY = re.compile(r"tool_?calls$|(?:tool|function)[._ ]?(?:call|use)\w*:", re.IGNORECASE)
_OF_THE_CALL = r"(?:.*[._])?tool(?:[._]call)?[._]"
_ERROR_KEY = lazy_regex(
    r"error(?:[._]type|[._]message)?|exception\.(?:type|message)|(?:(?:.*\.)?result\.)?is(?:_e|E)rror"
    rf"|{_OF_THE_CALL}(?:error(?:[._]message|[._]type)?|is_error|failed)"
)
_SUCCESS_KEY = lazy_regex(rf"(?:{_OF_THE_CALL})?success")
_STATUS_KEY = lazy_regex(rf"otel\.status_code|{_OF_THE_CALL}(?:status|outcome|result_status)")
_BAD_STATUS = lazy_regex(r"error|fail|denied|rejected|cancel|timed?[ _]?out|blocked", re.IGNORECASE)
_NOTHING = frozenset({"", "0", "false", "none", "null", "[]", "{}"})


def _words(text: str) -> str:
    return " ".join(_WORD_BREAK.split(text[:200])).lower()


def _speaks_of_a_call(text: str) -> bool:
    words = _words(text)
    return bool(_OF_A_CALL.search(words)) and not _OF_NO_CALL.search(words)


def _names_a_call(name: str) -> bool:
    """Returns whether a span's name speaks of a call. A tool in it, such as `list_orders`, is no listing."""

    def unless_a_tools_name(found: re.Match[str]) -> str:
        words = found[0].split("_")
        is_plumbing = "tool" in found[0] or all(map(_OF_NO_CALL.fullmatch, words))
        return found[0] if is_plumbing else "name"

    return _speaks_of_a_call(_SNAKE_CASE.sub(unless_a_tools_name, name[:200]))


def kind_keys(keys: Iterable[str]) -> list[str]:
    """Returns the keys whose values may say what kind of span this is."""
    return [key for key in keys if _KIND_KEY.search(key)]


def speaks_of_tools(name: str, values: Attributes) -> bool:
    """Returns whether the span's name, operation or keys speak of a tool call. Listings do not count."""
    kinds = [values[key] for key in kind_keys(values) if isinstance(values[key], str)]
    if _CALL_TITLE.match(name) or any(map(_speaks_of_a_call, kinds)):
        return True
    # The messages in a span's events speak of tools that ran elsewhere.
    keys = [key for key in values if not _MESSAGE_KEY.search(key)]
    if any(_speaks_of_a_call(key) for key in keys if key != "tools"):
        is_one_call = any(_NAME_KEY.search(key) or _CONTENT_KEY.search(key) for key in keys)
        return is_one_call or not _OF_NO_CALL.search(_words(name))
    # The name of a request or a query may hold any path or table.
    return not is_infrastructure(values) and _names_a_call(name)


def semblance_of(values: Attributes) -> Semblance | None:
    """Returns what the span's kind suggests. Most tracers call any traced code a function."""
    kinds = [str(at(values[key], "type") or values[key]) for key in kind_keys(values)]
    if is_infrastructure(values):
        return None
    if any(map(_FUNCTION_KIND.fullmatch, kinds)):
        return "function"
    return "model" if any(map(_MODEL_KIND.fullmatch, kinds)) else None


def logs_a_call(event: str, keys: Iterable[str]) -> bool:
    """Returns whether a log record with this event name and these keys tells of one tool call."""
    is_a_message = event.startswith("gen_ai.") and event.endswith(".message")
    if is_a_message or (event and not _names_a_call(event)):
        return False
    names_a_tool = any(map(_NAME_KEY.search, keys))
    if event:
        return names_a_tool or bool(_CALL_EVENT.search(_words(event)))
    # An ordinary line of a log may name a tool that was only registered.
    return names_a_tool and any(map(_CONTENT_KEY.search, keys))


def denies_any_call(name: str, values: Attributes) -> bool:
    """Returns whether the span speaks of calls only to say that it had none, as with `tool_calls: 0`."""
    said = {key: value for key, value in values.items() if _if_set(value) or not _TALLY_KEY.search(key)}
    return len(said) < len(values) and speaks_of_tools(name, values) and not speaks_of_tools(name, said)


def keys_of_calls(keys: Iterable[str]) -> tuple[str, ...]:
    """Returns the keys of an agent's or a model's span that list calls, or are those of a call's event."""
    return tuple(key for key in keys if _CALLS_KEY.search(key) and _speaks_of_a_call(key.partition(":")[0]))


def tells_of_calls(keys: Iterable[str], values: Attributes) -> bool:
    """Returns whether any of those keys holds something."""
    return any(_if_set(values[key]) for key in keys)


def tools_in_events(events: Iterable[Event]) -> Iterator[str]:
    """Yields the name of the tool in each of a span's events that tells of a call."""
    for event in events:
        name = tool_named_by(event.attributes) or as_name(event.attributes.get("name"))
        if name and logs_a_call(event.name, event.attributes):
            yield name


def failure_flags(keys: Iterable[str]) -> list[Source]:
    """Returns the keys of a tool's span that say, by their names, whether the call failed."""
    readers = ((_ERROR_KEY, _if_set), (_SUCCESS_KEY, is_false), (_STATUS_KEY, _if_bad_status))
    return [Source(key, read=read) for key in keys for shape, read in readers if shape.fullmatch(key)]


def _if_set(value: Any) -> Any:
    text = str(value).lower()
    return None if text in _NOTHING else text == "true" or value


def _if_bad_status(value: Any) -> bool | None:
    return True if _BAD_STATUS.match(str(value)) else None


def tool_named_by(values: Attributes) -> str | None:
    """Returns the tool's name, if a key such as `acme.tool_name` gives one."""
    names = (as_name(value) for key, value in values.items() if _NAME_KEY.search(key))
    return next((name for name in names if name and re.fullmatch(r"[\w.:-]+", name)), None)


def is_infrastructure(values: Attributes) -> bool:
    """Returns whether the span is plainly an HTTP request, a query, a remote call or a message."""
    return any(key in values for key in _INFRASTRUCTURE)
