"""Finds the edits and test runs among a run's steps."""

import re
from collections.abc import Callable, Mapping, Sequence
from posixpath import basename

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.coding.agents.registry import any_phrase, phrases, profile_of
from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.edits.editors import editor_changes, possible_changes
from otel_evals.coding.edits.failures import changes_made, was_skipped
from otel_evals.coding.edits.file_commands import own_changes, redirected_changes, script_changes
from otel_evals.coding.edits.file_kinds import file_kind, temporary_folder
from otel_evals.coding.events import Edit, Execution, TestRun
from otel_evals.coding.processes import Processes
from otel_evals.coding.shell.commands import INCIDENTAL, LOOKERS, UNKNOWN, Script, ShellCommand
from otel_evals.coding.shell.screening import only_looks
from otel_evals.coding.steps import script_of, texts_of, was_denied, was_refused
from otel_evals.coding.test_runs.runners import (
    TASK_RUNNERS,
    Purpose,
    likeliest_launcher,
    may_wrap_tests,
    purpose_of,
    script_path,
    shows_other_text,
)
from otel_evals.coding.test_runs.verdict import tool_verdict
from otel_evals.coding.tool_results import ToolResult, result_of, starts_in_background
from otel_evals.coding.tools import ToolKind, kind_of, may_edit
from otel_evals.model.run import Step

_UNDECIDED = "may fit the case's pattern"
_UNREAD = "has a command that could not be read"
_UNKNOWN_EDIT = FileChange("modify")
_OVERWROTE = any_phrase(lambda agent: agent.overwrote)
_SHELL_FOLDER = [re.compile(phrase) for phrase in phrases(lambda agent: agent.shell_folder)]
_MOVING = frozenset(("cd", "pushd", "popd", "mkdir", "pwd", "ls"))
_REFUSED_MOVES = ("cd: ", "cd:cd:", "was blocked")


class Recognition(Struct, frozen=True):
    """What a case says about tests and edits. Each answers None when something unrecorded decides."""

    is_test: Callable[[Step], bool | None] | None = None
    """Replaces the built-in knowledge of which steps run tests."""
    is_edit: Callable[[Step], bool | None] | None = None
    is_runner: Callable[[str], bool] | None = None
    """Adds to the table of commands that run tests."""


class Timeline:
    """Every change and test run in the order of the steps. `edits.staleness` decides which changes matter."""

    def __init__(self, steps: Sequence[Step], recognition: Recognition, messages: Sequence[str] = ()) -> None:
        """Reads the steps. `messages` are those from the user's side, where notices of commands come too."""
        self.steps = steps
        self.edits: list[Edit] = []
        self.test_runs: list[TestRun] = []
        self.starts: dict[Step, str] = {}
        """For steps in a shell that an earlier `cd` moved, where they began."""
        self.scripts_run: set[str] = set()
        self._shell_folders: dict[tuple[int, str], str] = {}
        self.recognition = recognition
        self.processes = processes = Processes()
        self._written: dict[str, str] = {}
        self._place = self._position = 0
        by_case = recognition.is_test or recognition.is_edit
        may_skip = not by_case and not recognition.is_runner
        for step in steps:
            kind = kind_of(step.tool)
            if (kind != "other" or by_case) and not (may_skip and kind == "shell" and self._only_looks(step)):
                self._add(step, kind)
            elif may_edit(step.tool):
                self._add_possible_edits(step)
            elif processes.expects_readings:
                processes.follow(step)
        processes.notify(messages)

    def _only_looks(self, step: Step) -> bool:
        """Returns True if a shell step plainly edits and tests nothing, and leaves its shell where it was."""
        texts = texts_of(step)
        if not texts or step.partial_arguments or starts_in_background(step) or self.processes.terminal:
            return False
        start = self._shell_folders.get((step.invocation, step.tool))
        for each in texts:
            if not only_looks(each.text) or ("cd " in each.text and (start or _may_move(step, each.text))):
                return False
        if start:
            self.starts[step] = start
        return True

    def _add(self, step: Step, kind: ToolKind) -> None:
        if was_denied(step):
            return
        self._position, known = 0, len(self.test_runs)
        if start := self._shell_folders.get((step.invocation, step.tool), ""):
            self.starts[step] = start
        script = script_of(step, start) if kind in ("shell", "poll") else None
        if script and (script.commands or not script.complete):
            self._add_script(step, script)
        else:
            self._add_tool(step, kind)
            if not self.recognition.is_edit and may_edit(step.tool):
                self._add_possible_edits(step)
        runs_tests = len(self.test_runs) > known and self.test_runs[-1].execution.purpose == "tests"
        if kind != "edit" and not runs_tests:
            self.processes.follow(step)

    def _add_tool(self, step: Step, kind: ToolKind) -> None:
        """Adds a call that runs no command."""
        is_test, is_edit = self.recognition.is_test, self.recognition.is_edit
        edits = is_edit(step) if is_edit else kind == "edit"
        tests = is_test(step) if is_test else kind == "test" or _tests_its_edit(step.result)
        # A tool that edits and then tests reports the tests' failure, not the edit's.
        if edits is not False and (tests or not was_refused(step)):
            for change in editor_changes(step) if kind == "edit" else [_UNKNOWN_EDIT]:
                overwrote = change.action == "write" and re.search(_OVERWROTE, str(step.result)[:300])
                made = replace(change, action="modify") if overwrote else change
                self._add_edit(step, made, step.doubt or (None if edits else _UNDECIDED))
        if tests is not False and not (kind == "shell" and self.processes.is_awaited(step)):
            self._add_whole_test_run(step, step.doubt or (None if tests else _UNDECIDED))

    def _add_possible_edits(self, step: Step) -> None:
        self._position = 0
        for change in possible_changes(step) if step.status != "error" else ():
            self._add_edit(step, change, step.doubt)

    def _add_edit(self, step: Step, change: FileChange, doubt: str | None) -> None:
        self._place += 1
        doubt = doubt or (None if change.sure else "may have changed files")
        named = self.recognition.is_edit is not None
        self.edits.append(Edit(step, self._place, change, doubt, named, self._position))
        if change.content is not None and change.path:
            self._written[basename(change.path)] = change.content

    def _add_test_run(self, execution: Execution, round_number: int, doubt: str | None) -> None:
        self._place += 1
        self.test_runs.append(TestRun(execution, self._place, round_number, doubt, self._position))

    def _add_whole_test_run(self, step: Step, doubt: str | None) -> None:
        """Adds a step whose whole result is its tests'."""
        execution = Execution(step, replace(result_of(step)), step, step)
        self._add_test_run(execution, 0, doubt)
        self.processes.watch(execution)

    def _add_script(self, step: Step, script: Script) -> None:
        is_edit = self.recognition.is_edit
        edits = is_edit(step) if is_edit else True
        can_edit, edit_doubt = edits is not False, step.doubt or (None if edits else _UNDECIDED)
        execution = Execution(step, replace(result_of(step)), step, step, script)
        first_edit = len(self.edits)
        self._move_shell(step, script, execution.result)
        self._add_commands(execution, script, edit_doubt, can_edit=can_edit)
        self.processes.watch(execution)
        if not script.complete:
            self._add_unread(execution, script, can_edit=can_edit and not script.parsed)
        elif is_edit and can_edit and len(self.edits) == first_edit and not _has_tests(execution):
            # The case calls it an edit, though nothing in it is known as one.
            self._add_edit(step, _UNKNOWN_EDIT, edit_doubt)

    def _add_commands(
        self, execution: Execution, script: Script, edit_doubt: str | None, *, can_edit: bool
    ) -> None:
        """Adds the edits and the test runs of a script's commands, in their order."""
        tests, doubt = self._tests_in(execution, script)
        step, in_round = execution.step, False
        for self._position, command in enumerate(script.commands):
            if command.program in LOOKERS and not (command.overwrites or command.appends or command in tests):
                continue
            for change in self._changes(command, script, execution.result, tests) if can_edit else ():
                self._add_edit(step, change, edit_doubt)
                in_round = in_round and not _separates_rounds(change)
            if command.opaque and can_edit:
                self._add_edit(step, _UNKNOWN_EDIT, _UNREAD)
            if command in tests:
                if not in_round:
                    self._add_test_run(execution, len(execution.rounds), step.doubt or doubt)
                    execution.rounds.append([])
                execution.rounds[-1].append(command)
                in_round = True

    def _add_unread(self, execution: Execution, script: Script, *, can_edit: bool) -> None:
        """Adds what a script may have done that was not recorded or could not be read."""
        step, result, is_test = execution.step, execution.result, self.recognition.is_test
        if result.exit_code == 2 and re.search("syntax error|unexpected EOF", result.text or ""):
            return
        doubt = _UNREAD if script.commands else "has no recorded command"
        tests = is_test(step) if is_test else None
        if can_edit and (not tests or self.recognition.is_edit):
            self._add_edit(step, _UNKNOWN_EDIT, doubt)
        if tests is not False and not _has_tests(execution):
            self._add_whole_test_run(step, step.doubt if tests else doubt)

    def _tests_in(self, execution: Execution, script: Script) -> tuple[set[ShellCommand], str | None]:
        """Returns the commands that may run tests and any doubt about that, and sets the purpose."""
        is_test, is_runner = self.recognition.is_test, self.recognition.is_runner
        fits = is_test(execution.step) if is_test else True
        if fits is False:
            return set(), None
        doubt = None if fits else _UNDECIDED
        purposes = {each: purpose_of(each) for each in script.commands if each.program not in LOOKERS}
        tests = (
            {each for each in script.commands if any(map(is_runner, each.spellings))} if is_runner else set()
        )
        if not (tests and is_test):
            tests.update(command for command, purpose in purposes.items() if purpose == "tests")
        if tests:
            return tests, doubt
        launcher = likeliest_launcher(purposes)
        if is_test:
            actors = [each for each in script.commands if each.program not in INCIDENTAL]
            return {launcher} if launcher else set((actors or script.commands)[-1:]), doubt
        return ({launcher}, _judge_by_output(execution, launcher, purposes)) if launcher else (set(), None)

    def _changes(
        self, command: ShellCommand, script: Script, result: ToolResult, tests: set[ShellCommand]
    ) -> list[FileChange]:
        """Returns what a command changed, as far as its script's result shows that it ran."""
        own = [] if command.program in LOOKERS else own_changes(command) or self._script_changes(command)
        if not (own or command.overwrites or command.appends) or was_skipped(command, script, result):
            return []
        if command.fallback_for and tests.issuperset(command.fallback_for) and _is_green(result):
            return []
        return redirected_changes(command) + changes_made(command, own, script, result)

    def _script_changes(self, command: ShellCommand) -> list[FileChange]:
        """Returns what a script changes that the agent wrote earlier in the run."""
        path = script_path(command.words)
        if path is None or (command.program in TASK_RUNNERS and "." not in path):
            return []
        self.scripts_run.add(basename(path))
        source = self._written.get(basename(path))
        return script_changes(command, path, source) if source else []

    def _move_shell(self, step: Step, script: Script, result: ToolResult) -> None:
        """Notes the folder in which the next call to this tool starts, or "" for the project's own."""
        if profile_of(step).shell == "fresh":
            return
        start, text = self.starts.get(step, ""), result.text or ""
        if reports := [report for pattern in _SHELL_FOLDER for report in pattern.finditer(text)]:
            folder = reports[-1][reports[-1].lastindex] if reports[-1].lastindex else ""
        elif script.folder == start or any(words in text for words in _REFUSED_MOVES):
            folder = start
        else:
            is_known = script.folder != "." and UNKNOWN not in script.folder
            folder = script.folder if is_known and _keeps_shell(step, script, result) else ""
        self._shell_folders[step.invocation, step.tool] = folder


def _judge_by_output(
    execution: Execution, launcher: ShellCommand, purposes: Mapping[ShellCommand, Purpose]
) -> str | None:
    """Leaves it to the output to show whether the command ran tests. Returns why it may not show that."""
    result = execution.result
    if result.text is None and ("task" in purposes.values() or may_wrap_tests(launcher)):
        return "runs a script or task whose output was not recorded"
    execution.purpose = purposes[launcher]
    if result.failed and may_wrap_tests(launcher) and not execution.ran_tests():
        execution.purpose = "tests"
        return "failed in a command that names a test runner"
    return (
        "also shows text from elsewhere" if execution.script and shows_other_text(execution.script) else None
    )


def _may_move(step: Step, script: str) -> bool:
    """Returns whether `_keeps_shell` may hold for a script that has not been parsed."""
    profile = profile_of(step)
    if profile.shell != "unknown":
        return profile.shell == "lasting"
    return "|" not in script and "git " not in script


def _keeps_shell(step: Step, script: Script, result: ToolResult) -> bool:
    """Returns whether the step's `cd` holds for later steps.

    Unless the shell is known to last, only a call made just to move is taken at its word: a wrong guess
    would put later edits outside the project.
    """
    profile = profile_of(step)
    if profile.shell != "unknown":
        return profile.shell == "lasting"
    only_moves = all(command.program in _MOVING for command in script.commands)
    return (
        only_moves and step.tool in profile.may_keep_shell and step.status == "ok" and result.text is not None
    )


def _has_tests(execution: Execution) -> bool:
    return bool(execution.rounds) and execution.purpose == "tests"


def _tests_its_edit(result: object) -> bool:
    """Returns whether the editor ran the tests itself, as RepairAgent's does."""
    return isinstance(result, str) and "successfully, the result of running test cases" in result[:200]


def _is_green(result: ToolResult) -> bool:
    return tool_verdict(ToolResult(result.text)).outcome == "passed"


def _separates_rounds(change: FileChange) -> bool:
    """Returns whether the tests before and after this change ran on different code."""
    if change.action in ("make", "format"):
        return False
    return change.path is None or (file_kind(change.path) == "other" and not temporary_folder(change.path))
