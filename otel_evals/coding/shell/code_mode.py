"""Finds the commands in Codex's code mode, where the model calls `await tools.exec_command({...})`."""

import re
from contextlib import suppress
from functools import lru_cache

import msgspec

from otel_evals.coding.shell.commands import ScriptText
from otel_evals.model.lazy_regex import lazy_regex

_STRING = r"""("[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'|`[^`\\]*+(?:\\.[^`\\]*+)*+`)"""
_STRINGS = lazy_regex(_STRING, re.DOTALL)
_JAVASCRIPT = lazy_regex(r"\s*(?://|(?:const|let|var|await) |text\(|for \((?:const|let) )")
_TOOL = lazy_regex(r"tools\.(?<!\wtools\.)(\w+)\(")
_CALL = r"(?:await |[\[,(]\s{0,20}|=> ?)tools\.\w+\("
_KEY = lazy_regex(r"(?:(cmd|command|workdir) ?:|(\w+) ?=) ?\Z")
_SHELL_TOOLS = ("exec_command", "shell_command", "shell")
_RUNS_OR_PATCHES = lazy_regex(rf"tools\.(?:apply_patch|{'|'.join(_SHELL_TOOLS)})")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_decode_text = msgspec.json.Decoder(str).decode
_NOT_LITERAL = "$NOT_LITERAL"


def is_code_mode(source: str) -> bool:
    """Returns whether the text is JavaScript rather than a shell command."""
    return _JAVASCRIPT.match(source) is not None or ("tools." in source and bool(re.search(_CALL, source)))


def polled_session(source: str) -> str | None:
    """Returns the id of the process that the JavaScript waits for or types into."""
    if "write_stdin" not in source:
        return None
    match = re.search(r"""tools\.write_stdin\(\{[^{}]{0,200}?session_id["']? ?: ?(\d+)""", source)
    return match[1] if match else ""


def scripts_in(source: str) -> tuple[ScriptText, ...]:
    """Returns the scripts that the JavaScript runs and the patches that it applies."""
    if not _RUNS_OR_PATCHES.search(source):
        return ()
    calls, loose, patches = _read_calls(source)
    scripts = []
    for tool, arguments in calls:
        if tool == "apply_patch":
            scripts.append(ScriptText("apply_patch", stdin="\n".join(patches)))
        elif tool in _SHELL_TOOLS:
            literal = arguments.get("cmd") or arguments.get("command")
            # A call in a loop takes its commands from a list, or one from a variable.
            texts = [literal] if literal else loose or [_NOT_LITERAL]
            scripts += [ScriptText(text, arguments.get("workdir", "")) for text in texts]
            loose = loose if literal else []
    return tuple(scripts)


def _read_calls(source: str) -> tuple[list[tuple[str, dict[str, str]]], list[str], list[str]]:
    """Returns each call with its literal arguments, the commands before the first call, and the patches."""
    calls: list[tuple[str, dict[str, str]]] = []
    loose, patches, previous = [], [], ""
    parts = _STRINGS.split(source)
    for code, literal in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if "tools." in code:
            calls += [(tool, {}) for tool in _TOOL.findall(code)]
        text = literal[1:-1]
        # A key may be a string itself, as in JSON.
        key = _key_at_end((previous[-12:] + code if code.strip() == ":" else code)[-12:])
        if "*** Begin Patch" in text[:100]:
            patches.append(unescaped(text))
        elif calls and key and key[1]:
            calls[-1][1][key[1]] = unescaped(text)
        elif not calls and _may_be_command(text, code, key, source):
            loose.append(unescaped(text))
        previous = text
    # A command that is pieced together is not known from its pieces.
    is_computed = any("+" in code or ".join(" in code for code in parts[: 2 * len(loose) + 1 : 2])
    return calls, [] if is_computed else loose, patches


@lru_cache(maxsize=256)  # The same few keys stand in every call.
def _key_at_end(code: str) -> re.Match[str] | None:
    return _KEY.search(code)


def _may_be_command(text: str, code_before: str, key: re.Match[str] | None, source: str) -> bool:
    if key:
        name = key[1] or key[2]
        is_passed = re.search(rf"\b(?:cmd|command) ?: ?{name} ?[,}}]", source) is not None
        return is_passed or name.lower().endswith(("cmd", "command"))
    return " " in text and code_before.rstrip().endswith(("[", ","))


def unescaped(literal: str) -> str:
    """Returns the text of a JavaScript or JSON string, which may have been cut anywhere."""
    if "\\" not in literal:
        return literal
    with suppress(ValueError):
        return _decode_text(f'"{literal}"')
    parts = re.split(r"(?s)\\(u[0-9a-f]{4}|.)", literal)
    parts[1::2] = [chr(int(one[1:], 16)) if len(one) > 1 else _ESCAPES.get(one, one) for one in parts[1::2]]
    return "".join(parts)
