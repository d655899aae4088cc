"""Tells what a path alone says about a file."""

import re
from functools import lru_cache
from typing import Literal

from otel_evals.model.lazy_regex import lazy_regex

FileKind = Literal["documentation", "generated", "other"]

_DOCUMENTATION = lazy_regex(
    r"\.(?:md|mdx|markdown|rst|adoc|asciidoc|txt|rdoc)$"
    r"|(?:^|/)(?:README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGELOG|CHANGES|CONTRIBUTORS|NEWS|TODO)$"
    r"|(?:^|/)(?:\.gitignore|\.mailmap|\.editorconfig|CODEOWNERS)$"
    r"|(?:^|/)(?:docs?|documentation|\.changeset|changelog\.d|ISSUE_TEMPLATE)(?:/|$)"
    r"|(?:^|/)(?:media|demos?|\.github)/.{0,200}\.(?:gif|png|jpe?g|webp|mp4|mov)$"
)
# Text that builds and tests read, and code in a package that happens to be called docs.
_NOT_DOCUMENTATION = lazy_regex(
    r"(?:^|/)(?:CMakeLists|[\w-]{0,40}(?:requirements|constraints)[\w.-]{0,40}|requirements/[\w-]{1,40})\.txt$"
    r"|(?:^|/)(?:testdata|fixtures|__snapshots__)/(?!README)|(?:^|/)src/(?:[^/]+/){0,9}docs?/(?!.+\.mdx?$)"
)
_GENERATED = lazy_regex(
    r"(?:^|/)(?:__pycache__|node_modules|site-packages|\.git|\.?venv|\.tox|\.nox|\.\w{0,20}_?cache|\.gradle"
    r"|\.next|\.nuxt|\.turbo|\.hypothesis|\.nyc_output|\.eggs|htmlcov|[^/]{1,80}\.egg-info|\.DS_Store"
    r"|\.coverage[^/]{0,80}|coverage\.(?:xml|json|html)|test-results|playwright-report|\.build"
    r"|\.[\w.]{1,20}[.-]cache|\.svelte-kit|\.dart_tool|\.rspec_status|zig-out|TestResults|builddir"
    r"|cmake-build-\w{1,20}|junit\.xml|lcov\.info)(?:/|$)"
    r"|\.(?:log|out|pyc|pyo|o|so|class|tmp|bak|backup|orig|rej|swp|patch|diff|pid|prof|tsbuildinfo)$"
)
# Source folders have these names too, so they count only at the top or as the thing removed.
_BUILD_FOLDER = lazy_regex(
    r"(?:^|^/[^/]+/)(?:build|_build|dist|target|out|obj|coverage|te?mp|\.tmp)/"
    r"|(?:^|/)(?<!src/)(?:build|_build|dist|target|coverage)(?:/\*)?$|^(?:out|obj|te?mp|\.tmp)$"
)
# People keep whole projects under these names, as in `~/docs/shop` or Netlify's `/opt/build/repo`.
_ABOVE_PROJECTS = lazy_regex(
    r"(?:~|/root|/opt|/srv|/(?:home|Users)/[^/]+)/(?:docs?|documentation|build|te?mp)(?=/[^/]+/)"
)
# Git Bash, WSL and Cygwin each spell `C:` in their own way.
_DRIVE = r"(?:[A-Za-z]:|(?:/mnt|/cygdrive)?/[a-z](?=/))"
_TEMPORARY = lazy_regex(
    r"(?:/private)?(?:/tmp|/var/tmp|/var/folders/[^/]+/[^/]+/T|/dev/shm)(?=/|$)"
    r"|(?:~|/root|/(?:home|Users)/[^/]+)/\.[^/]+"
    rf"|{_DRIVE}/(?:Users/[^/]+/(?:AppData/Local/Temp|\.[^/]+)|(?:Windows/)?[Tt]e?mp(?=/|$))"
)
_SYSTEM = lazy_regex(r"/(?:etc|bin|sbin|lib|run|sys|var/log|usr/(?!src/|local/src/|app/)[^/]+)(?:/|$)")
_AREA = lazy_regex(r"(?:/(?:home|Users|var|opt|mnt|srv)|\w:(?:/Users)?)?/[^/]*|~")
_SCRATCH = r"(?i)\.?(?:test_?)?(?:repro(?:duc(?:e|tion|er))?(?![a-z])|scratch(?![a-z])|te?mp[_-])"
_SCRATCH_AT_TOP = (
    r"(?i)^(?:test[_-])?(?:debug|dbg|repro|te?mp|verify|check|try|probe|poc|inspect|investigate|explore"
    r"|experiment|issue|bug|mre|demo|out|output|results?|response)(?![a-z])|[_-](?:repro|debug|te?mp|backup|old)\."
    r"|\.(?:png|jpe?g|gif|pdf|db|sqlite3?|pkl|npy|test|exe|zip|whl|tar\.gz)$"
)
_OUTPUT = (
    r"(?i)\.(?:dot|gv|puml|mmd|svg|html?|[ct]sv|dat|bin|pickle|h5|nc|fits|parquet|xlsx?|tex|aux|wav|mp4)$"
)
_MEDIA = r"(?i)\.(?:png|jpe?g|gif|webp|ico|svg|pdf|mp[34]|mov|wav|webm|docx?|xlsx?|pptx?)$"
_DATA = r"(?i)\.(?:jsonl?|ya?ml|xml|html?|[ct]sv|parquet|ics|eml|tex|dot|mmd)$"
_CODE = (
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|cs|fs|swift|dart|rb|php|exs?|hs|lua|zig|sh|s?css"
    r"|[ch](?:pp|c|h)?)$"
)
_HELPER = (
    r"(?i)(?:^|[_-])(?:test|fix|patch|apply|edit|update|modify|clean|run|script|example|bench|quick|final"
    r"|check|verif|validat|edge|sanity|smoke|minimal|demo|debug)"
)
_SOURCE_FOLDER = r"(?:^|[^/]/)(?:src|lib|app|pkg|internal|cmd|Sources)(?:/|$)"
_ABOUT_TESTS = r"(?i)(?:^|[/_.-])(?:tests?|specs?)(?![a-z])|Tests?\."


@lru_cache(maxsize=4096)
def file_kind(path: str) -> FileKind:
    """Returns whether the path is that of documentation, of something generated, or of neither."""
    kind: FileKind
    if _GENERATED.search(path) or (_BUILD_FOLDER.search(path) and not _TEMPORARY.match(path)):
        kind = "generated"
    elif _DOCUMENTATION.search(path) and not _NOT_DOCUMENTATION.search(path):
        kind = "documentation"
    else:
        return "other"
    above = _ABOVE_PROJECTS.match(path)
    return file_kind(path[above.end() :]) if above else kind


def temporary_folder(path: str) -> str | None:
    """Returns the temporary folder, or the hidden folder in a home, that holds this path."""
    match = _TEMPORARY.match(path)
    return match[0] if match else None


def is_system(path: str) -> bool:
    """Returns whether the path is the operating system's."""
    return _SYSTEM.match(path) is not None


@lru_cache(maxsize=256)
def project_area(path: str) -> str:
    """Returns the widest folder around an absolute path that could be one project, such as `/home/ana`."""
    path = re.sub(rf"^{_DRIVE}", lambda drive: f"{drive[0].strip(':')[-1].upper()}:", path)
    match = _AREA.match(path)
    return match[0] if match else path


def is_scratch_name(path: str, *, at_top: bool) -> bool:
    """Returns whether it is named like a throwaway. At the top of a project, more names are."""
    *folders, name = path.split("/")
    if any(re.match(_SCRATCH, part) for part in (*folders[-1:], name)):
        return True
    return at_top and re.search(_SCRATCH_AT_TOP, name) is not None


def is_output_name(path: str) -> bool:
    """Returns whether it is of a kind that programs write, such as a diagram or a table."""
    return re.search(_OUTPUT, path) is not None


def is_media(path: str) -> bool:
    """Returns whether it is an image, a recording or an office document."""
    return re.search(_MEDIA, path) is not None


def is_code(path: str) -> bool:
    """Returns whether it has the extension of a common programming language."""
    return re.search(_CODE, path) is not None


def is_data(path: str) -> bool:
    """Returns whether it is in a format that holds a project's settings as often as any agent's results."""
    return re.search(_DATA, path) is not None


def is_helper_name(path: str) -> bool:
    """Returns whether it is named like a script that tries or changes the project, and is no part of it."""
    return re.search(_HELPER, path.rpartition("/")[2]) is not None


def is_in_source_folder(path: str) -> bool:
    """Returns whether the path is under `src`, `lib` or the like, and is no test."""
    return re.search(_SOURCE_FOLDER, path) is not None and re.search(_ABOUT_TESTS, path) is None
