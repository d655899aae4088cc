"""Steps of coding agents, for tests that need no whole trace."""

from otel_evals.model.run import Run, Step
from otel_evals.model.text import unmarked
from otel_evals.rules.coding.testing import Testing, TestsBeforeConcluding


def step(tool, arguments, result="", **more):
    fields = {"status": "ok", "agent": None, "span_id": None, "profile": "claude-code"} | more
    return Step(1, tool, arguments, result, start=0, end=0, opened=0, closed=0, **fields)


def bash(command, result="", **more):
    return step("Bash", {"command": command}, result, **more)


def in_sequence(steps):
    for number, each in enumerate(steps, 1):
        each.number = number
        each.start = each.opened = 2 * number
        each.end = each.closed = 2 * number + 1
    return Run(id="run", steps=steps)


def judged(*steps, **options):
    """The outcome and message of `tests_before_concluding` for steps taken one after another."""
    finding = TestsBeforeConcluding(tests_before_concluding=Testing(**options)).check(in_sequence(steps))
    return finding.outcome, unmarked(finding.message)


def lines(table):
    return [line.strip() for line in table.strip().splitlines()]
