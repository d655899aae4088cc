"""Tells what can be guessed of a span that no dialect knows."""

import re
from collections.abc import Iterable

from otel_evals.dialects.values import as_name
from otel_evals.telemetry.records import Attributes

_WORD_BREAK = re.compile(r"[^A-Za-z]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_OF_A_CALL = re.compile(
    r"\b(?:tool(?:call|use|name|input|output|result)?|toolcalls|functioncall|function (?:call|invocation)s?"
    r"|(?:call|invoke|execute) function|(?:call|invoke|execute|exec|run|use) tools)\b"
    r"|^ ?tools(?: call| ?$)"
)
_OF_NO_CALL = re.compile(
    r"\b(?:definitions?|list(?:ing|ed)?|available|catalog(?:ue)?|schemas?|descriptions?|specs?|choice|count"
    r"|num|total|max|parallel|enabled|allowed|config|regist\w+|discover\w*|load\w*|init\w*|build|built|resolve"
    r"|prepare|select\w*|filter|bind|names|version|parser?|middleware|rout\w+|condition|chunk|tokens|send)\b"
)
_INFRASTRUCTURE = (
    *("http.method", "http.request.method", "http.url", "url.full", "db.system", "db.system.name"),
    *("rpc.system", "rpc.system.name", "messaging.system"),
)
_MESSAGE_KEY = re.compile(r"^gen_ai\.(?:\w+\.message|choice):|\btools\.\d")
_KIND_KEY = re.compile(r"(?:^|[._:])(?:operation(?:[._]name)?|op|kind|type)$", re.IGNORECASE)
_NAME_KEY = re.compile(r"(?:tool|function[._]?call)(?:[._]?call)?(?:[._]?name)?$", re.IGNORECASE)


def _words(text: str) -> str:
    return " ".join(_WORD_BREAK.split(text[:200])).lower()


def _speaks_of_a_call(text: str) -> bool:
    words = _words(text)
    return bool(_OF_A_CALL.search(words)) and not _OF_NO_CALL.search(words)


def kind_keys(keys: Iterable[str]) -> list[str]:
    """Returns the keys whose values may say what kind of span this is."""
    return [key for key in keys if _KIND_KEY.search(key)]


def speaks_of_tools(name: str, values: Attributes) -> bool:
    """Returns whether the span's name, operation or keys speak of a tool call. Listings do not count."""
    kinds = [values[key] for key in kind_keys(values) if isinstance(values[key], str)]
    if any(map(_speaks_of_a_call, kinds)):
        return True
    # The messages in a span's events speak of tools that ran elsewhere.
    keys = [key for key in values if not _MESSAGE_KEY.search(key)]
    if any(_speaks_of_a_call(key) for key in keys if key != "tools"):
        return any(map(_NAME_KEY.search, keys)) or not _OF_NO_CALL.search(_words(name))
    # The name of a request or a query may hold any path or table.
    return not is_infrastructure(values) and _speaks_of_a_call(name)


def tool_named_by(values: Attributes) -> str | None:
    """Returns the tool's name, if a key such as `acme.tool_name` gives one."""
    names = (as_name(value) for key, value in values.items() if _NAME_KEY.search(key))
    return next((name for name in names if name and re.fullmatch(r"[\w.:-]+", name)), None)


def is_infrastructure(values: Attributes) -> bool:
    """Returns whether the span is plainly an HTTP request, a query, a remote call or a message."""
    return any(key in values for key in _INFRASTRUCTURE)
