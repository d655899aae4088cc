"""Finds the edits and test runs among a run's steps."""

from collections.abc import Callable, Sequence
from posixpath import basename

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.edits.editors import editor_changes
from otel_evals.coding.edits.file_commands import own_changes, redirected_changes, script_changes
from otel_evals.coding.edits.file_kinds import file_kind, temporary_folder
from otel_evals.coding.edits.git import did_nothing
from otel_evals.coding.events import NOT_RECORDED, Edit, Execution, TestRun
from otel_evals.coding.processes import Processes
from otel_evals.coding.shell.commands import INCIDENTAL, Script, ShellCommand
from otel_evals.coding.shell.working_directory import folder_after
from otel_evals.coding.steps import script_of, was_denied, was_refused
from otel_evals.coding.test_runs.runners import purpose_of, script_path
from otel_evals.coding.test_runs.verdict import tool_verdict
from otel_evals.coding.tool_results import ToolResult, result_of
from otel_evals.coding.tools import kind_of
from otel_evals.model.run import Step

_UNDECIDED = "may fit the case's pattern"
_UNREAD = "has a command that could not be read"
_UNKNOWN_EDIT = FileChange("modify")
_OVERWRITTEN = ("has been updated", "Successfully overwrote")
# Given several files, these change the rest even if one is missing.
_PIECEMEAL = ("rm", "sed", "perl")


class Recognition(Struct, frozen=True):
    """What a case says about tests and edits. Each answers None when something unrecorded decides."""

    is_test: Callable[[Step], bool | None] | None = None
    """Replaces the built-in knowledge of which steps run tests."""
    is_edit: Callable[[Step], bool | None] | None = None
    is_runner: Callable[[str], bool] | None = None
    """Adds to the table of commands that run tests."""


class Timeline:
    """Every change and test run in the order of the steps. `workspace` decides which changes matter."""

    def __init__(self, steps: Sequence[Step], recognition: Recognition, messages: Sequence[str] = ()) -> None:
        """`messages` are what the agent was told after its task."""
        self.edits: list[Edit] = []
        self.test_runs: list[TestRun] = []
        self.folders: set[str] = set()
        """Where commands ran."""
        self.starts: dict[Step, str] = {}
        """For steps in a shell that an earlier `cd` moved, where they began."""
        self.scripts_run: set[str] = set()
        self._shell_folders: dict[tuple[int, str], str] = {}
        self._recognition = recognition
        self._processes = processes = Processes()
        self._written: dict[str, str] = {}
        self._place = 0
        by_case = recognition.is_test or recognition.is_edit
        for step in steps:
            kind = kind_of(step.tool)
            if kind != "other" or by_case:
                self._add(step, kind)
            elif processes.logs or processes.background.calls:
                processes.follow(step)
        processes.background.notify(messages)

    def _add(self, step: Step, kind: str) -> None:
        if was_denied(step):
            return
        is_test, is_edit = self._recognition.is_test, self._recognition.is_edit
        known = len(self.test_runs)
        if kind in ("shell", "poll") and ((script := self._script(step)).commands or not script.complete):
            self._add_script(step, script)
        else:
            edits = is_edit(step) if is_edit else kind == "edit"
            tests = is_test(step) if is_test else kind == "test" or _tests_its_edit(step.result)
            # A tool that edits and then tests reports the tests' failure, not the edit's.
            if edits is not False and (tests or not was_refused(step)):
                self._add_editor(step, kind, step.doubt or (None if edits else _UNDECIDED))
            if tests is not False and not (kind == "shell" and self._processes.running):
                execution = Execution(step, result_of(step), step)
                self._add_test_run(execution, 0, step.doubt or (None if tests else _UNDECIDED))
        if len(self.test_runs) > known:
            self._processes.watch(self.test_runs[-1].execution)
        if kind != "edit" and (len(self.test_runs) == known or self.test_runs[-1].by_output):
            self._processes.follow(step)

    def _script(self, step: Step) -> Script:
        if start := self._shell_folders.get((step.invocation, step.tool), ""):
            self.starts[step] = start
        return script_of(step, start)

    def _add_editor(self, step: Step, kind: str, doubt: str | None) -> None:
        changes = editor_changes(step) if kind == "edit" else [_UNKNOWN_EDIT]
        for change in changes:
            overwrote = change.action == "write" and _says_overwritten(step.result)
            self._add_edit(step, replace(change, action="modify") if overwrote else change, doubt)

    def _add_edit(self, step: Step, change: FileChange, doubt: str | None) -> None:
        self._place += 1
        doubt = doubt or (None if change.sure else "may have changed files")
        self.edits.append(Edit(step, self._place, change, doubt, self._recognition.is_edit is not None))
        if change.content is not None and change.path:
            self._written[basename(change.path)] = change.content

    def _add_test_run(
        self, execution: Execution, round_number: int, doubt: str | None, by_output: bool = False
    ) -> None:
        self._place += 1
        self.test_runs.append(TestRun(execution, self._place, round_number, doubt, by_output))

    def _add_script(self, step: Step, script: Script) -> None:
        is_edit = self._recognition.is_edit
        edits = is_edit(step) if is_edit else True
        edit_doubt = step.doubt or (None if edits else _UNDECIDED)
        rounds: list[list[ShellCommand]] = []
        execution = Execution(step, result_of(step), step, script, rounds)
        self._processes.background.start(execution)
        tests, doubt, by_output = self._tests_in(execution, script)
        first_edit, in_round = len(self.edits), False
        start = self.starts.get(step, "")
        self._shell_folders[step.invocation, step.tool] = folder_after(step, script, execution.reply, start)
        for command in script.commands:
            self.folders.add(command.folder)
            for change in self._changes(command, execution, script, tests) if edits is not False else ():
                self._add_edit(step, change, edit_doubt)
                in_round &= not _parts_rounds(change)
            if command.opaque and edits is not False:
                self._add_edit(step, _UNKNOWN_EDIT, _UNREAD)
            if command in tests:
                if not in_round:
                    rounds.append([])
                    self._add_test_run(execution, len(rounds) - 1, step.doubt or doubt, by_output)
                rounds[-1].append(command)
                in_round = True
        if not script.complete:
            may_edit = edits is not False and not script.parsed
            self._add_unread(step, script, tested=bool(tests) and not by_output, may_edit=may_edit)
        elif is_edit and edits is not False and len(self.edits) == first_edit and not tests:
            # The case calls it an edit, though nothing in it is known as one.
            self._add_edit(step, _UNKNOWN_EDIT, edit_doubt)

    def _add_unread(self, step: Step, script: Script, *, tested: bool, may_edit: bool) -> None:
        doubt = _UNREAD if script.commands else NOT_RECORDED
        reply, is_test = result_of(step), self._recognition.is_test
        if reply.exit_code == 2 and any(
            words in (reply.text or "") for words in ("syntax error", "unexpected EOF")
        ):
            return
        tests = is_test(step) if is_test else None
        if may_edit and (not tests or self._recognition.is_edit):
            self._add_edit(step, _UNKNOWN_EDIT, doubt)
        if tests is not False and not tested:
            self._add_test_run(Execution(step, reply, step), 0, step.doubt if tests else doubt)

    def _tests_in(self, execution: Execution, script: Script) -> tuple[set[ShellCommand], str | None, bool]:
        """The commands that run tests, any doubt about that, and whether only their output can tell."""
        is_test, is_runner = self._recognition.is_test, self._recognition.is_runner
        fits = is_test(execution.step) if is_test else True
        if fits is False:
            return set(), None, False
        doubt = None if fits else _UNDECIDED
        purposes = {command: purpose_of(command.words) for command in script.commands}
        tests = {each for each in script.commands if is_runner and any(map(is_runner, each.spellings))}
        if not (tests and is_test):
            tests |= {command for command, purpose in purposes.items() if purpose == "tests"}
        if tests:
            return tests, doubt, False
        unknown = [command for command, purpose in purposes.items() if purpose != "other"]
        if is_test:
            actors = unknown or [each for each in script.commands if each.program not in INCIDENTAL]
            return set((actors or script.commands)[-1:]), doubt, False
        if execution.reply.text is None and "task" in purposes.values():
            return set(unknown[-1:]), "runs a script or task whose output was not recorded", False
        return set(unknown[-1:]), None, True

    def _changes(
        self, command: ShellCommand, execution: Execution, script: Script, tests: set[ShellCommand]
    ) -> list[FileChange]:
        failed = _failed(execution.step, execution.reply)
        if command.fallback_for and tests.issuperset(command.fallback_for) and _green(execution.reply):
            return []
        own = own_changes(command) or self._script_changes(command)
        if failed and script.blamed and script.blamed[-1] is command:
            piecemeal = command.program in _PIECEMEAL and len(own) > 1
            own = [replace(change, sure=False) for change in own] if piecemeal else []
        if own and _is_idle_git(command, script, execution.reply):
            own = []
        if failed and len(script.commands) == 1 and not script.blamed:
            return []
        return redirected_changes(command) + own

    def _script_changes(self, command: ShellCommand) -> list[FileChange]:
        """What a script does that the agent wrote earlier in the run."""
        path = script_path(command.words)
        if path is None:
            return []
        self.scripts_run.add(basename(path))
        source = self._written.get(basename(path))
        return script_changes(command, path, source) if source else []


def _tests_its_edit(result: object) -> bool:
    """RepairAgent's editor runs the tests itself."""
    return isinstance(result, str) and "successfully, the result of running test cases" in result[:200]


def _says_overwritten(result: object) -> bool:
    return isinstance(result, str) and any(words in result[:300] for words in _OVERWRITTEN)


def _is_idle_git(command: ShellCommand, script: Script, reply: ToolResult) -> bool:
    if command.program != "git" or not did_nothing(command.words[1], reply.text or ""):
        return False
    # With two alike, the words may be the other's. A stash's `pop` is not alike.
    alike = [
        each for each in script.commands if each.words[:2] == command.words[:2] and "pop" not in each.words
    ]
    return alike == [command]


def _failed(step: Step, reply: ToolResult) -> bool:
    return bool(reply.exit_code) or (step.status == "error" and not reply.interrupted)


def _green(reply: ToolResult) -> bool:
    return tool_verdict(ToolResult(reply.text), errored=False).result == "passed"


def _parts_rounds(change: FileChange) -> bool:
    if change.action in ("make", "format"):
        return False
    return change.path is None or (
        file_kind(change.path) == "other" and temporary_folder(change.path) is None
    )
