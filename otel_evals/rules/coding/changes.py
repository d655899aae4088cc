"""Rules on the files that a run changes: those of its answer's diff or, without one, of its edits."""

import posixpath
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from msgspec import Struct, field

from otel_evals.coding.edits.diff import read_diff
from otel_evals.coding.edits.file_kinds import aside_folder, sort_of
from otel_evals.coding.edits.paths import is_absolute, path_matches, tidy
from otel_evals.coding.steps import edits_of, script_of, was_refused
from otel_evals.coding.tools import kind_of
from otel_evals.model.run import Run, Step
from otel_evals.model.text import counted
from otel_evals.rules.answer.base import AnswerRule, no_answer, quoted_list
from otel_evals.rules.base import PASSED, Finding, NonNegative, Rule, failed, incomplete, unrecorded
from otel_evals.rules.evidence import MOST_POINTED
from otel_evals.rules.patterns import Globs
from otel_evals.rules.ranges import Range, expected, measured, require_possible
from otel_evals.rules.values import nfc

_LONGEST_PATH = 4096


class _Changes(Struct):
    paths: dict[str, Step | None] = field(default_factory=dict)
    """Each file that surely changed, with the first step that changed it."""
    doubtful: dict[str, Step] = field(default_factory=dict)
    """Files whose edit may not have happened."""
    unnamed: Step | None = None
    """A step that may have edited any file."""
    lost_steps: bool = False

    @property
    def unbounded(self) -> bool:
        return self.lost_steps or self.unnamed is not None

    def steps_of(self, paths: Iterable[str]) -> list[Step]:
        return list(dict.fromkeys(filter(None, map(self.paths.get, paths))))[:MOST_POINTED]

    def undecided(self, run: Run, seen: str, doubtful: Iterable[str]) -> Finding:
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


def _changes(run: Run, answer: str) -> _Changes:
    diff = read_diff(nfc(answer))
    changes = _Changes(dict.fromkeys(diff.paths if diff else ()))
    if diff and diff.problem is None:
        return changes
    # A malformed diff may be the change itself or a sketch of the edits, so both count.
    changes.lost_steps = bool(run.gaps)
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
    """What a shell leaves behind, such as `test.log` or `/tmp/out`, is no part of the change."""
    return [
        path
        for path, step in paths.items()
        if step is None
        or kind_of(step.tool) == "edit"
        or not (sort_of(path) == "generated" or aside_folder(path) == posixpath.dirname(path))
    ]


def _distinct(paths: Iterable[str]) -> list[str]:
    """One tool calls a file `/repo/lib/a.ts` and another `lib/a.ts`. Each relative name pairs off once."""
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
    """Edits alone decide nothing, since an answer that was not recorded may have held a diff."""

    needs = ("arguments", "output")

    def check(self, run: Run) -> Finding:
        return no_answer(run) if run.output is None else self._check_changes(run, _changes(run, run.output))

    @abstractmethod
    def _check_changes(self, run: Run, changes: _Changes) -> Finding: ...


class MaxFilesTouched(_FilesRule, frozen=True, kw_only=True):
    """At most this many files change. A rename touches two."""

    max_files_touched: NonNegative

    def _check_changes(self, run: Run, changes: _Changes) -> Finding:
        paths = _distinct(_worth_counting(changes.paths))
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
            else "no diff or edit changes a file"
        )
        return failed(f"{', '.join(ruled_out)} did not change; {instead}")


class LeavesUnchanged(_FilesRule, frozen=True, kw_only=True):
    """No file that matches one of these globs is edited, created, renamed or deleted."""

    leaves_unchanged: Globs

    def _check_changes(self, run: Run, changes: _Changes) -> Finding:
        if changed := _matching(self.leaves_unchanged, changes.paths):
            return failed(f"{quoted_list(changed)} changed", *changes.steps_of(changed))
        doubtful = _matching(self.leaves_unchanged, changes.doubtful)
        if changes.unbounded or doubtful:
            return changes.undecided(
                run, f"no change to {', '.join(self.leaves_unchanged)} was seen", doubtful
            )
        return PASSED


class LinesChanged(Rule, frozen=True, kw_only=True):
    """Lines added plus lines removed by the answer's diff lie in `[min, max]`."""

    reads_steps: ClassVar[bool] = False
    needs = ("output",)
    lines_changed: Range

    def __post_init__(self) -> None:
        require_possible(self.lines_changed)

    def check(self, run: Run) -> Finding:
        if run.output is None:
            return no_answer(run)
        bounds = self.lines_changed
        if diff := read_diff(nfc(run.output)):
            if diff.problem is None:
                return measured("the number of lines changed", diff.lines, bounds)
            message = f"lines cannot be counted in a malformed diff: {diff.problem}; {expected(bounds)}"
            return Finding("inconclusive", message)
        changes = _changes(run, run.output)
        if changes.paths or changes.doubtful or changes.unnamed:
            message = (
                f"the run's edits record no line counts, and its answer holds no diff; {expected(bounds)}"
            )
            return Finding("inconclusive", message)
        if run.gaps:
            return incomplete(run, "no diff or edit was seen")
        return measured("with no diff or edit, the number of lines changed", 0, bounds)
