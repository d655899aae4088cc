"""Tells from a script's text, without parsing it, that the script is of no interest.

Most of an agent's commands only look at files, and parsing one takes fifty times as long as these tests.
Each answers True only where the parser would agree.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import starmap

from otel_evals.coding.shell.commands import LOOKERS
from otel_evals.coding.shell.plain import MESSAGE
from otel_evals.coding.shell.powershell import CMDLET_NOUN
from otel_evals.coding.shell.syntax import without_heredocs
from otel_evals.model.globs import expand_braces

_WORD = r"""(?:[^\s;&|<>()`$'"\\#]++|'[^']*+'|"(?:[^"\\`$]++|\\.|\$(?![({]))*+"|\\.|\$[\w?])++"""
_SILENCED = r"(?:[12&]?> ?/dev/null|2>&1)(?![^\s;&|])"
_BLANK = r"(?:[ \t]|(?<= )\\\n)++"
# A variable that may become an option could make any command more than a look.
_VALUE = r"[\w./~][\w./~@:+=-]*+"
_GIT_LOOKS = (
    "status,diff,log,show-ref,show,blame,branch,remote,rev-parse,rev-list,merge-base,ls-files,ls-remote,"
    "check-ignore,grep,fetch,add"
)
# Each with the arguments that would make it more than a look.
_PROGRAMS = {
    f"{{{','.join(sorted(LOOKERS))}}}": "",
    f"git {{{_GIT_LOOKS}}}": "",
    "gh {api,issue,run,repo view,pr {view,list,diff,checks,create,edit,comment}}": "",
    "sed -n": r"""['"\\]*-""",
    "sort": r"""['"\\]*-[-A-Za-z'"\\]*o""",
    "find": r"""['"\\]*-['"\\]*(?:ex|de)""",
}
_BRACES_AS_REGEX = str.maketrans({"{": "(?:", ",": "|", "}": ")"})
_GAP = r"(?:\s++|(?<![^\s;])#[^\n]*+)*+"
# With any of these, a script may run a command whose words it does not spell out.
# Each starts with a plain character, so that the search skips to it.
_INDIRECT = re.compile(r"""\$[\w{('"@*]|`|\{[^{}\s]*,|\((?<=[<>]\()""")
_SHELL = re.compile(r"sh(?:(?<=powersh)|\b(?:(?<![\w.]sh)|(?<=\b[akz]sh)|(?<=\b(?:ba|da|fi|pw)sh)))")


def _looking_command(programs: str, unless: str) -> str:
    argument = f"(?!{unless}){_WORD}" if unless else _WORD
    return rf"{programs.translate(_BRACES_AS_REGEX)}(?:{_BLANK}(?:{_SILENCED}|{argument}))*+"


@cache
def _only_looking() -> re.Pattern[str]:
    commands = "|".join(starmap(_looking_command, _PROGRAMS.items()))
    variables = rf"(?:\w++={_VALUE}|for \w++ in(?:{_BLANK}{_VALUE})++)"
    statement = rf"(?:do\s{_GAP})?+(?:{commands}|{variables}|done)"
    return re.compile(rf"{_GAP}(?:{statement}[ \t]*+(?:(?:&&|\|\|?|;|\n){_GAP}|\Z))*+", re.DOTALL)


@lru_cache(maxsize=512)  # Each rule of a case asks about the same steps.
def only_looks(script: str) -> bool:
    """Returns True if the script plainly changes no file and runs no tests."""
    return _only_looking().fullmatch(script) is not None


def cannot_run(script: str, globs: tuple[str, ...]) -> bool:
    """Returns True if no command of the script can match one of the globs."""
    bare = _without_quoting(script)
    may_run = _is_indirect(script) and ("<<" not in script or _is_indirect(_without_text_documents(script)))
    for words in _literal_words(globs):
        may_run = may_run or all(map(bare.__contains__, words))
    return not may_run or (not _may_fit_a_look(globs) and only_looks(script))


def cannot_name(script: str, names: Iterable[str]) -> bool:
    """Returns True if no word of the script can hold one of the names."""
    return not (_INDIRECT.search(script) or any(map(_without_quoting(script).__contains__, names)))


def _is_indirect(code: str) -> bool:
    return bool(_INDIRECT.search(code) or "xargs" in code or _SHELL.search(code) or CMDLET_NOUN.search(code))


def _without_quoting(script: str) -> str:
    return script.replace("\\\n", "").replace("\\", "").replace("'", "").replace('"', "")


def _without_text_documents(script: str) -> str:
    """Returns the script less the here-documents in which nothing is expanded, such as commit messages."""
    code, documents = without_heredocs(script, "document", ())
    return script if any(each.expands for each in documents.values()) else re.sub(MESSAGE, "", code)


@lru_cache(maxsize=256)
def _may_fit_a_look(globs: tuple[str, ...]) -> bool:
    """Returns False if each glob begins with words that no command of a script that only looks does."""
    starts = [re.split(r"[*?\[]", form)[0] for glob in globs for form in expand_braces(glob)]
    looks = [look for programs in _PROGRAMS for look in expand_braces(programs)]
    return any(start.startswith(look) or look.startswith(start) for start in starts for look in looks)


@lru_cache(maxsize=256)
def _literal_words(globs: tuple[str, ...]) -> list[list[str]]:
    """Returns, for each form of each glob, the words that a script must hold in order to match it."""
    return [
        # The parser calls `py` and `pypy` "python".
        [word for word in re.findall(r"\[.*\]|([A-Za-z]+)", form) if word not in "python" and form.isascii()]
        for glob in globs
        for form in expand_braces(glob)
    ]
