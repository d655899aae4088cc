"""Codex's code mode, where the model calls tools from JavaScript: `await tools.exec_command({...})`."""

import re
import shlex

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_TOKEN = (
    rf"""(?s)\btools\.(?P<tool>\w+)\(|["']?\b(?P<key>cmd|command|workdir)["']? ?: ?(?P<value>{_STRING})"""
    rf"|(?P<text>{_STRING})"
)
_SHELL_TOOLS = ("exec_command", "shell_command", "shell")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_NOT_LITERAL = "$NOT_LITERAL"


def is_code_mode(source: str) -> bool:
    return "tools." in source and re.search(r"(?:await |[\[,(]\s{0,20}|=> ?)tools\.\w+\(", source) is not None


def polled_session(source: str) -> str | None:
    match = re.search(r"""tools\.write_stdin\(\{[^{}]{0,200}?session_id["']? ?: ?(\d+)""", source)
    return match[1] if match else None


def as_shell(source: str) -> str:
    """A shell script that runs and patches what the JavaScript does, as far as it gives them literally."""
    calls: list[dict[str, str]] = []
    patches: list[str] = []
    for match in re.finditer(_TOKEN, source):
        if match["tool"]:
            calls.append({"tool": match["tool"]})
        elif match["key"] and calls:
            calls[-1][match["key"]] = unescaped(match["value"][1:-1])
        elif "*** Begin Patch" in (match["text"] or ""):
            patches.append(unescaped(match["text"][1:-1]))
    lines = []
    for call in calls:
        if call["tool"] == "apply_patch":
            lines.append(shlex.join(["apply_patch", *patches]))
        elif call["tool"] in _SHELL_TOOLS:
            command = shlex.join(["bash", "-c", call.get("cmd") or call.get("command") or _NOT_LITERAL])
            lines.append(f"env -C {shlex.quote(call['workdir'])} {command}" if "workdir" in call else command)
    return "\n".join(lines)


def unescaped(literal: str) -> str:
    """The text of a JavaScript or JSON string, which may have been cut anywhere."""
    return re.sub(
        r"(?s)\\(?:u([0-9a-f]{4})|(.))",
        lambda match: chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2]),
        literal,
    )
