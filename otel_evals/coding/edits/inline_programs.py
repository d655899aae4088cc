"""Finds the files that a program in Python, JavaScript, Ruby, Perl or PHP plainly writes."""

import re
from bisect import bisect_left
from functools import lru_cache

from otel_evals.coding.edits.changes import Action, FileChange

INTERPRETERS = frozenset(("python", "node", "bun", "deno", "tsx", "ts-node", "ruby", "perl", "php"))

# A value: no comma outside brackets, and brackets one level deep.
_VALUE = r"((?:[^,()\n]|\([^()\n]{0,200}\)){1,200})"
_MODE = r"""\s*,\s*(?:mode\s*=\s*)?['"](?:[wax][bt+]{0,2}|r[bt]?\+b?)['"]"""
_RECEIVER = r"(?<![\w.])((?:pathlib\.)?Path\([^()\n]{0,200}\)|\([^()\n]{0,200}\)|\w{1,80})"
# Each pattern is tried only if the source holds one of the words before it.
_WRITES: tuple[tuple[Action, str, str], ...] = (
    ("write", "open(", rf"\bf?open\({_VALUE}{_MODE}"),
    ("write", ".write_ .open(", rf"""{_RECEIVER}\.(?:write_text\(|write_bytes\(|open\(['"][wa])"""),
    (
        "write",
        "File .write( file_put",
        rf"\b(?:(?:write|append)(?:Text)?File(?:Sync)?|(?:File|Bun)\.write|file_put_contents)\({_VALUE},",
    ),
    (
        "write",
        "shutil. rename os.replace",
        rf"\b(?:shutil\.(?:copy\w*|move)|os\.(?:rename|replace)|renameSync)\([^,\n]{{1,200}},{_VALUE}\)",
    ),
    (
        "make",
        "dir savefig to_csv writeto",
        rf"\b(?:os\.(?:mkdir|makedirs)|mkdirSync|savefig|to_csv|writeto)\({_VALUE}[,)]",
    ),
    ("modify", "fileinput.", rf"\bfileinput\.\w+\({_VALUE},\s*inplace\s*=\s*(?:True|1)"),
    (
        "remove",
        "os.remove unlink rmtree rmSync File.delete",
        rf"\b(?:os\.(?:remove|unlink)|shutil\.rmtree|unlinkSync|rmSync|File\.delete)\({_VALUE}[,)]",
    ),
    ("remove", ".unlink(", rf"{_RECEIVER}\.unlink\((?:\)|missing_ok)"),
)
_ASSIGNMENT = r"(?m)(?:^|;)[ \t]{0,40}(?:(?:const|let|var|my) )?(\$?\w{1,80}) *= *([^=\n;][^\n;]{0,200})"
_LITERAL = r"""(?:(?:pathlib\.)?Path\(|str\()?r?(['"`])([^'"`{}]+)\1\)?"""
_TEMPORARY = r"tempfile|[Tt]e?mp_?[Dd]ir|Temporary|mkdtemp|/tmp/"


@lru_cache(maxsize=128)
def program_changes(source: str) -> list[FileChange]:
    """Returns the files that the program plainly writes. A computed path gives a change with no path."""
    found = sorted(
        (match.start(), action, match[1].strip())
        for action, needles, pattern in _WRITES
        if any(map(source.__contains__, needles.split()))
        for match in re.finditer(pattern, source)
    )
    if not found:
        return []
    assigned: dict[str, list[tuple[int, str]]] = {}
    for match in re.finditer(_ASSIGNMENT, source):
        assigned.setdefault(match[1], []).append((match.start(), match[2].strip()))
    temporary = re.search(_TEMPORARY, source) is not None
    rewrites = re.search(r"\.read(?:_text|lines)?\(|readFile|file_get_contents", source) is not None
    changes = []
    for position, action, value in found:
        if earlier := assigned.get(value):
            value = earlier[max(bisect_left(earlier, (position, "")) - 1, 0)][1]
        if literal := re.fullmatch(_LITERAL, value):
            changes.append(FileChange("modify" if action == "write" and rewrites else action, literal[2]))
        elif not temporary and action != "make":
            edits_text = rewrites and re.search(r"\.replace\(|\bre\.subn?\(", source) is not None
            changes.append(FileChange("modify", sure=edits_text))
    return list(dict.fromkeys(changes))
