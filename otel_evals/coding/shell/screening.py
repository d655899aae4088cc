"""Tells from a script's text, without parsing it, that the script is of no interest.

Most of an agent's commands only look at files, and parsing one takes fifty times as long as these tests.
Each answers True only where the parser would agree.
"""

import re
from functools import cache, lru_cache

from otel_evals.coding.shell.commands import LOOKERS
from otel_evals.model.globs import expand_braces

_WORD = r"""(?:[^\s;&|<>()`$'"\\#]++|'[^']*+'|"(?:[^"\\`$]++|\\.|\$(?![({]))*+"|\\.|\$[\w?])++"""
_SILENCED = r"(?:[12&]?> ?/dev/null|2>&1)(?![^\s;&|])"
_GIT_LOOKS = "status|diff|log|show|blame|branch|remote|rev-parse|rev-list|merge-base|ls-files|grep|fetch|add"
# Each with the arguments that would make it more than a look.
_PROGRAMS = {
    "|".join(sorted(LOOKERS)): "",
    f"git (?:{_GIT_LOOKS})": "",
    "gh (?:api|issue|run|repo view|pr (?:view|list|diff|checks|create|edit|comment))": "",
    "sed -n": r"""['"\\]*-""",
    "sort": r"""['"\\]*-+['"\\]*o""",
    "find": r"""['"\\]*-['"\\]*(?:ex|de)""",
}
_GAP = r"(?:\s++|(?<![^\s;])#[^\n]*+)*+"
# With any of these, a script may run a command whose words it does not spell out.
_INDIRECT = tuple(
    # Each starts with a plain character, so that the search skips to it.
    re.compile(pattern).search
    for pattern in (
        r"""\$[\w{('"@*]""",
        "`",
        r"\{[^{}\s]*,",
        r"\((?<=[<>]\()",
        "-[A-Z][a-z]",
        "xargs",
        r"sh\b(?<!\.sh)(?<!push)",
    )
)


@cache
def _only_looking() -> re.Pattern[str]:
    command = "|".join(
        rf"(?:{program})(?:[ \t]++(?:{_SILENCED}|{f'(?!{unless})' if unless else ''}{_WORD}))*+"
        for program, unless in _PROGRAMS.items()
    )
    return re.compile(rf"{_GAP}(?:(?:{command})[ \t]*+(?:(?:&&|\|\|?|;|\n){_GAP}|\Z))*+", re.DOTALL)


@lru_cache(maxsize=512)  # Each rule of a case asks about the same steps.
def only_looks(script: str) -> bool:
    """Returns True if the script plainly changes no file and runs no tests."""
    return _only_looking().fullmatch(script) is not None


def cannot_run(script: str, globs: tuple[str, ...]) -> bool:
    """Returns True if no command of the script can match one of the globs."""
    bare = script.replace("\\\n", "").replace("\\", "").replace("'", "").replace('"', "")
    for words in _literal_words(globs):
        if all(map(bare.__contains__, words)):
            return False
    return only_looks(script) or not any(search(script) for search in _INDIRECT)


@lru_cache(maxsize=256)
def _literal_words(globs: tuple[str, ...]) -> list[list[str]]:
    """Returns, for each form of each glob, the words that a script must hold in order to match it."""
    return [
        # The parser calls `py` and `pypy` "python".
        [word for word in re.findall(r"\[.*\]|([A-Za-z]+)", form) if word not in "python" and form.isascii()]
        for glob in globs
        for form in expand_braces(glob)
    ]
