"""Follows a call to its result, through later polls of its process and readings of its log."""

import re
from posixpath import basename

from otel_evals.coding.agents.claude_code import Background
from otel_evals.coding.events import Execution
from otel_evals.coding.shell.commands import operands
from otel_evals.coding.steps import polled_process, viewed_paths
from otel_evals.coding.test_runs.summaries import summaries_in
from otel_evals.coding.tool_results import result_of
from otel_evals.model.run import Step

_INTERRUPTS = ("\x03", "C-c")


class Processes:
    def __init__(self) -> None:
        self.running: dict[str, Execution] = {}
        self.logs: dict[str, Execution] = {}
        self.background = Background()

    def watch(self, execution: Execution) -> None:
        logs: list[str] = []
        if execution.reply.process is not None:
            self.running[execution.reply.process] = execution
            logs += re.findall(r"Output is being written to: (\S*\w)", execution.reply.text or "")
        if execution.script is not None:
            logs += [
                path
                for tests in execution.rounds
                for test in tests
                for path in (*test.overwrites, *test.appends)
            ]
            for command in execution.script.commands:
                # A block's redirection is a command with no words.
                if command.program in ("tee", ""):
                    logs += [*operands(command.words[1:]), *command.overwrites]
        for path in logs:
            if not path.startswith("/dev/"):
                self.logs[basename(path)] = execution

    def follow(self, step: Step) -> None:
        """Add what a step that runs no tests itself says about earlier ones."""
        if step.result is None and step.exit_code is None:
            return
        process = polled_process(step)
        if process is not None:
            self._poll(step, process if process in self.running else "")
        elif self.logs or self.background.calls:
            names = {basename(path) for path in viewed_paths(step)} & self.logs.keys()
            if not names and self.background.calls:
                self.background.follow(step)
            for name in names:
                self._read_log(step, self.logs[name])

    def _poll(self, step: Step, process: str) -> None:
        execution, reply = self.running.get(process), result_of(step)
        if execution is None or (step.status == "error" and reply.exit_code is None):
            return
        execution.add_output(step, reply.text)
        if reply.process:
            self.running[reply.process] = self.running.pop(process)
        elif reply.process is None:
            del self.running[process]
            typed = step.arguments.values() if isinstance(step.arguments, dict) else ()
            execution.reply.exit_code, execution.reply.process = reply.exit_code, None
            execution.reply.interrupted = reply.interrupted or any(value in _INTERRUPTS for value in typed)

    def _read_log(self, step: Step, execution: Execution) -> None:
        text = result_of(step).text or ""
        # File viewers number the lines.
        text = re.sub(r"(?m)^ {0,8}\d+(?:→|\t|[:|] ?)", "", text)
        if summaries := summaries_in(text):
            execution.add_output(step, text)
            if any(summary.weight == "whole" or summary.meaning == "passed" for summary in summaries):
                execution.reply.process = None
