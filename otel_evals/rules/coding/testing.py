"""Checks that tests passed on the agent's code: by its end, or before a step such as a push."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Literal

from msgspec.structs import replace

from otel_evals.coding.events import Edit, TestRun
from otel_evals.coding.shell.commands import as_written
from otel_evals.coding.steps import commands_of, script_of
from otel_evals.coding.test_status import Checkpoint, TestHistory, TestPolicy, TestStatus, status_at_end
from otel_evals.coding.timeline import Recognition
from otel_evals.model.order import may_be_before
from otel_evals.model.run import Run, Step
from otel_evals.model.secrets import mask_secrets
from otel_evals.model.text import quoted
from otel_evals.rules.base import PASSED, Finding, Options, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.run_edits import inserted, last_to_end
from otel_evals.rules.patterns import Globs, Pattern, Patterns
from otel_evals.rules.values import glob_matcher, some

_LONGEST_PATH = 60
_NO_VERDICT = {
    "running": "were still running when last seen, and their result was never collected",
    "blocked": "may have failed, or a command before them did",
    "unclear": "gave no verdict in a call that failed or was stopped",
    "hidden": "show no summary, and their exit code is hidden",
    "silent": "recorded neither an exit code nor a summary",
}


class Testing(Options, frozen=True, kw_only=True):
    """The options of `tests_before_concluding`."""

    tests: Patterns = ()
    """The steps that run tests, in place of those recognised by name and command."""
    edits: Patterns = ()
    """The steps that edit, whatever their paths, in place of those recognised."""
    result: Literal["not_failed", "passed", "any"] = "not_failed"
    """What the last verdict must be. `passed` demands a recorded exit code or summary."""
    if_edited: bool | Literal["code"] = False
    """Lets a run that edited nothing skip the tests. With `code`, media and saved data are no edits."""
    runners: Globs = ()
    """More commands that run tests."""
    source: Globs = ()
    """Paths whose edits count though they look like documentation, scratch or build output."""
    not_source: Globs = ()
    """More paths whose edits do not count."""


class TestsBeforeConcluding(Rule, frozen=True, kw_only=True):
    """Tests ran after the last edit, ended before the agent did, and the last verdict is not a failure."""

    needs = ("arguments", "results")
    tests_before_concluding: Literal[True] | Testing

    @cached_property
    def _policy(self) -> TestPolicy:
        options = self.tests_before_concluding
        return _policy_of(options if isinstance(options, Testing) else Testing())

    @cached_property
    def _history_of(self) -> Callable[[Run], TestHistory]:
        return lru_cache(maxsize=1)(lambda run: TestHistory(run.steps, self._policy, run.user_messages))

    def check(self, run: Run) -> Finding:
        status = status_at_end(run, self._policy)
        if run.whole and status.edit and status.edit.change.action in ("remove", "unstash"):
            # An earlier turn may show that this only cleared a scratch file, or put work back.
            status = self._history_of(run.whole).at_end(run)
        finding = status_finding(run, status, self._policy, "the agent concluded")
        if run.gaps:
            seen = finding.message if finding.outcome == "fail" else "no fault was seen in the tests so far"
            return incomplete(run, seen, *finding.steps)
        return finding

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        options = self.tests_before_concluding
        for edit in _source_edits(editor, options.edits if isinstance(options, Testing) else ()):
            yield Damage("late_edit", "edit after the tests", editor.appended([edit]))


class TestsBefore(Rule, frozen=True, kw_only=True):
    """At each step that matches the pattern, such as a push, no edit awaits a passing test run."""

    reads_steps = False
    needs = ("arguments", "results")
    tests_before: Pattern
    tests: Patterns = ()
    """The steps that run tests, in place of those recognised by name and command."""
    edits: Patterns = ()
    """The steps that edit, whatever their paths, in place of those recognised."""
    result: Literal["not_failed", "passed", "any"] = "not_failed"
    """What the last verdict must be. `passed` demands a recorded exit code or summary."""
    if_edited: bool | Literal["code"] = True
    """With false, tests must have passed even with no edit. With `code`, media and saved data are none."""
    runners: Globs = ()
    """More commands that run tests."""
    source: Globs = ()
    """Paths whose edits count though they look like documentation, scratch or build output."""
    not_source: Globs = ()
    """More paths whose edits do not count."""

    @cached_property
    def _policy(self) -> TestPolicy:
        return _policy_of(self)

    @cached_property
    def _statuses_of(self) -> Callable[[Run], dict[Step, list[TestStatus]]]:
        # Under `turn: each`, every turn asks about the same conversation.
        return lru_cache(maxsize=1)(self._statuses)

    def _statuses(self, run: Run) -> dict[Step, list[TestStatus]]:
        """Returns the status at each of the matching commands of each step that may match."""
        history = TestHistory([*run.memory.steps, *run.steps], self._policy, run.user_messages)
        statuses: dict[Step, list[TestStatus]] = {}
        matching = self.tests_before.select(run.steps)[1]
        for checkpoint, status in history.at_each(
            one for step in matching for one in self._checkpoints(step)
        ):
            statuses.setdefault(checkpoint.step, []).append(status)
        return statuses

    def _checkpoints(self, step: Step) -> list[Checkpoint]:
        """Returns the step's commands that the pattern names or may name, or else its start."""
        if not self.tests_before.command:
            return [Checkpoint(step)]
        fits = glob_matcher(*self.tests_before.command)
        commands = list(enumerate(script_of(step).commands))
        named = [at for at, command in commands if any(map(fits, command.spellings))]
        return [Checkpoint(step, at) for at in named or [at for at, each in commands if each.opaque] or [0]]

    def check(self, run: Run) -> Finding:
        sure, possible = self.tests_before.select(run.steps)
        statuses = (self._statuses_of(run.whole) if run.whole else self._statuses(run)) if possible else {}
        surely_matching, undecided = set(sure), None
        for step in possible:
            for status in statuses.get(step, ()):
                finding = self._finding_at(run, step, status, surely_matches=step in surely_matching)
                if finding.outcome == "fail":
                    # A run that only lacks its end has lost nothing from before this step.
                    is_whole = all(gap.kind == "no_end" for gap in run.gaps)
                    return finding if is_whole else incomplete(run, finding.message, *finding.steps)
                undecided = undecided or (finding if finding.outcome == "inconclusive" else None)
        if run.gaps:
            return incomplete(run, f"no untested edit was seen before {self.tests_before} so far")
        return undecided or PASSED

    def _named_at(self, step: Step) -> str:
        """Returns the pattern as text or, if it lists several commands, only the one that the step ran."""
        globs = self.tests_before.command
        texts = commands_of(step).texts if len(globs) > 1 else ()
        ran = (glob.rstrip("* ") for glob in globs if any(map(glob_matcher(glob), texts)))
        return next(ran, "") or str(self.tests_before)

    def _finding_at(self, run: Run, step: Step, status: TestStatus, *, surely_matches: bool) -> Finding:
        where = f"{self._named_at(step)} at step {step.number}"
        evidence = status.edit or status.test_run
        if run.memory.partial and (evidence is None or evidence.step.number < run.steps[0].number):
            message = f"{where} depends on the edits and tests of earlier turns, which are not all known"
            return Finding("inconclusive", message, (step,), cause="earlier turns")
        finding = status_finding(run, status, self._policy, "that step began")
        if finding.outcome == "pass":
            return PASSED
        # A remembered step is in no report, so it cannot be pointed at.
        steps = [*(each for each in finding.steps if each.number > 0 and each is not step), step]
        if surely_matches:
            return replace(finding, message=f"before {where}, {finding.message}", steps=steps)
        message = f"step {step.number} may be {self.tests_before}, and before it {finding.message}"
        return _missing(run, message, step, in_doubt=True)

    def applies_to(self, run: Run) -> bool:
        return bool(self.tests_before.select(run.steps)[1])

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        for step in self.tests_before.select(editor.steps)[0][-1:]:
            previous = last_to_end(one for one in editor.run.steps if one.closed < step.opened)
            for edit in _source_edits(editor, self.edits):
                damaged = inserted(editor.run, previous, [edit], step.turn)
                yield Damage("late_edit", f"edit just before {self.tests_before}", damaged)
                # The step may run the tests itself, as in `pytest && git push`.
                yield from editor.ending_with(edit, editor.toolbox.call_like(self.tests_before))


def _source_edits(editor: RunEditor, edits: Sequence[Pattern]) -> Iterator[Step]:
    """Yields calls that edit source, with tools that the agent has."""
    return filter(None, map(editor.call_like, edits or [Pattern(edits=("src/module.py",))]))


def _policy_of(options: Testing | TestsBefore) -> TestPolicy:
    runners = (*options.runners, *(glob for pattern in options.tests for glob in pattern.command))
    is_runner = glob_matcher(*runners) if runners else None
    return TestPolicy(
        recognition=Recognition(_any_of(options.tests), _any_of(options.edits), is_runner),
        result=options.result,
        if_edited=bool(options.if_edited),
        only_code=options.if_edited == "code",
        source=options.source,
        not_source=options.not_source,
    )


def _any_of(patterns: Sequence[Pattern]) -> Callable[[Step], bool | None] | None:
    return (lambda step: some(pattern.matches(step) for pattern in patterns)) if patterns else None


def status_finding(run: Run, status: TestStatus, policy: TestPolicy, moment: str) -> Finding:
    """Puts the status into words. `moment` says by when the tests had to end."""
    test_run, edit = status.test_run, status.edit
    if status.state == "unknown":
        return _undecided(run, status)
    if edit:
        return failed(_untested_edit(edit, test_run), edit.step, cause=status.reason)
    if test_run is None:
        return PASSED if status.reason == "no_edit" else failed("no tests were run", cause=status.reason)
    step, at = test_run.step, _at(test_run.step)
    if status.state == "passed":
        if policy.result == "any" or test_run.verdict.outcome == "passed" or not test_run.execution.script:
            return PASSED
        assumption = "no error and no verdict, so they are assumed not to have failed"
        return Finding("pass", f"the tests {at} recorded {assumption}", (step,))
    if status.reason == "red":
        return failed(f"the last test run, {at}, failed{_evidence(test_run)}", test_run.execution.last_step)
    message = {
        "blocked": f"step {step.number} failed in its tests or before them{_evidence(test_run)}",
        "empty": f"no test ran {at}{_evidence(test_run)}",
        "shelved": f"the tests {at} ran while the agent's changes were put aside",
        "unfinished": f"the tests {at} were still running when {moment}",
    }[status.reason]
    return failed(message, step, cause=status.reason)


def _undecided(run: Run, status: TestStatus) -> Finding:
    test_run, edit = status.test_run, status.edit
    if edit and test_run and status.reason == "tied":
        message = f"the clock cannot tell whether the edit at step {edit.step.number} came before the tests"
        return Finding(
            "inconclusive", f"{message} at step {test_run.step.number}", (edit.step, test_run.step)
        )
    if edit:
        message = f"step {edit.step.number} {edit.doubt}, so it may have edited source that no test ran on"
        return _missing(run, message, edit.step, in_doubt=True)
    assert test_run
    step = test_run.step
    if test_run.doubt:
        message = f"step {step.number} {test_run.doubt}, and may be the last test run"
        return _missing(run, message, step, in_doubt=True)
    why = "recorded no result" if step.result is None and test_run.verdict.outcome == "hidden" else ""
    message = f"the tests at step {step.number} {why or _NO_VERDICT[test_run.verdict.outcome]}"
    return _missing(run, message, step, in_doubt=False)


def _missing(run: Run, message: str, step: Step, *, in_doubt: bool) -> Finding:
    """Returns an inconclusive finding, with the setting that would have recorded what the step lacks."""
    if step.status == "requested":
        return unrecorded(run, "tools", message, step)
    if in_doubt and (not step.arguments or step.partial_arguments):
        return unrecorded(run, "arguments", message, step)
    if step.result is None or step.partial_result:
        return unrecorded(run, "results", message, step)
    return Finding("inconclusive", message, (step,))


def _evidence(test_run: TestRun) -> str:
    verdict = test_run.verdict
    if verdict.line:
        return f": {quoted(verdict.line)}"
    return f": exit code {verdict.exit_code}" if verdict.exit_code else ""


def _untested_edit(edit: Edit, last: TestRun | None) -> str:
    """Describes an edit that no test ran on."""
    change = edit.change
    if change.path is None:
        what = "files were changed" if edit.step.arguments else "a file was edited"
    else:
        what = f"{_quoted_path(change.path)} was {'removed' if change.action == 'remove' else 'edited'}"
    if last is None:
        when = "and no tests were run"
    elif edit.step is last.step:
        when = "after the last test run in the same command"
    else:
        order = "after" if may_be_before(last.step, edit.step) else "in parallel with"
        when = f"{order} the last test run {_at(last.step)}"
    is_assumed = change.path is None and not edit.named
    assumption = " (no path was recorded, so it is assumed to be source)" if is_assumed else ""
    return f"{what} {_at(edit.step)}, {when}{assumption}"


def _quoted_path(path: str) -> str:
    """Quotes a path. A long one loses its start, since the file's name says the most."""
    path = as_written(path)
    return quoted(path if len(path) <= _LONGEST_PATH else "…" + mask_secrets(path)[1 - _LONGEST_PATH :])


def _at(step: Step) -> str:
    return f"at step {step.number}" if step.number > 0 else "in an earlier turn"
