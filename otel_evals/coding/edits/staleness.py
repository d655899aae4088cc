"""Decides which changes make a test run stale: not scratch files, other folders, or work put back."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from posixpath import basename, dirname, join

from msgspec import Struct, field

from otel_evals.coding.edits import file_kinds
from otel_evals.coding.edits.paths import is_absolute, is_within, path_matches
from otel_evals.coding.events import Edit
from otel_evals.coding.steps import may_name, script_of, viewed_paths
from otel_evals.coding.timeline import Timeline
from otel_evals.coding.tools import kind_of
from otel_evals.model.run import Step

# `rm -r` and `rm *` are held against this many of the agent's latest files, which keeps a run linear.
_LATEST_FILES = 100
_MOST_TEST_RUNS = 100
_DEEPEST_FOLDER = 32
_MOST_NAMES_SCREENED = 50


class _ChangedFile(Struct, eq=False):
    """One file, under whichever paths the agent gave it."""

    path: str
    first: Edit
    edits: list[Edit] = field(default_factory=list)
    copy_of: "tuple[_ChangedFile, int] | None" = None
    """The file that this one is a backup of, and the place at which it was taken."""


def source_edits(
    timeline: Timeline, source: Sequence[str] = (), not_source: Sequence[str] = ()
) -> list[Edit]:
    """Returns the edits that count, and marks the test runs made while the agent's work was put aside."""
    if not not_source and all(map(_is_plain, timeline.edits)):
        return timeline.edits
    history = _FileHistory(timeline, source)
    counted = []
    for edit in timeline.edits:
        path = edit.change.path
        if edit in history.undone or edit.change.action == "make":
            continue
        if path and any(path_matches(glob, path) for glob in not_source):
            continue
        if edit.named or (path and any(path_matches(glob, path) for glob in source)) or history.counts(edit):
            counted.append(edit)
    return counted


def may_count(edit: Edit) -> bool:
    """Returns False if the edit changes no source, whatever the other steps did."""
    change = edit.change
    if edit.named or change.path is None:
        return edit.named or change.action != "format"
    return change.action not in ("make", "format") and file_kinds.file_kind(change.path) == "other"


def _is_plain(edit: Edit) -> bool:
    """Returns whether it changes source in place. Such an edit counts unless another kind undoes it."""
    path = edit.change.path
    if edit.change.action != "modify" or path is None:
        return False
    return not is_absolute(path) and file_kinds.file_kind(path) == "other"


class _FileHistory:
    """What became of each file that the agent changed."""

    def __init__(self, timeline: Timeline, source: Sequence[str]) -> None:
        self.timeline, self.steps, self.source = timeline, timeline.steps, source
        self.files: dict[str, _ChangedFile] = {}
        self.by_ending: dict[str, _ChangedFile] = {}
        self.file_of: dict[Edit, _ChangedFile] = {}
        self.undone: set[Edit] = set()
        self.cleared: set[Edit] = set()
        """Edits to files that the agent made and removed again."""
        self.tidying: set[Step] = set()
        """The steps in which the agent removed files of its own."""
        self.stashes: list[Edit] = []
        self.shelvings: list[tuple[int, int]] = []
        for edit in timeline.edits:
            self.note(edit)
        self.mark_shelved()

    def note(self, edit: Edit) -> None:
        change = edit.change
        if change.action == "stash":
            self.stashes.append(edit)
        elif change.action == "unstash" and self.stashes:
            self.undo([self.stashes.pop()], edit)
        elif change.path is not None and change.action != "format":
            file = self.file_of[edit] = self.file_at(change.path, edit)
            file.copy_of = None
            if change.source is not None:
                self.note_copy(self.file_at(change.source, edit), file, edit)
            file.edits.append(edit)
            if change.action == "remove":
                self.note_removal(file, edit)

    def file_at(self, path: str, edit: Edit) -> _ChangedFile:
        """Returns the file at this path. One may be named by an absolute path and by any ending of it."""
        endings = _endings(path)
        file = self.files.get(path) or self.by_ending.get(path)
        file = file or next((self.files[ending] for ending in endings if ending in self.files), None)
        if file is None:
            file = self.files[path] = _ChangedFile(path, edit)
            self.by_ending.update(dict.fromkeys(endings, file))
        return file

    def note_copy(self, source: _ChangedFile, target: _ChangedFile, edit: Edit) -> None:
        if source.copy_of is None or source.copy_of[0] is not target:
            target.copy_of = (source, edit.place)
            return
        since = []
        while target.edits and target.edits[-1].place > source.copy_of[1]:
            since.append(target.edits.pop())
        self.undo(since, edit)

    def undo(self, edits: list[Edit], restoring: Edit) -> None:
        self.undone.update(edits, [restoring])
        if any(self.source or may_count(edit) for edit in edits):
            self.shelvings.append((min(edit.place for edit in edits), restoring.place))

    def mark_shelved(self) -> None:
        pending, until = sorted(self.shelvings, reverse=True), 0
        for test_run in self.timeline.test_runs if pending else ():
            while pending and pending[-1][0] < test_run.place:
                until = max(until, pending.pop()[1])
            test_run.shelved = test_run.place < until

    def note_removal(self, file: _ChangedFile, removal: Edit) -> None:
        gone = [file]
        if removal.change.recursive or "*" in file.path:
            latest = islice(reversed(self.files.values()), _LATEST_FILES)
            inside = [each for each in latest if each is not file and _covers(file.path, each.path)]
            # Removing a folder that was there before removes more than the agent put in it.
            made = "*" in file.path or self.is_own(file) or file_kinds.is_helper_name(file.path)
            if made and inside and all(map(self.is_own, inside)):
                gone += inside
        if (len(gone) > 1 or self.is_own(file)) and not self.was_tested_source(file, removal):
            self.tidying.add(removal.step)
            for each in gone:
                self.cleared.update(each.edits)
                each.edits.clear()

    def was_tested_source(self, file: _ChangedFile, removal: Edit) -> bool:
        """Returns whether it is a new module that the tests ran with, and so no scratch file."""
        if not file_kinds.is_in_source_folder(file.path) or file_kinds.is_scratch_name(
            file.path, at_top=True
        ):
            return False
        test_runs = self.timeline.test_runs
        after = bisect_left(test_runs, file.first.place, key=lambda test_run: test_run.place)
        between = takewhile(
            lambda each: each.place < removal.place, test_runs[after : after + _MOST_TEST_RUNS]
        )
        return any(each.execution.purpose != "unknown" for each in between)

    def is_own(self, file: _ChangedFile) -> bool:
        """Returns whether the agent made it: it wrote the whole file without having looked at it."""
        first = file.first
        if first.change.action not in ("write", "touch", "make") or self.file_of.get(first) is not file:
            return False
        number = first.step.number
        return all(self.first_views.get(path, number) >= number for path in (file.path, *_endings(file.path)))

    @cached_property
    def first_views(self) -> dict[str, int]:
        """The number of the step that first showed each changed file."""
        views: dict[str, int] = {}
        names = {basename(edit.change.path or "") for edit in self.timeline.edits} - {""}
        for step in self.steps:
            if _ran(step) and (len(names) > _MOST_NAMES_SCREENED or may_name(step, names)):
                for path in viewed_paths(step, self.timeline.starts.get(step, "")):
                    for name in (path, *_endings(path)):
                        views.setdefault(name, step.number)
        return views

    def counts(self, edit: Edit) -> bool:
        path = edit.change.path
        if edit.change.action == "format" or edit in self.cleared:
            return False
        if path is None:
            return not self.is_elsewhere(edit.change.folder)
        if edit.change.action == "remove" and self.is_dotnet_output(path):
            return False
        file = self.file_of[edit]
        if edit.change.action == "touch" and not (file.first is edit and self.is_own(file)):
            return False
        return (
            file_kinds.file_kind(path) == "other"
            and not self.is_outside(path)
            and not self.is_scratch(edit, path)
        )

    def is_dotnet_output(self, path: str) -> bool:
        """Returns whether `bin` and `obj` go together, as what .NET built. `bin` alone may hold scripts."""
        folders = [join(dirname(path), name) for name in ("bin", "obj")]
        return path in folders and all(folder in self.files for folder in folders)

    def is_scratch(self, edit: Edit, path: str) -> bool:
        """Returns whether the file is one that the agent, or a program that it ran, made along the way."""
        file = self.file_of[edit]
        only_removed = file.first.change.action == "remove"
        if file.first.change.action in ("modify", "append"):
            return False
        if only_removed and edit.step in self.tidying and file_kinds.is_output_name(path):
            return self.is_at_top(path)
        is_helper = basename(path) in self.timeline.scripts_run and file_kinds.is_helper_name(path)
        if not (is_helper or file_kinds.is_scratch_name(path, at_top=True)):
            return False
        is_new = self.is_own(file) or (only_removed and path not in self.first_views)
        return is_new and (file_kinds.is_scratch_name(path, at_top=False) or self.is_at_top(path))

    def is_at_top(self, path: str) -> bool:
        folder = dirname(path)
        if not is_absolute(path):
            return not folder
        near = path.count("/") <= 2 or folder in self.outer_folders or folder in self.command_folders
        return near and not file_kinds.is_in_source_folder(folder)

    @cached_property
    def command_folders(self) -> set[str]:
        """The folders in which commands ran."""
        scripts = (script_of(step, self.timeline.starts.get(step, "")) for step in self.steps)
        return {command.folder for script in scripts for command in script.commands}

    @cached_property
    def outer_folders(self) -> set[str]:
        """The folders above those that hold the project's files."""
        return {folder for path in self.project_files for folder in islice(_folders_above(path), 1, None)}

    @cached_property
    def project_files(self) -> list[str]:
        """Absolute paths that were there before and that the agent changed in place."""
        return [
            file.path
            for file in self.files.values()
            if is_absolute(file.path)
            and file.first.change.action == "modify"
            and not file_kinds.is_system(file.path)
        ]

    def is_elsewhere(self, folder: str) -> bool:
        """Returns whether a command ran in a temporary folder that is not the project's."""
        return file_kinds.temporary_folder(folder) is not None and self.is_outside(folder)

    def is_outside(self, path: str) -> bool:
        if not is_absolute(path):
            return False
        if file_kinds.temporary_folder(path):
            return _temporary_area(path) not in self.areas
        return file_kinds.is_system(path) or (
            bool(self.areas) and file_kinds.project_area(path) not in self.areas
        )

    @cached_property
    def areas(self) -> set[str]:
        """Where the project is, as far as absolute paths show. It can be in a temporary folder."""
        rounds = (
            tests
            for test_run in self.timeline.test_runs
            if test_run.execution.purpose == "tests"
            for tests in test_run.execution.rounds[:1]
        )
        tested = [tests[0].folder for tests in rounds if is_absolute(tests[0].folder)]
        usual = {
            file_kinds.project_area(path)
            for path in (*tested, *self.project_files)
            if not file_kinds.temporary_folder(path)
        }
        if usual:
            return usual
        edited = [path for path in self.project_files if kind_of(self.files[path].first.step.tool) == "edit"]
        folders = [*tested, *(dirname(path) for path in edited if file_kinds.file_kind(path) == "other")]
        return {
            area
            for folder in folders
            if (area := _temporary_area(folder)) != file_kinds.temporary_folder(folder)
        }


def _ran(step: Step) -> bool:
    return step.status == "ok" or step.exit_code is not None


def _temporary_area(path: str) -> str:
    """Returns the first folder inside a temporary one: `/tmp/work` for `/tmp/work/src/a.py`."""
    folder = file_kinds.temporary_folder(path) or ""
    return "/".join([folder, *path[len(folder) :].split("/")[1:2]])


@lru_cache(maxsize=256)
def _endings(path: str) -> Sequence[str]:
    if not is_absolute(path):
        return ()
    parts = path.split("/")[1:][-_DEEPEST_FOLDER:]
    return ["/".join(parts[at:]) for at in range(len(parts))]


def _folders_above(path: str) -> Iterator[str]:
    parts = path.split("/")[:-1][:_DEEPEST_FOLDER]
    return ("/".join(parts[:at]) for at in range(len(parts), 1, -1))


def _covers(removed: str, path: str) -> bool:
    return any(is_within(name, removed) or fnmatchcase(name, removed) for name in (path, *_endings(path)))
