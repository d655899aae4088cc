"""Checks the stored outcome of a command that `otel-evals run` starts after the agent."""

import shlex
from typing import Annotated

from msgspec import Meta

from otel_evals.model.run import Run
from otel_evals.model.text import printable
from otel_evals.rules.base import PASSED, Finding, Rule

_LONGEST_COMMAND = 200


class Verify(Rule, frozen=True):
    """This command, run with no shell in the attempt's folder after the agent, exits 0."""

    reads_steps = False
    verify: Annotated[tuple[str, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if len(self.verify) == 1 and len(words := self.verify[0].split()) > 1 and "/" not in words[0]:
            raise ValueError(f"verify has no shell, so give each argument on its own: [{', '.join(words)}]")

    def check(self, run: Run) -> Finding:
        command = printable(shlex.join(self.verify), _LONGEST_COMMAND)
        stored = run.attempt.verifications if run.attempt else ()
        outcome = next((one for one in stored if one.command == self.verify), None)
        if outcome is None:
            why = "was not run after this attempt" if run.attempt else "is run only by `otel-evals run`"
            return Finding("inconclusive", f"`{command}` {why}", cause="not run")
        if outcome.passed is None:
            return Finding("inconclusive", printable(outcome.ending), cause="not started")
        if outcome.passed:
            return PASSED
        return Finding(
            "fail", f"`{command}` {printable(outcome.ending)}", cause="failed", output=outcome.output or None
        )
