"""Checks the files that a run changes: in its workspace, or else by its answer's diff and recorded edits."""

import posixpath
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct, field

from otel_evals.coding.edits.diff import read_diff
from otel_evals.coding.edits.file_kinds import file_kind, temporary_folder
from otel_evals.coding.edits.paths import is_absolute, is_within, path_matches, tidy
from otel_evals.coding.steps import edits_of, script_of, was_refused
from otel_evals.coding.tools import kind_of
from otel_evals.model.attempt import ChangedFile
from otel_evals.model.masks import has_masks
from otel_evals.model.run import Run, Step
from otel_evals.model.text import counted
from otel_evals.rules.answer.base import AnswerRule, no_answer, quoted_list, whole_answer
from otel_evals.rules.base import PASSED, Finding, NonNegative, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.editor import MOST_ADDED, Damage, RunEditor
from otel_evals.rules.damage.examples import text_like
from otel_evals.rules.damage.run_edits import without
from otel_evals.rules.explanations import MOST_POINTED
from otel_evals.rules.patterns import Globs
from otel_evals.rules.ranges import Range, expected, limits, measured, require_possible
from otel_evals.rules.values import nfc

_LONGEST_PATH = 4096


class _Changes(Struct):
    """The files that a run changed, and what may be missing from them."""

    paths: dict[str, Step | None] = field(default_factory=dict)
    """Each file that surely changed, with the first step that changed it."""
    doubtful: dict[str, Step] = field(default_factory=dict)
    """Files whose edit may not have happened."""
    unnamed: Step | None = None
    """A step that may have edited any file."""
    lost_steps: bool = False
    lost_answer: bool = False
    real: bool = False
    """`paths` come from comparing the workspace with its original."""
    unwatched: dict[str, Step] = field(default_factory=dict)
    """The recorded edits of files that the comparison left out, as ignored or outside the workspace."""

    @property
    def unbounded(self) -> bool:
        """Whether any other file may have changed too."""
        return self.lost_steps or self.lost_answer or self.unnamed is not None

    def steps_of(self, paths: Iterable[str]) -> list[Step]:
        return list(dict.fromkeys(filter(None, map(self.paths.get, paths))))[:MOST_POINTED]

    def undecided(self, run: Run, seen: str, doubtful: Iterable[str]) -> Finding:
        """Returns the finding for a rule that the missing evidence keeps from deciding."""
        if self.lost_answer:
            return no_answer(run)
        if self.lost_steps:
            return incomplete(run, seen)
        if step := self.unnamed:
            message = f"{seen}, but {step.tool} may have edited a file whose path is not known"
            if step.arguments is None or step.partial_arguments:
                return unrecorded(run, "arguments", message, step)
            return Finding("inconclusive", message, (step,))
        path = next(iter(doubtful))
        step = self.doubtful[path]
        reason = step.doubt or "failed in one of its commands"
        return Finding(
            "inconclusive", f"{seen}, but the edit of {quoted_list([path])} by {step.tool} {reason}", (step,)
        )


def _changes(run: Run) -> _Changes:
    """Returns what really changed in the run's workspace or, without one, what its telemetry shows."""
    recorded = _recorded_changes(run)
    if not (workspace := run.attempt and run.attempt.changes):
        return recorded
    editors = {path.removeprefix(f"{workspace.folder}/"): step for path, step in recorded.paths.items()}
    changes = _Changes({nfc(file.path): editors.get(nfc(file.path)) for file in workspace.files}, real=True)
    changes.unwatched = {
        path: step
        for path, step in editors.items()
        if step and (is_absolute(path) or any(is_within(path, one) for one in ("..", *workspace.ignored)))
    }
    return changes


def _recorded_changes(run: Run) -> _Changes:
    """Returns the files in the answer's diff together with those that the steps edit."""
    diff = read_diff(nfc(run.output or ""))
    changes = _Changes(dict.fromkeys(diff.paths if diff else ()))
    changes.lost_steps, changes.lost_answer = bool(run.gaps), whole_answer(run) is None
    for step in run.steps:
        edits = edits_of(step)
        if edits.complete and not edits.paths:
            continue
        by_editor = kind_of(step.tool) == "edit"
        went_wrong = was_refused(step) if by_editor else step.status == "error" or bool(step.exit_code)
        # `sed -i ... && pytest` can fail after it has edited.
        if went_wrong and (by_editor or len(script_of(step).commands) == 1):
            continue
        for path in map(tidy, edits.paths):
            if step.doubt or went_wrong:
                changes.doubtful.setdefault(path, step)
            else:
                changes.paths.setdefault(path, step)
        if not edits.complete:
            changes.unnamed = changes.unnamed or step
    return changes


def _worth_counting(paths: Mapping[str, Step | None]) -> list[str]:
    """Returns the paths without what a shell leaves behind, such as `test.log` or `/tmp/out`."""
    return [
        path
        for path, step in paths.items()
        if step is None
        or kind_of(step.tool) == "edit"
        or not (file_kind(path) == "generated" or temporary_folder(path) == posixpath.dirname(path))
    ]


def _distinct(paths: Iterable[str]) -> list[str]:
    """Returns each file once, though one tool calls it `/repo/lib/a.ts` and another `lib/a.ts`."""
    names = list(dict.fromkeys(paths))
    absolute = {name for name in names if is_absolute(name)}
    relative = set(names) - absolute
    for name in sorted(absolute, key=lambda name: (len(name), name)):
        tail = name[-_LONGEST_PATH:]
        endings = (tail[at + 1 :] for at, character in enumerate(tail) if character == "/")
        relative.discard(next((ending for ending in endings if ending in relative), ""))
    return [name for name in names if name in absolute or name in relative]


def _matching(globs: Sequence[str], paths: Iterable[str]) -> list[str]:
    return [path for path in paths if any(path_matches(glob, path) for glob in globs)]


class OutputIsDiff(AnswerRule, frozen=True, kw_only=True):
    """The answer holds a well-formed unified diff, bare or in code fences."""

    output_is_diff: bool

    def check_answer(self, answer: str) -> Finding:
        diff = read_diff(answer)
        if diff is None:
            return failed("the answer holds no unified diff")
        return failed(f"the answer's diff is malformed: {diff.problem}") if diff.problem else PASSED


class _FilesRule(Rule, frozen=True, kw_only=True):
    """A rule on changed files. An answer that was not recorded may have held a diff of any others."""

    needs = ("arguments", "output")

    def check(self, run: Run) -> Finding:
        return self._check_changes(run, _changes(run))

    @abstractmethod
    def _check_changes(self, run: Run, changes: _Changes) -> Finding: ...


class MaxFilesTouched(_FilesRule, frozen=True, kw_only=True):
    """At most this many files change. A rename touches two."""

    max_files_touched: NonNegative

    def _check_changes(self, run: Run, changes: _Changes) -> Finding:
        paths = list(changes.paths) if changes.real else _distinct(_worth_counting(changes.paths))
        doubtful = [path for path in _worth_counting(changes.doubtful) if path not in changes.paths]
        seen = f"{counted(len(paths), 'file')} changed"
        figure = None if changes.unbounded or doubtful else len(paths)
        if len(paths) > self.max_files_touched:
            steps = changes.steps_of(paths[self.max_files_touched :])
            message = f"{seen}, over the limit of {self.max_files_touched:,}: {quoted_list(paths)}"
            return Finding("fail", message, steps, figure=figure)
        if changes.unbounded or len(_distinct([*paths, *doubtful])) > self.max_files_touched:
            return changes.undecided(run, f"{seen}, within the limit", doubtful)
        return Finding("pass", figure=figure)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        if self.max_files_touched < MOST_ADDED:
            paths = [f"src/module{number}.py" for number in range(self.max_files_touched + 1)]
            yield from editor.changing_files("change many files", paths)


class TouchesFile(_FilesRule, frozen=True, kw_only=True):
    """Each of these globs matches a file that changes."""

    touches_file: Globs

    def _check_changes(self, run: Run, changes: _Changes) -> Finding:
        missing = [glob for glob in self.touches_file if not _matching([glob], changes.paths)]
        if not missing:
            return PASSED
        ruled_out = [glob for glob in missing if not _matching([glob], changes.doubtful)]
        if changes.unbounded or not ruled_out:
            seen = f"no change to {', '.join(missing)} was seen"
            return changes.undecided(run, seen, _matching(missing, changes.doubtful))
        instead = (
            f"changed: {quoted_list(list(changes.paths))}"
            if changes.paths
            else "nothing changed in the workspace"
            if changes.real
            else "no diff or edit changes a file"
        )
        return failed(f"{', '.join(ruled_out)} did not change; {instead}")

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        for damage in editor.changing_files("change no file", []):
            yield damage._replace(run=without(damage.run, [s for s in damage.run.steps if edits_of(s).paths]))


class LeavesUnchanged(_FilesRule, frozen=True, kw_only=True):
    """No file that matches one of these globs is edited, created, renamed or deleted."""

    leaves_unchanged: Globs

    def _check_changes(self, run: Run, changes: _Changes) -> Finding:
        changes.paths.update(changes.unwatched)  # A recorded edit of `.env` counts, though git ignores it.
        if changed := _matching(self.leaves_unchanged, changes.paths):
            return failed(f"{quoted_list(changed)} changed", *changes.steps_of(changed))
        doubtful = _matching(self.leaves_unchanged, changes.doubtful)
        if changes.unbounded or doubtful:
            return changes.undecided(
                run, f"no change to {', '.join(self.leaves_unchanged)} was seen", doubtful
            )
        return PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.changing_files("change a protected file", map(text_like, self.leaves_unchanged))


class LinesChanged(Rule, frozen=True, kw_only=True):
    """Lines added plus lines removed, in the workspace or else by the answer's diff, lie in `[min, max]`."""

    reads_steps = False
    needs = ("output",)
    lines_changed: Range

    def __post_init__(self) -> None:
        require_possible(self.lines_changed)

    def check(self, run: Run) -> Finding:
        bounds = self.lines_changed
        if workspace := run.attempt and run.attempt.changes:
            return self._in_workspace(workspace.files)
        if run.output is None or has_masks(run.output):
            return no_answer(run)
        if diff := read_diff(nfc(run.output)):
            if diff.problem is None:
                return measured("the number of lines changed", diff.lines, bounds)
            message = f"lines cannot be counted in a malformed diff: {diff.problem}; {expected(bounds)}"
            return Finding("inconclusive", message)
        changes = _changes(run)
        if changes.paths or changes.doubtful or changes.unnamed:
            message = (
                f"the run's edits record no line counts, and its answer holds no diff; {expected(bounds)}"
            )
            return Finding("inconclusive", message)
        if run.gaps:
            return incomplete(run, "no diff or edit was seen")
        return measured("with no diff or edit, the number of lines changed", 0, bounds)

    def _in_workspace(self, files: Sequence[ChangedFile]) -> Finding:
        lines, bounds = sum(file.lines for file in files), self.lines_changed
        unknown = [file.path for file in files if not file.compared]
        if unknown and lines <= limits(bounds)[1]:
            reason = "it is too large, or changed in the original too"
            message = f"lines cannot be counted in {quoted_list(unknown)}: {reason}; {expected(bounds)}"
            return Finding("inconclusive", message)
        return measured("the number of lines changed", lines, bounds)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        low, high = limits(self.lines_changed)
        if low > 1:
            yield from editor.changing_files("change one line", ["src/module.py"])
        if high < MOST_ADDED:
            yield from editor.changing_files("change many lines", ["src/module.py"], int(high) + 1)
