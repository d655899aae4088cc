"""Claude Code's background commands. Their ids are not recorded, so results are paired by elimination."""

import html
import re
from collections.abc import Sequence

from otel_evals.coding.events import Execution
from otel_evals.coding.steps import viewed_paths
from otel_evals.coding.test_runs.summaries import from_runners, summaries_in
from otel_evals.coding.tool_results import result_of
from otel_evals.model.run import Step

_TASK_FILE = re.compile(r"/tasks/\w+\.output$")
_EXITED = re.compile(r"\[exited with code (-?\d{1,10})\]\s*\Z")
_NOTICE = re.compile(
    r'(?s)<summary>Background command "((?:(?!</summary>).)*?)" '
    r"(?:completed \(|failed with )exit code (-?\d{1,10})\)?</summary>"
)


def exit_code_in(output: str) -> int | None:
    """From the line that closes a task's output file."""
    match = _EXITED.search(output[-60:])
    return int(match[1]) if match else None


class Background:
    def __init__(self) -> None:
        self.calls: list[Execution] = []
        self._unpaired: list[Execution] = []
        self._files: dict[str, Execution] = {}

    def start(self, execution: Execution) -> None:
        if execution.step.tool == "Bash" and execution.reply.process == "":
            self.calls.append(execution)
            self._unpaired.append(execution)

    def follow(self, step: Step) -> None:
        """Add what a step read in a task's output file."""
        paths = {path for path in viewed_paths(step) if _TASK_FILE.search(path)}
        # A sub-agent's file of the same kind holds its transcript as JSON.
        if len(paths) != 1 or not isinstance(step.result, str) or step.result.startswith('{"'):
            return
        text = result_of(step).text or ""
        code, summaries = exit_code_in(text), summaries_in(text)
        execution = self._owner(paths.pop(), shows_tests=bool(from_runners(summaries)))
        if execution is None or (code is None and not summaries):
            return
        execution.add_output(step, text)
        if code is not None:
            execution.reply.exit_code, execution.reply.process = code, None
        elif sum(summary.weight == "whole" for summary in summaries) >= sum(map(len, execution.rounds)):
            execution.reply.process = None

    def notify(self, messages: Sequence[str]) -> None:
        """Take exit codes from the notices that wake the agent. Each names its command, or describes it."""
        codes: dict[str, list[int]] = {}
        for message in messages:
            for label, code in _NOTICE.findall(message) if "<task-notification>" in message else ():
                codes.setdefault(html.unescape(label), []).append(int(code))
        named: dict[str, list[Execution]] = {}
        for execution in self.calls:
            arguments = execution.step.arguments if isinstance(execution.step.arguments, dict) else {}
            named.setdefault(str(arguments.get("description") or arguments.get("command")), []).append(
                execution
            )
        for label, verdict_fields in codes.items():
            calls = named.get(label, [])
            # Commands that ran at the same time may have ended in any order.
            in_turn = len({execution.step.invocation for execution in calls}) == len(calls)
            if len(verdict_fields) == len(calls) and (in_turn or len(set(verdict_fields)) == 1):
                for execution, exit_code in zip(calls, verdict_fields, strict=True):
                    if execution.reply.process is not None and (exit_code or _shows_in_exit_code(execution)):
                        execution.reply.exit_code, execution.reply.process = exit_code, None

    def _owner(self, path: str, *, shows_tests: bool) -> Execution | None:
        if path not in self._files:
            owners = (
                [execution for execution in self._unpaired if execution.rounds]
                if shows_tests
                else self._unpaired
            )
            if len(owners) != 1:
                return None
            self._files[path] = owners[0]
            self._unpaired.remove(owners[0])
        return self._files[path]


def _shows_in_exit_code(execution: Execution) -> bool:
    """With the output unread, a success behind a pipe says nothing."""
    script = execution.script
    return script is not None and all(test in script.proved for tests in execution.rounds for test in tests)
