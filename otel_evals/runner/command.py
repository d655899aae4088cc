"""Builds the arguments and the environment with which the agent's command is started for a turn."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from otel_evals.errors import OtelEvalsError
from otel_evals.runner.attempts import Attempt
from otel_evals.runner.environment import ATTEMPT_VARIABLE, Protocol, exporting_to
from otel_evals.runner.process import Start
from otel_evals.runner.workspace import GIT_LOCATION_VARIABLES

PLACEHOLDERS = ("input", "endpoint", "traceparent", "conversation", "workspace")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_OWN_VARIABLES = tuple(
    f"OTEL_EVALS_{name}" for name in ("INPUT", "WORKSPACE", "CONVERSATION", "TURN", "HISTORY")
)


class Command(Struct, frozen=True, kw_only=True):
    """Holds the agent's command as the user gave it, with the values of one variant of the matrix."""

    arguments: Sequence[str]
    protocol: Protocol
    variables: Mapping[str, str] = field(default_factory=dict)
    joins_trace: bool = False
    """The agent is told its trace's id even if no argument asks for it."""

    def uses(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in argument for argument in self.arguments)

    def require_startable(self, attempts: Sequence[Attempt]) -> None:
        """Raises OtelEvalsError if some attempt could not be started, before any is."""
        for case in (attempt.case for attempt in attempts):
            place = f"{case.file}:{case.line}"
            if self.uses("input") and not case.inputs:
                raise OtelEvalsError(
                    f"{place}: the command has {{input}}, but {case.name!r} has no input. "
                    "Give it one, or let `match` judge it on the attempts of cases that have one."
                )
        for workspace in {attempt.workspace for attempt in attempts}:
            if workspace is None and self.uses("workspace"):
                raise OtelEvalsError(
                    "the command has {workspace}: give each case a `workspace`, or add --workspace"
                )
            if workspace and not workspace.is_dir():
                raise OtelEvalsError(f"the workspace {workspace} is not a folder")
            program = fill(self.arguments[:1], self.variables)[0]
            if "{" not in program and not (
                shutil.which(program) or shutil.which((workspace or Path()) / program)
            ):
                hint = ". There is no shell: give each argument on its own" if " " in program else ""
                raise OtelEvalsError(f"cannot start {program!r}: no such program{hint}")

    def for_turn(self, attempt: Attempt, endpoint: str, history: Path) -> Start:
        """Returns the start of the attempt's current turn."""
        environment = exporting_to(endpoint, self.protocol, self._environment(attempt))
        environment |= {"OTEL_EVALS_TURN": str(attempt.turn), "OTEL_EVALS_HISTORY": str(history)}
        if attempt.input is not None:
            environment["OTEL_EVALS_INPUT"] = attempt.input
        # Unasked, it would hang an agent that reads it under a parent span that never arrives.
        if self.joins_trace or self.uses("traceparent"):
            environment["TRACEPARENT"] = attempt.traceparent
        values = {
            **self.variables,
            "input": attempt.input or "",
            "endpoint": endpoint,
            "traceparent": attempt.traceparent,
            "conversation": attempt.conversation,
            "workspace": str(attempt.folder),
        }
        # Anchored before the input is filled in, or an input that names a file would be changed.
        arguments = [
            _anchored(fill([one], self.variables)[0], attempt.folder) or one for one in self.arguments
        ]
        return Start(fill(arguments, values), environment, attempt.folder)

    def for_verifying(self, attempt: Attempt, arguments: Sequence[str]) -> Start:
        """Returns the start of a `verify` command, whose own telemetry is no part of the run."""
        values = {"workspace": str(attempt.folder or Path.cwd())}
        return Start(fill(arguments, values), self._environment(attempt), attempt.folder)

    def _environment(self, attempt: Attempt) -> dict[str, str]:
        dropped = (*_OWN_VARIABLES, *(GIT_LOCATION_VARIABLES if attempt.folder else ()))
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        environment |= self.variables
        environment |= {
            ATTEMPT_VARIABLE: attempt.id,
            "OTEL_EVALS_CASE": attempt.case.name,
            "OTEL_EVALS_CONVERSATION": attempt.conversation,
        }
        if attempt.folder:  # OpenCode takes PWD for its project, whatever folder it is started in.
            environment |= dict.fromkeys(("OTEL_EVALS_WORKSPACE", "PWD"), str(attempt.folder))
        return environment


def fill(arguments: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """Replaces placeholders in one pass, so that braces in a value stay as they are."""
    return [_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), one) for one in arguments]


def _anchored(argument: str, workspace: Path | None) -> str | None:
    """Returns the full path of a file, such as `agent.py`, that is here and not in the workspace."""
    named_like_a_file = any(sign in argument for sign in (".", "/", os.sep))
    if (
        workspace
        and named_like_a_file
        and os.path.isfile(argument)
        and not os.path.lexists(workspace / argument)
    ):
        return os.path.abspath(argument)
    return None
