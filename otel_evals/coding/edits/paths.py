"""Normalises paths as agents write them, and matches them against globs."""

import posixpath
import re
from fnmatch import translate
from functools import lru_cache
from unicodedata import normalize

from otel_evals.model.globs import expand_braces


def is_absolute(path: str) -> bool:
    """Returns whether the path starts at a root, a drive or the home folder."""
    return path.startswith(("/", "~/")) or path == "~" or path[1:3] == ":/"


@lru_cache(maxsize=1024)
def tidy(path: str) -> str:
    """Returns one spelling of a path: forward slashes, NFC, and no `./` or `a/..`."""
    return posixpath.normpath(normalize("NFC", path).removeprefix("file://").replace("\\", "/"))


def resolved(folder: str, path: str) -> str:
    """Returns where `path` leads from `folder`, which may itself be relative or empty."""
    path = tidy(path)
    return path if not folder or is_absolute(path) else tidy(f"{folder}/{path}")


def is_within(path: str, folder: str) -> bool:
    """Returns whether the path is the folder or lies in it."""
    return path == folder or path.startswith(f"{folder}/")


def path_matches(glob: str, path: str) -> bool:
    """Returns whether the glob names this path, or a folder that holds it.

    `*` crosses folders and `**/` may stand for none. A relative glob starts at the project's root.
    Telemetry does not say where that is, so in an absolute path the glob may start at any folder.
    """
    return _compiled(glob, is_absolute(path := tidy(path))).match(path) is not None


@lru_cache(maxsize=1024)
def _compiled(glob: str, for_absolute_path: bool) -> re.Pattern[str]:
    glob = tidy(glob)
    # Brackets are also plain characters in the routes of web frameworks: app/[id]/page.tsx.
    forms = {form for one in expand_braces(glob) for form in (one, one.replace("[", "[[]"))}
    for _ in range(min(glob.count("**/"), 4)):
        forms = {form.replace("**/", folders, 1) for form in forms for folders in ("", "*/")}
    forms |= {"*" if form == "." else f"{form}/*" for form in forms}
    if for_absolute_path and not is_absolute(glob):
        forms = {f"*/{form}" for form in forms}
    return re.compile("|".join(map(translate, forms)))
