"""Prepares what an attempt changed in its copy of the workspace."""

from msgspec import Struct

from otel_evals.model.redaction import Redaction
from otel_evals.model.run import Run
from otel_evals.model.text import printable
from otel_evals.reports.html.texts import Shortener, ShownText

_MOST_FILES = 50
_LONGEST_DIFF = 20_000


class _FileView(Struct, gc=False):
    path: str
    lines: int
    diff: list[ShownText] | None


class WorkspaceView(Struct, gc=False):
    """The first of the changed files, and how many there are."""

    files: list[_FileView]
    count: int


def workspace_view(run: Run, redaction: Redaction, characters: int) -> WorkspaceView | None:
    """Returns None unless the run had a workspace. Its diffs share so many `characters`."""
    if not (run.attempt and run.attempt.changes):
        return None
    changed = run.attempt.changes.files
    shown = changed[:_MOST_FILES]
    texts = Shortener(min(characters // (len(shown) or 1), _LONGEST_DIFF))
    files = [
        _FileView(printable(redaction.text(one.path), 300), one.lines, texts.of(redaction.text(one.diff)))
        for one in shown
    ]
    return WorkspaceView(files, len(changed))
