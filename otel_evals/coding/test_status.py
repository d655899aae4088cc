"""Decides whether the code had passed its tests at some moment: a run's end, or one of its commands."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.coding.edits.editors import editor_changes
from otel_evals.coding.edits.file_kinds import file_kind, is_data, is_media
from otel_evals.coding.edits.paths import path_matches
from otel_evals.coding.edits.staleness import may_count, source_edits
from otel_evals.coding.events import Edit, TestRun
from otel_evals.coding.processes import printed_ids
from otel_evals.coding.shell.screening import only_looks
from otel_evals.coding.steps import polled_process, script_of, texts_of
from otel_evals.coding.test_runs.runners import purpose_of
from otel_evals.coding.test_runs.verdict import TestOutcome
from otel_evals.coding.timeline import Recognition, Timeline
from otel_evals.coding.tool_results import result_of
from otel_evals.coding.tools import kind_of
from otel_evals.model.order import before, descends, may_be_before
from otel_evals.model.run import Run, Step

TestState = Literal["passed", "failed", "stale", "never_ran", "not_needed", "unknown"]
TestReason = Literal[
    "green",
    "no_edit",  # nothing was edited, and so no tests are owed
    "red",
    "blocked",  # the call failed in its tests or before them
    "stale",  # an edit came after the tests
    "shelved",  # the tests ran while the agent's changes were put aside
    "unfinished",  # the tests had not ended yet
    "untested",
    "empty",  # the runner found no test
    "tied",  # the clock cannot tell whether an edit came before the tests
    "doubtful_edit",
    "doubtful_tests",
    "no_verdict",
]
_MOST_ENDINGS = 4
_closed = attrgetter("closed")
_NAMES_A_LOG = re.compile(r"\.(?:log|out|output|txt)\b")
_STATES: dict[TestReason, TestState] = {
    "green": "passed",
    "no_edit": "not_needed",
    "red": "failed",
    "blocked": "failed",
    "stale": "stale",
    "shelved": "stale",
    "unfinished": "stale",
    "untested": "never_ran",
    "empty": "never_ran",
}


class TestStatus(Struct, frozen=True):
    """Where the tests stood at one moment, with the test run and the edit that show it."""

    reason: TestReason
    test_run: TestRun | None = None
    edit: Edit | None = None

    @property
    def state(self) -> TestState:
        """The reason in brief."""
        return _STATES.get(self.reason, "unknown")


class TestPolicy(Struct, frozen=True, kw_only=True):
    """What counts as a test run, as an edit and as a good result. The rules' options say what each means."""

    recognition: Recognition = Recognition()
    result: Literal["not_failed", "passed", "any"] = "not_failed"
    if_edited: bool = False
    only_code: bool = False
    """Media, and data files that are written whole, are no source."""
    source: Sequence[str] = ()
    not_source: Sequence[str] = ()


class Checkpoint(NamedTuple):
    """A moment at which the tests must have passed."""

    step: Step
    position: int = 0
    """The index of the command in the step's script."""


class TestHistory:
    """The source edits and the test runs of some steps. It takes no account of a run's gaps."""

    def __init__(self, steps: Sequence[Step], policy: TestPolicy, messages: Sequence[str] = ()) -> None:
        timeline = Timeline(steps, policy.recognition, messages)
        self.policy = policy
        self.edits = source_edits(timeline, policy.source, policy.not_source)
        if policy.only_code:
            self.edits = list(_edits_of_code(self.edits, policy.source))
        self.test_runs = timeline.test_runs

    def at_end(self, run: Run) -> TestStatus:
        """Returns the status when the agent concluded. `run` may be one turn of the history."""
        first, last = (run.steps[0].number, run.steps[-1].number) if run.steps else (1, 0)
        edits = [edit for edit in self.edits if first <= edit.step.number <= last]
        test_runs = [each for each in self.test_runs if first <= each.step.number <= last]
        return _StatusSearch(self.policy, edits, test_runs, _outlasts(run)).status()

    def at_each(self, checkpoints: Iterable[Checkpoint]) -> Iterator[tuple[Checkpoint, TestStatus]]:
        """Yields the status at each of the checkpoints, given in order, that its script reached."""
        later_edits, later_runs = self.edits[::-1], self.test_runs[::-1]
        edits: list[Edit] = []
        test_runs: list[TestRun] = []
        for checkpoint in checkpoints:
            moment = checkpoint.step.number, checkpoint.position
            while later_edits and (later_edits[-1].step.number, later_edits[-1].position) < moment:
                edits.append(later_edits.pop())
            # The command's own tests come first, as those of a hook before a push do.
            while later_runs and (later_runs[-1].step.number, later_runs[-1].position) <= moment:
                test_runs.append(later_runs.pop())
            if any(_was_stopped_by_tests(test_run, checkpoint) for test_run in test_runs):
                continue
            search = _StatusSearch(self.policy, edits, test_runs, partial(_ends_after, checkpoint.step))
            yield checkpoint, search.status()
            # Only what could decide again is kept, so that many checkpoints take linear time.
            edits, test_runs = [*search.sure[:1], *search.doubtful[:1]], search.telling_runs()


def _edits_of_code(edits: Iterable[Edit], source: Sequence[str]) -> Iterator[Edit]:
    """Yields the edits that are not just an agent saving its results, which any kind of agent does."""
    for edit in edits:
        path, saves = edit.change.path, edit.change.action in ("write", "append")
        if edit.named or (path and any(path_matches(glob, path) for glob in source)):
            yield edit
        elif path is None:
            yield replace(edit, doubt=edit.doubt or "wrote a file that it does not name") if saves else edit
        elif not is_media(path) and not (saves and is_data(path)):
            yield edit


def status_at_end(run: Run, policy: TestPolicy) -> TestStatus:
    """Returns the status when the agent concluded, as `TestHistory.at_end` does.

    Most runs end soon after their last tests, and then the steps before those need not be read.
    """
    steps = run.steps
    for start in islice(_starts_of_endings(steps), _MOST_ENDINGS):
        ending = Timeline(steps[start:], policy.recognition, run.user_messages)
        edits = [edit for edit in ending.edits if policy.source or may_count(edit)]
        status = _StatusSearch(policy, edits, ending.test_runs, _outlasts(run)).by_last_verdict()
        is_verdict = status.reason == "green" or (status.reason == "red" and not policy.if_edited)
        if is_verdict and _stands_alone(ending, steps[:start]):
            return status
        if is_verdict or edits:
            break
    return TestHistory(steps, policy, run.user_messages).at_end(run)


def _starts_of_endings(steps: Sequence[Step]) -> Iterator[int]:
    """Yields, last first, where calls start that run tests and that no earlier call overlaps.

    It stops at an edit of source, since only the whole run tells whether that counts.
    """
    for index in range(len(steps) - 1, 0, -1):
        step = steps[index]
        kind = kind_of(step.tool)
        if kind == "edit" and any(file_kind(one.path or "") == "other" for one in editor_changes(step)):
            return
        if kind == "test" or (kind == "shell" and _seems_to_test(step)):
            while index and steps[index - 1].closed >= steps[index].opened:
                index -= 1
            yield index


def _seems_to_test(step: Step) -> bool:
    for each in texts_of(step) or ():
        if "test" in each.text and not only_looks(each.text):
            return "tests" in map(purpose_of, script_of(step).commands)
    return False


def _stands_alone(ending: Timeline, earlier: Sequence[Step]) -> bool:
    """Returns whether the ending runs no script, and asks after no process, that earlier steps may know."""
    if ending.processes.pairs_by_elimination:
        return False
    if earlier and max(map(_closed, earlier)) >= ending.steps[0].opened:
        return False
    if _may_follow_up(ending, earlier):
        return False
    written = [_text_of(step) for step in earlier if _may_write(step)] if ending.scripts_run else ()
    return not any(name in text for name in ending.scripts_run for text in written)


def _may_follow_up(ending: Timeline, earlier: Sequence[Step]) -> bool:
    """Returns whether the ending may poll a process that an earlier step left running, or read its log."""
    polled, reads_a_log = set(), False
    for place, step in enumerate(ending.steps):
        if step in ending.processes.polls_by_id:
            continue
        if (process := polled_process(step)) is not None:
            polled.add(process)
        elif place and _NAMES_A_LOG.search(_text_of(step)):
            reads_a_log = True
    if not (polled or reads_a_log):
        return False
    by_case = ending.recognition.is_test is not None
    commands = (step for step in earlier if by_case or kind_of(step.tool) not in ("other", "edit"))
    for result in map(result_of, commands):
        # A poll with an unknown id may be meant for a process with none, or for one that printed it.
        if result.process is not None and (reads_a_log or result.process in ("", *polled)):
            return True
        if polled and not polled.isdisjoint(printed_ids(result)):
            return True
    return False


def _text_of(step: Step) -> str:
    """Returns the step's commands, or else its arguments."""
    texts = texts_of(step)
    return str(step.arguments) if not texts else "\n".join(each.stdin or each.text for each in texts)


def _may_write(step: Step) -> bool:
    """Returns False if the step surely writes no file whose content it shows."""
    if kind_of(step.tool) != "shell":
        return kind_of(step.tool) == "edit"
    return re.search(r">(?!&)|tee", _text_of(step)) is not None


def _outlasts(run: Run) -> Callable[[TestRun], bool]:
    return lambda test_run: run.concluded is not None and test_run.step.end > run.concluded


def _ends_after(step: Step, test_run: TestRun) -> bool:
    final = test_run.execution.final_step
    return step is not test_run.step and not may_be_before(final, step)


def _was_stopped_by_tests(test_run: TestRun, checkpoint: Checkpoint) -> bool:
    """Returns whether failing tests kept the command from running, as in `pytest && git push`."""
    script = test_run.execution.script
    if test_run.step is not checkpoint.step or script is None or checkpoint.position >= len(script.commands):
        return False
    is_required = script.commands[test_run.position] in script.commands[checkpoint.position].requires
    return is_required and test_run.verdict.outcome in ("failed", "blocked")


class _StatusSearch:
    """Judges by what surely happened, then asks whether anything in doubt could overturn that."""

    def __init__(
        self,
        policy: TestPolicy,
        edits: list[Edit],
        test_runs: list[TestRun],
        is_late: Callable[[TestRun], bool],
    ) -> None:
        self.wanted, self.if_edited, self.is_late = policy.result, policy.if_edited, is_late
        # All three are latest first.
        self.test_runs = sorted(test_runs, key=lambda each: (each.execution.final_step.closed, each.place))[
            ::-1
        ]
        edits = sorted(edits, key=lambda edit: (edit.step.closed, edit.place), reverse=True)
        self.sure = [edit for edit in edits if edit.doubt is None]
        self.doubtful = [edit for edit in edits if edit.doubt is not None]

    def status(self) -> TestStatus:
        owes_nothing = self.if_edited and not self.sure
        if owes_nothing and not self.doubtful:
            return TestStatus("no_edit")
        status = self.by_last_verdict()
        if owes_nothing and status.state not in ("passed", "unknown"):
            return TestStatus("doubtful_edit", edit=self.doubtful[0])
        return status

    def telling_runs(self) -> list[TestRun]:
        """Returns the latest test run of each kind, which say all that the earlier ones could."""
        latest: dict[object, TestRun] = {}
        for each in self.test_runs:
            if each.execution.ran_tests():
                kind = (each.shelved, self.is_late(each), each.doubt is None, each.verdict.outcome)
                latest.setdefault(kind, each)
        return list(latest.values())

    def fresh_runs(self) -> Iterator[TestRun]:
        """Yields the test runs that may have seen the final code, latest first."""
        for each in self.test_runs:
            if each.shelved or self.is_late(each) or _edit_after(each, self.sure, may_be_before):
                continue
            if each.execution.ran_tests():
                yield each

    def by_last_verdict(self) -> TestStatus:
        """Returns the status by the last verdict. A run that says nothing leaves an earlier one standing."""
        runs = self.fresh_runs()
        undecided = hidden = empty = blocked = None
        for test_run in runs:
            outcome = self.outcome_of(test_run)
            if outcome == "passed":
                return _undecided(blocked) if blocked else self.beside(test_run, runs)
            if outcome == "failed":
                # A later call that recorded nothing, not even the error that this one did, may have passed.
                if hidden and hidden.execution.result.text is None:
                    return _undecided(hidden)
                return TestStatus("red", test_run)
            if outcome == "hidden":
                hidden = hidden or test_run
            elif outcome in ("empty", "blocked"):
                empty = empty or test_run
                blocked = blocked or (test_run if outcome == "blocked" and _lacks_output(test_run) else None)
            else:
                undecided = undecided or test_run
                if self.wanted != "any":
                    break
        undecided = undecided or hidden
        return _undecided(undecided) if undecided else self.without_verdict(empty)

    def outcome_of(self, test_run: TestRun) -> TestOutcome:
        """Returns the test run's outcome, as far as the wanted result tells outcomes apart."""
        outcome = "unclear" if test_run.doubt else test_run.verdict.outcome
        if self.wanted == "any":
            if test_run.doubt or outcome in ("running", "blocked"):
                return "unclear"
            return outcome if outcome == "empty" else "passed"
        if outcome == "silent":
            return "passed" if self.wanted == "not_failed" else "unclear"
        return outcome

    def beside(self, last: TestRun, earlier: Iterator[TestRun]) -> TestStatus:
        """Returns the status after a good test run. Those that ran in parallel are just as much the last."""
        for test_run in earlier if self.wanted != "any" else ():
            if test_run.step is last.step or before(test_run.execution.final_step, last.step):
                break
            if test_run.doubt or test_run.verdict.outcome in ("unclear", "running"):
                return _undecided(test_run)
            if test_run.verdict.outcome == "failed":
                return TestStatus("red", test_run)
        if edit := _edit_after(last, self.sure, before):
            return TestStatus("tied", last, edit)
        if edit := _edit_after(last, self.doubtful, before):
            return TestStatus("doubtful_edit", last, edit)
        return TestStatus("green", last)

    def without_verdict(self, empty: TestRun | None) -> TestStatus:
        """Returns the status where no test ran on the final code."""
        if empty:
            return TestStatus("blocked" if empty.verdict.outcome == "blocked" else "empty", empty)
        last = next((each for each in self.test_runs if not each.doubt and each.execution.ran_tests()), None)
        if last is None:
            return TestStatus("untested", edit=next(iter(self.sure), None))
        if edit := _edit_after(last, self.sure, may_be_before):
            return TestStatus("stale", last, edit)
        return TestStatus("shelved" if last.shelved else "unfinished", last)


def _undecided(test_run: TestRun) -> TestStatus:
    return TestStatus("doubtful_tests" if test_run.doubt else "no_verdict", test_run)


def _lacks_output(test_run: TestRun) -> bool:
    """Returns whether the output is missing. With it in hand, no summary means that no test started."""
    return test_run.step.result is None or test_run.step.partial_result


def _edit_after(test_run: TestRun, edits: list[Edit], precedes: Callable[[Step, Step], bool]) -> Edit | None:
    """Returns the latest of the edits, given latest first, that does not precede the test run."""
    for edit in edits:
        if edit.step is test_run.step:
            if edit.place > test_run.place:
                return edit
        elif not precedes(edit.step, test_run.step):
            return edit
        elif not descends(test_run.step, edit.step):
            break
    return None
