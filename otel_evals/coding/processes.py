"""Follows a command to its result, through later polls of its process and readings of its log."""

import re
from collections.abc import Sequence
from posixpath import basename

from otel_evals.coding.agents.claude_code import (
    TASK_FILE,
    TASK_LOG,
    ended_tasks,
    ended_tasks_by_id,
    task_exit_code,
)
from otel_evals.coding.events import Execution
from otel_evals.coding.shell.commands import operands
from otel_evals.coding.steps import polled_process, viewed_paths
from otel_evals.coding.test_runs.summaries import from_runners, summaries_in
from otel_evals.coding.tool_results import ToolResult, result_of
from otel_evals.model.run import Step

# Ctrl-C, as it is typed and as JavaScript spells it.
_INTERRUPT = r"""\A(?:\x03|C-c)\Z|chars["']?: ?["']\\(?:u0003|x03)"""


def printed_ids(result: ToolResult) -> list[str]:
    """Returns the last words of a command's output, among which its process's id may be."""
    return re.findall(r"\w+", (result.text or "")[-100:])


class Processes:
    """The commands that may still have something to say about their tests."""

    def __init__(self) -> None:
        self.terminal: Execution | None = None
        """The one that runs in a terminal, where polls name no process."""
        self.polls_by_id: set[Step] = set()
        """The steps that asked after a command whose id was known by then."""
        self._by_id: dict[str, Execution] = {}
        self._latest: Execution | None = None
        self._logs: dict[str, Execution] = {}
        self._background = _UnnamedProcesses()

    @property
    def expects_readings(self) -> bool:
        """Whether a step that only reads a file may show how tests went."""
        return bool(self._logs or self._background.executions)

    @property
    def pairs_by_elimination(self) -> bool:
        """Whether a background command has no id, so that what is said of it depends on all the others."""
        return bool(self._background.executions)

    def is_awaited(self, step: Step) -> bool:
        """Returns whether the step polls a command that is being followed."""
        process = polled_process(step)
        return process is not None and (process in self._by_id or self.terminal is not None)

    def watch(self, execution: Execution) -> None:
        """Notes how later steps can learn of the command: by its process's id, or in its logs."""
        result, logs = execution.result, []
        if result.process == "" and execution.script:
            self._background.add(execution)
        if not execution.rounds and execution.script:
            return
        self._latest = execution
        if result.process:
            self._by_id[result.process] = execution
        elif result.process == "":
            self.terminal = execution
        if result.process is not None:
            logs += re.findall(TASK_LOG, result.text or "")
        for command in execution.script.commands if execution.script else ():
            # A block's redirection is a command with no words.
            if command.program in ("tee", ""):
                logs += [*operands(command.words[1:]), *command.overwrites]
        for tests in execution.rounds:
            logs += [path for test in tests for path in (*test.overwrites, *test.appends)]
        self._logs |= {basename(path): execution for path in logs if not path.startswith("/dev/")}

    def follow(self, step: Step) -> None:
        """Adds what a step that runs no tests itself says about earlier ones."""
        if step.result is None and step.exit_code is None:
            return
        process = polled_process(step)
        if process is not None:
            self._poll(step, process)
        elif self.expects_readings:
            paths = viewed_paths(step)
            names = set(map(basename, paths)) & self._logs.keys()
            if not names:
                self._background.read_output(step, paths)
            for name in sorted(names):
                _read_log(step, self._logs[name])

    def notify(self, messages: Sequence[str]) -> None:
        """Takes exit codes from the notices among the messages that the agent was sent."""
        if self._background.executions:
            self._background.notify(messages)
        for message in messages if self._by_id else ():
            for process, code in ended_tasks_by_id(message):
                if execution := self._by_id.get(process):
                    _take_exit_code(execution, code)

    def _poll(self, step: Step, process: str) -> None:
        if process in self._by_id:
            self.polls_by_id.add(step)
        execution = self._by_id.get(process) or self._command_that_printed(process) or self.terminal
        if execution is None:
            return
        result, polled = execution.result, result_of(step)
        has_ended = result.process is None and result.exit_code is not None
        if has_ended or (polled.errored and polled.exit_code is None):
            return
        execution.final_step = step
        execution.add_output(step, polled.text)
        if polled.process:
            self._by_id[polled.process], result.process = execution, polled.process
        elif polled.process is None:
            # Its id stays known: where a script prints only the output, the process may be running still.
            self.terminal = None if execution is self.terminal else self.terminal
            typed = step.arguments.values() if isinstance(step.arguments, dict) else [step.arguments]
            result.exit_code, result.process = polled.exit_code, None
            result.shows_failure = polled.shows_failure
            result.interrupted |= polled.interrupted or any(re.search(_INTERRUPT, str(one)) for one in typed)

    def _command_that_printed(self, process: str) -> Execution | None:
        """Returns the latest command if it printed this id, in whatever words its script chose."""
        latest = self._latest
        if process and latest and process in printed_ids(latest.result):
            latest.result.process = process
            return self._by_id.setdefault(process, latest)
        return None


def _read_log(step: Step, execution: Execution) -> None:
    # File viewers number the lines.
    text = re.sub(r"(?m)^ {0,8}\d+(?:→|\t|[:|] ?)", "", result_of(step).text or "")
    if summaries := summaries_in(text):
        execution.add_output(step, text)
        if any(summary.weight == "whole" or summary.meaning == "passed" for summary in summaries):
            execution.result.process = None


class _UnnamedProcesses:
    """Background commands whose ids were not recorded, as in Claude Code's telemetry.

    Their output files and notices are paired with them by elimination.
    """

    def __init__(self) -> None:
        self.executions: list[Execution] = []
        self._unpaired: list[Execution] = []
        self._files: dict[str, Execution] = {}

    def add(self, execution: Execution) -> None:
        self.executions.append(execution)
        self._unpaired.append(execution)

    def read_output(self, step: Step, viewed: Sequence[str]) -> None:
        """Adds what a step read in a command's output file."""
        paths = {path for path in viewed if TASK_FILE.search(path)}
        # A sub-agent's file of the same kind holds its transcript as JSON.
        if len(paths) != 1 or not isinstance(step.result, str) or step.result.startswith('{"'):
            return
        text = result_of(step).text or ""
        code, summaries = task_exit_code(text), summaries_in(text)
        owner = self._owner(paths.pop(), shows_tests=bool(from_runners(summaries)))
        if owner is None or (code is None and not summaries):
            return
        owner.add_output(step, text)
        if code is not None:
            owner.result.exit_code, owner.result.process = code, None
        elif sum(summary.weight == "whole" for summary in summaries) >= sum(map(len, owner.rounds)):
            owner.result.process = None

    def notify(self, messages: Sequence[str]) -> None:
        """Takes exit codes from the notices that wake the agent. Each names its command, or describes it."""
        announced: dict[str, list[int]] = {}
        for message in messages:
            for label, code in ended_tasks(message):
                announced.setdefault(label, []).append(code)
        labelled: dict[str, list[Execution]] = {}
        for execution in self.executions:
            given = execution.step.arguments if isinstance(execution.step.arguments, dict) else {}
            labelled.setdefault(str(given.get("description") or given.get("command")), []).append(execution)
        for label, codes in announced.items():
            alike = labelled.get(label, [])
            # Commands that ran at the same time may have ended in any order.
            in_turn = len({execution.step.invocation for execution in alike}) == len(alike)
            if len(codes) == len(alike) and (in_turn or len(set(codes)) == 1):
                for execution, code in zip(alike, codes, strict=True):
                    _take_exit_code(execution, code)

    def _owner(self, path: str, *, shows_tests: bool) -> Execution | None:
        if path not in self._files:
            owners = self._unpaired
            if shows_tests:
                owners = [each for each in owners if each.rounds]
                owners = [each for each in owners if each.purpose != "unknown"] or owners
            if len(owners) != 1:
                return None
            self._files[path] = owners[0]
            self._unpaired.remove(owners[0])
        return self._files[path]


def _take_exit_code(execution: Execution, code: int) -> None:
    """Ends a running command by a notice, which has none of its output."""
    if execution.result.process is not None and (code or _shows_in_exit_code(execution)):
        execution.result.exit_code, execution.result.process = code, None


def _shows_in_exit_code(execution: Execution) -> bool:
    """Returns whether a success is the tests' own. Behind a pipe, it says nothing."""
    script = execution.script
    return script is not None and all(test in script.proved for tests in execution.rounds for test in tests)
