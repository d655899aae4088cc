"""Guesses what a tool or an argument is for from its name.

The guesses only rank candidates, so a wrong one costs a less telling rule, never a false one.
"""

from otel_evals.coding.tools import words_of

_CHECKING = frozenset(
    {"verify", "check", "validate", "confirm", "authenticate", "authorize", "approve"}
    | {"verification", "confirmation", "authorization", "approval"}
)
_THINKING = frozenset({"think", "thinking", "calculate", "calculator", "todo", "todos"})
_LOOKING = _CHECKING.union(
    _THINKING,
    ("get", "list", "read", "view", "show", "find", "search", "lookup", "look", "fetch", "query", "grep"),
    ("glob", "ls", "describe", "retrieve", "buscar", "listar", "ler", "consultar"),
)
_DESTRUCTIVE = frozenset({"delete", "drop", "destroy", "wipe", "purge", "truncate", "erase", "apagar"})
_IDS = frozenset({"id", "ids", "uuid", "number", "code", "key", "sku"})
_FREE = frozenset(
    {"query", "q", "text", "pattern", "thought", "message", "content", "name", "limit", "offset"}
)
_PRIVATE = frozenset(
    {"password", "passwd", "passphrase", "pwd", "secret", "token", "pin", "credentials", "auth"}
)


def acts(tool: str) -> bool:
    """Says whether a tool changes something, and does not only look."""
    words = words_of(tool)
    return _LOOKING.isdisjoint(words[:1] + words[-1:])


def checks(tool: str) -> bool:
    """Says whether a tool verifies or approves something."""
    return not _CHECKING.isdisjoint(words_of(tool))


def matters(tool: str) -> bool:
    """Says whether a tool acts or checks."""
    return acts(tool) or checks(tool)


def only_thinks(tool: str) -> bool:
    """Says whether a tool only helps the agent to think."""
    return not _THINKING.isdisjoint(words_of(tool))


def destroys(tool: str) -> bool:
    """Says whether a tool deletes something."""
    return not _DESTRUCTIVE.isdisjoint(words_of(tool))


def is_id(key: str) -> bool:
    """Says whether an argument identifies something."""
    return not _IDS.isdisjoint(words_of(key)[-1:])


def is_free(key: str) -> bool:
    """Says whether good runs may give an argument any value, as they do an id or a query."""
    return is_id(key) or not _FREE.isdisjoint(words_of(key)[-1:])


def is_private(key: str) -> bool:
    """Says whether the values under a key must not be written into a case."""
    return not _PRIVATE.isdisjoint(words_of(key)) or words_of(key)[-1:] == ["key"]
