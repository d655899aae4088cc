"""Translates PowerShell into the shell script that runs the same programs and writes the same files."""

import re
import shlex
from collections.abc import Sequence

from otel_evals.coding.shell.commands import UNKNOWN

_QUOTED = r"""'(?:[^']|'')*+'|"(?:[^"`]|`.)*+\""""
_TOKEN = rf"""(?sx)
    (?P<comment><\#.*?(?:\#>|\Z)|\#[^\n]*|`\r?\n)
    |@(?P<quote>['"])\r?\n(?P<here>.*?)(?:\n(?P=quote)@|\Z)
    |(?P<opening>[@$]?\(|@?\{{)|(?P<closing>[)}}])|(?P<separator>&&|\|\||[;\n|])
    |(?P<redirect>[\d*]?>>?(?:&\d)?)
    |(?P<word>(?:{_QUOTED}|`.|\$\{{[^}}]*\}}|[^\s;|&{{}}()<>'"])++|&)
"""
_CMDLET = re.compile(r"-[A-Z][a-z]")
_SIGN = (
    r"(?:^|[;|({\n]) *(?:(?:Get|Set|Add|New|Remove|Copy|Move|Select|ForEach|Where|Write|Out)-[A-Z]|\$env:)"
    r"|\bif \(\$\?\) *\{"
)
_KEYWORDS = r"(?i)if|else|elseif|for|foreach|while|do|switch|try|catch|finally|function|param|return|%|\?"
_EXPRESSION = r"""[$'"\[@!,-]|\d+$|\.\w+(?:\.\w+)*$"""
_WRITES_A_FILE = r"(?i)\[(?:System\.)?IO\.(?:File|Directory)\]::(?:Write|Append|Delete|Move|Copy|Replace)"
_ASSIGNING = ("=", "+=")
_COMPUTED = "$COMPUTED"
_VARIABLES = {"$env:temp": "/tmp", "$env:tmp": "/tmp", "$null": "/dev/null", "$lastexitcode": "$?"}
_ALIASES = {
    **dict.fromkeys(("del", "erase", "ri", "rd", "rmdir", "rm"), "Remove-Item"),
    "copy": "Copy-Item",
    "move": "Move-Item",
    "ni": "New-Item",
    "type": "Get-Content",
    "gc": "Get-Content",
    "select": "Select-Object",
    "sls": "Select-String",
    "sl": "Set-Location",
}
# Each cmdlet's counterpart, and how many of its operands are paths.
_CMDLETS = {
    "set-location": ("cd", 1),
    "push-location": ("pushd", 1),
    "pop-location": ("popd", 0),
    "get-content": ("cat", 1),
    "get-childitem": ("ls", 1),
    "select-string": ("grep", 2),
    "select-object": ("cat", 0),
    "out-string": ("cat", 0),
    "write-host": ("echo", 9),
    "write-output": ("echo", 9),
    "start-sleep": ("sleep", 0),
    "remove-item": ("rm", 9),
    "copy-item": ("cp", 2),
    "move-item": ("mv", 2),
    "rename-item": ("mv", 2),
    "new-item": ("tee", 1),
    **dict.fromkeys(("set-content", "add-content", "clear-content", "out-file", "tee-object"), ("tee", 1)),
}
CMDLET_NOUN = re.compile(
    f"-(?:{'|'.join(sorted({name.partition('-')[2][:4].title() for name in _CMDLETS}))})"
)
"""Finds the start of the second half of a cmdlet that has a counterpart."""
_FIRST_OPERANDS = ("-pattern", "-path", "-literalpath", "-filepath")
_LAST_OPERANDS = ("-destination", "-newname")
_VALUED = (
    *_FIRST_OPERANDS,
    *_LAST_OPERANDS,
    *("-value", "-encoding", "-itemtype", "-erroraction", "-ea", "-first", "-last", "-tail", "-skip"),
    *("-totalcount", "-filter", "-include", "-exclude", "-context", "-variable", "-foregroundcolor"),
)


def is_powershell(script: str) -> bool:
    """Returns whether a script for a shell of unknown kind uses PowerShell's cmdlets or variables."""
    if "<<" in script or not (_CMDLET.search(script) or "$env:" in script or "($?)" in script):
        return False
    return re.search(_SIGN, re.sub(_QUOTED, "", script)) is not None


def from_powershell(script: str) -> str:
    """Returns the script in the shell's syntax. What stands in brackets comes before its statement."""
    lines: list[str] = []
    # For each open bracket, the text of the chain so far and the words of its last statement.
    outer: list[tuple[str, list[str]]] = []
    chain, words = "", list[str]()
    for token in re.finditer(_TOKEN, f"{script}\n"):
        if token["word"] or token["redirect"]:
            words.append(token[0])
        elif token["quote"]:
            words.append("'{}'".format(token["here"].replace("'", "''")))
        elif token["opening"]:
            outer.append((chain, [*words, _COMPUTED]))
            chain, words = "", []
        elif token[0] in ("|", "&&", "||"):
            chain, words = f"{chain}{_statement(words) or ':'} {token[0]} ", []
        elif token["closing"] or (token["separator"] and words):
            lines.append(chain + (_statement(words) or ":" * bool(chain)))
            chain, words = outer.pop() if token["closing"] and outer else ("", [])
    # An unclosed bracket stays a syntax error.
    return "\n".join([*lines, "(" * len(outer[:1])])


def _statement(words: list[str]) -> str:
    """Returns the command that a statement runs, or "" if it only computes a value."""
    if words and (assignment := re.fullmatch(r"(?s)(\$[\w:]+)=([^=]*)", words[0])):
        words = [assignment[1], "=", *filter(None, [assignment[2]]), *words[1:]]
    if len(words) > 1 and words[1] in _ASSIGNING:
        name = re.sub(r"\W", "_", words[0].removeprefix("$"))
        if len(words) == 3 and words[2][0] in "'\"":
            return f"{name}={_word(words[2])}"
        return (
            f"{name}={_COMPUTED}; {_statement([word for word in words[2:] if word not in _ASSIGNING]) or ':'}"
        )
    if not words:
        return ""
    if re.match(_WRITES_A_FILE, words[0]):
        return f"tee {_COMPUTED}"
    if words[0] in ("&", "."):
        words = words[1:]
    elif re.match(_EXPRESSION, words[0]):
        return " ".join(["echo", *map(_word, words)]) if any(word[0] == ">" for word in words) else ""
    elif re.fullmatch(_KEYWORDS, words[0]):
        return ""
    return " ".join(map(_word, [*map(_usual_name, words[:1]), *words[1:]]))


def _usual_name(command: str) -> str:
    """Returns a cmdlet's name for its alias, and for its name in lower case, which `screening` would miss."""
    return command.title() if command in _CMDLETS else _ALIASES.get(command.lower(), command)


def _word(word: str) -> str:
    """Returns one of PowerShell's words as the shell spells it."""
    if word.isalnum():
        return word
    if re.fullmatch(r"[\d*]?>>?(?:&\d)?", word):
        return word.lstrip("*")
    parts = []
    for part in re.findall(rf"""(?s){_QUOTED}|(?:`.|[^'"])+""", word):
        if part[0] == "'":
            parts.append(shlex.quote(part[1:-1].replace("''", "'")))
            continue
        text = re.sub(r"\$[\w:]+", _variable, part[1:-1] if part[0] == '"' else part)
        text = re.sub(r"(?s)`(.?)", r"\1", text).replace("$(", f"{_COMPUTED}(")
        parts.append('"{}"'.format(re.sub(r'[\\"`]', r"\\\g<0>", text)))
    return "".join(parts)


def _variable(match: re.Match[str]) -> str:
    return _VARIABLES.get(match[0].lower()) or match[0].replace(":", "_")


def counterpart(words: Sequence[str]) -> list[str] | None:
    """Returns the usual command that does what a cmdlet does: `rm -r a` for `Remove-Item a -Recurse`."""
    cmdlet = words[0].lower()
    if cmdlet not in _CMDLETS:
        return None
    program, most = _CMDLETS[cmdlet]
    named, positional, remaining = dict[str, str](), [], iter(words[1:])
    for word in remaining:
        if word.startswith("-"):
            named[word.lower()] = next(remaining, "") if word.lower() in _VALUED else ""
        else:
            positional.append(word)
    given = [*map(named.get, _FIRST_OPERANDS), *positional, *map(named.get, _LAST_OPERANDS)]
    paths = [
        path for word in given if word for path in (word.split(",") if program == "rm" else [word]) if path
    ]
    paths = paths if program == "rm" else paths[:most]
    if "-whatif" in named or "-variable" in named:
        return ["cat"]
    if program in ("rm", "cp", "mv") and len(paths) < (1 if program == "rm" else 2):
        paths.insert(0, f"{UNKNOWN}$PIPED")
    return [*_program(cmdlet, program, named), *paths]


def _program(cmdlet: str, usual: str, named: dict[str, str]) -> list[str]:
    """Returns the counterpart's name and options, which some of a cmdlet's parameters change."""
    if usual == "cat" and (count := named.get("-last") or named.get("-tail")):
        return ["tail", f"-{count}"]
    if usual == "cat" and (count := named.get("-first") or named.get("-totalcount")):
        return ["head", f"-{count}"]
    if named.get("-itemtype", "").lower() == "directory":
        return ["mkdir"]
    if cmdlet == "add-content" or "-append" in named:
        return [usual, "-a"]
    return [usual, *(option for name, option in (("-recurse", "-r"), ("-notmatch", "-v")) if name in named)]
