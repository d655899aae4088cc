"""`tests_before_concluding`: tests ran on the final code, and did not fail."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from otel_evals.coding.edits.staleness import source_edits
from otel_evals.coding.events import Edit, TestRun
from otel_evals.coding.shell.commands import as_written
from otel_evals.coding.timeline import Recognition, Timeline
from otel_evals.model.order import before, descends, may_be_before
from otel_evals.model.run import Run, Step
from otel_evals.model.text import quoted
from otel_evals.rules.base import PASSED, Finding, Options, Rule, failed, incomplete, unrecorded
from otel_evals.rules.patterns import Globs, Pattern, Patterns
from otel_evals.rules.values import glob_matcher

_ASSUMED_SOURCE = "no path was recorded, so it is assumed to be source"


class Testing(Options, frozen=True, kw_only=True):
    tests: Patterns = ()
    """The steps that run tests, in place of those recognised by name and command."""
    edits: Patterns = ()
    """The steps that edit, whatever their paths, in place of those recognised."""
    result: Literal["not_failed", "passed", "any"] = "not_failed"
    """What the last verdict must be. `passed` demands a recorded exit code or summary."""
    if_edited: bool = False
    """Lets a run that edited nothing skip the tests."""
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
    def _options(self) -> Testing:
        return (
            self.tests_before_concluding if isinstance(self.tests_before_concluding, Testing) else Testing()
        )

    @cached_property
    def _recognition(self) -> Recognition:
        options = self._options
        runners = (*options.runners, *(glob for pattern in options.tests for glob in pattern.command))
        return Recognition(
            _any_of(options.tests), _any_of(options.edits), glob_matcher(*runners) if runners else None
        )

    def check(self, run: Run) -> Finding:
        options = self._options
        timeline = Timeline(run.steps, self._recognition, run.user_messages)
        edits = source_edits(timeline, run.steps, options.source, options.not_source)
        finding = _Review(run, options, edits, timeline.test_runs).finding()
        if run.gaps:
            seen = finding.message if finding.outcome == "fail" else "no fault was seen in the tests so far"
            return incomplete(run, seen, *finding.steps)
        return finding


def _any_of(patterns: Sequence[Pattern]) -> Callable[[Step], bool | None] | None:
    def matches(step: Step) -> bool | None:
        answers = [pattern.matches(step) for pattern in patterns]
        return True in answers or (None if None in answers else False)

    return matches if patterns else None


class _Review:
    """Judges by what surely happened, then asks whether anything in doubt could overturn that."""

    def __init__(self, run: Run, options: Testing, edits: list[Edit], test_runs: list[TestRun]) -> None:
        self.run, self.options = run, options
        # Latest first.
        self.test_runs = sorted(
            test_runs,
            key=lambda test_run: (test_run.execution.last_step.closed, test_run.place),
            reverse=True,
        )
        edits = sorted(edits, key=lambda edit: (edit.step.closed, edit.place), reverse=True)
        self.sure = [edit for edit in edits if edit.doubt is None]
        self.doubtful = [edit for edit in edits if edit.doubt is not None]

    def finding(self) -> Finding:
        owes_nothing = self.options.if_edited and not self.sure
        if owes_nothing and not self.doubtful:
            return PASSED
        finding = self.judged()
        return self.in_doubt(self.doubtful[0]) if owes_nothing and finding.outcome == "fail" else finding

    def fresh_trials(self) -> Iterator[TestRun]:
        """The test runs that may have seen the final code, latest first."""
        for test_run in self.test_runs:
            if (
                test_run.shelved
                or self.outlasts_agent(test_run)
                or _edit_after(test_run, self.sure, may_be_before)
            ):
                continue
            if test_run.is_real():
                yield test_run

    def outlasts_agent(self, test_run: TestRun) -> bool:
        return self.run.concluded is not None and test_run.step.end > self.run.concluded

    def judged(self) -> Finding:
        wanted = self.options.result
        test_runs = self.fresh_trials()
        undecided = masked = empty = blocked = None
        for test_run in test_runs:
            result = "doubtful" if test_run.doubt else test_run.verdict.result
            if result == "empty" or (result == "blocked" and wanted != "any"):
                empty = empty or test_run
                # With its output in hand, no summary means that the tests never started.
                if result == "blocked" and (test_run.step.result is None or test_run.step.partial_result):
                    blocked = blocked or test_run
            elif wanted == "any" and result not in ("doubtful", "running", "blocked"):
                return self.accepted(test_run)
            elif result == "passed" or (result == "silent" and wanted == "not_failed"):
                return self.undecided(blocked) if blocked else self.beside(test_run, test_runs)
            elif result == "masked" and wanted == "not_failed":
                # It says nothing, so an earlier verdict on the same code stands.
                masked = masked or test_run
            elif result == "failed":
                return (
                    self.undecided(masked)
                    if masked and masked.execution.reply.text is None
                    else _red(test_run)
                )
            else:
                undecided = undecided or test_run
                if wanted != "any":
                    break
        if undecided:
            return self.undecided(undecided)
        return self.accepted(masked) if masked else self.untested(empty)

    def beside(self, last: TestRun, earlier: Iterator[TestRun]) -> Finding:
        """Tests that ran in parallel with the last are just as much the last."""
        for test_run in earlier:
            if test_run.step is last.step or before(test_run.execution.last_step, last.step):
                break
            if test_run.doubt or test_run.verdict.result in ("unclear", "running"):
                return self.undecided(test_run)
            if test_run.verdict.result == "failed":
                return _red(test_run)
        return self.accepted(last)

    def accepted(self, test_run: TestRun) -> Finding:
        if edit := _edit_after(test_run, self.sure, before):
            message = f"the clock cannot tell whether the edit at step {edit.step.number} came before"
            return Finding(
                "inconclusive",
                f"{message} the tests at step {test_run.step.number}",
                (edit.step, test_run.step),
            )
        if edit := _edit_after(test_run, self.doubtful, before):
            return self.in_doubt(edit)
        if self.options.result == "any" or test_run.verdict.result == "passed":
            return PASSED
        assumption = "no error and no verdict, so they are assumed not to have failed"
        return Finding(
            "pass", f"the tests at step {test_run.step.number} recorded {assumption}", (test_run.step,)
        )

    def in_doubt(self, edit: Edit) -> Finding:
        message = f"step {edit.step.number} {edit.doubt}, so it may have edited source that no test ran on"
        return self.missing(message, edit.step, edit.doubt)

    def undecided(self, test_run: TestRun) -> Finding:
        step = test_run.step
        if test_run.doubt:
            return self.missing(
                f"step {step.number} {test_run.doubt}, and may be the last test run", step, test_run.doubt
            )
        why = {
            "running": "were still running when last seen, and their result was never collected",
            "blocked": "may have failed, or a command before them did",
            "unclear": "gave no verdict in a call that failed or was stopped",
            "masked": "printed no summary, and the rest of the command hides their exit code",
        }.get(test_run.verdict.result, "recorded neither an exit code nor a summary")
        return self.missing(f"the tests at step {step.number} {why}", step, None)

    def missing(self, message: str, step: Step, doubt: str | None) -> Finding:
        if step.status == "requested":
            return unrecorded(self.run, "tools", message, step)
        if doubt and (not step.arguments or step.partial_arguments):
            return unrecorded(self.run, "arguments", message, step)
        if step.result is None:
            return unrecorded(self.run, "results", message, step)
        return Finding("inconclusive", message, (step,))

    def untested(self, empty: TestRun | None) -> Finding:
        if empty and empty.verdict.result == "blocked":
            return failed(
                f"step {empty.step.number} failed in its tests or before them{_evidence(empty)}",
                empty.step,
                cause="blocked",
            )
        if empty:
            return failed(
                f"no test ran at step {empty.step.number}{_evidence(empty)}", empty.step, cause="empty"
            )
        last = next(
            (test_run for test_run in self.test_runs if not test_run.doubt and test_run.is_real()), None
        )
        edit = _edit_after(last, self.sure, may_be_before) if last else next(iter(self.sure), None)
        if last is None:
            if edit is None:
                return failed("no tests were run", cause="untested")
            return failed(
                f"{_edited(edit)}, and no tests were run{_assumed(edit)}", edit.step, cause="untested"
            )
        at = f"at step {last.step.number}"
        if edit is None:
            if last.shelved:
                return failed(
                    f"the tests {at} ran while the agent's changes were put aside", last.step, cause="shelved"
                )
            return failed(
                f"the tests {at} were still running when the agent concluded", last.step, cause="running"
            )
        if edit.step is last.step:
            when = "after the last test run in the same command"
        elif may_be_before(last.step, edit.step):
            when = f"after the last test run {at}"
        else:
            when = f"in parallel with the last test run {at}"
        return failed(f"{_edited(edit)}, {when}{_assumed(edit)}", edit.step, cause="stale")


def _edit_after(test_run: TestRun, edits: list[Edit], precedes: Callable[[Step, Step], bool]) -> Edit | None:
    """The latest of the edits, given latest first, that does not precede the trial."""
    for edit in edits:
        if edit.step is test_run.step:
            if edit.place > test_run.place:
                return edit
        elif not precedes(edit.step, test_run.step):
            return edit
        elif not descends(test_run.step, edit.step):
            break
    return None


def _red(test_run: TestRun) -> Finding:
    return failed(
        f"the last test run, at step {test_run.step.number}, failed{_evidence(test_run)}",
        test_run.execution.last_step,
        cause="red",
    )


def _evidence(test_run: TestRun) -> str:
    verdict = test_run.verdict
    if verdict.line:
        return f": {quoted(verdict.line)}"
    return f": exit code {verdict.exit_code}" if verdict.exit_code else ""


def _edited(edit: Edit) -> str:
    change, at = edit.change, f"at step {edit.step.number}"
    if change.path is None:
        return f"files were changed {at}" if edit.step.arguments else f"a file was edited {at}"
    return (
        f"{quoted(as_written(change.path))} was {'removed' if change.action == 'remove' else 'edited'} {at}"
    )


def _assumed(edit: Edit) -> str:
    return f" ({_ASSUMED_SOURCE})" if edit.change.path is None and not edit.named else ""
