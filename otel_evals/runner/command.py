"""Builds the arguments and the environment with which the agent's command is started for a turn."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from otel_evals.errors import OtelEvalsError
from otel_evals.runner.attempts import Attempt
from otel_evals.runner.environment import ATTEMPT_VARIABLE, Protocol, exporting_to
from otel_evals.runner.matrix import PLACEHOLDERS
from otel_evals.runner.process import Start
from otel_evals.runner.workspace import GIT_LOCATION_VARIABLES

_PLACEHOLDER = re.compile(r"(\$?)\{(\w+)\}")
_OPTION_WITH_VALUE = re.compile(r"--?[\w-]+=")
_MOST_INPUT_BYTES = 128 * 1024 - len("OTEL_EVALS_INPUT=\0")
"""Linux starts no process with a longer variable."""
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
        self._refuse_misspelt_variables()
        for attempt in attempts:
            case = attempt.case
            place = f"{case.file}:{case.line}"
            if reason := next(filter(None, map(_why_not_passable, case.inputs)), None):
                raise OtelEvalsError(f"{place}: the input of {attempt.name} {reason}")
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

    def _refuse_misspelt_variables(self) -> None:
        """Refuses `{model}` beside `--matrix MODEL=a,b`, which would make all variants the same."""
        names = {name.lower(): name for name in self.variables}
        for dollar, written in _PLACEHOLDER.findall(" ".join(self.arguments)):
            if not dollar and written not in (*self.variables, *PLACEHOLDERS) and written.lower() in names:
                meant = names[written.lower()]
                raise OtelEvalsError(f"the command has {{{written}}}, but --matrix names it {{{meant}}}")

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
        arguments = [_anchored(fill([one], self.variables)[0], attempt) or one for one in self.arguments]
        return Start(fill(arguments, values), environment, attempt.folder)

    def for_verifying(self, attempt: Attempt, arguments: tuple[str, ...]) -> Start:
        """Returns the start of a `verify` command, whose own telemetry is no part of the run."""
        folders = {"workspace": attempt.folder or Path.cwd(), "case_folder": attempt.verify[arguments]}
        values = {**self.variables, **{name: str(folder) for name, folder in folders.items()}}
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

    def value(found: re.Match[str]) -> str:
        dollar, name = found.groups()
        # `${MODEL}` is for a shell, which finds the variable in its environment.
        return dollar + values[name] if name in values and (name in PLACEHOLDERS or not dollar) else found[0]

    return [_PLACEHOLDER.sub(value, one) for one in arguments]


def _why_not_passable(text: str) -> str | None:
    """Returns why the system would start no process with this input."""
    if re.search("[\0\ud800-\udfff]", text):
        return "holds a NUL or half of a surrogate pair, which no command can be given"
    if sys.platform == "linux" and (size := len(text.encode())) > _MOST_INPUT_BYTES:
        return f"has {size:,} bytes, and a command can be given 128 KiB. Put it in a file and pass the path"
    return None


def _anchored(argument: str, attempt: Attempt) -> str | None:
    """Returns the argument with a path that holds in the attempt's copy, if it needs another.

    A path into the workspace is pointed into the copy, and a file elsewhere, such as `agent.py`, gets its
    full path. The path may be the value in `--option=PATH`.
    """
    option = found[0] if (found := _OPTION_WITH_VALUE.match(argument)) else ""
    path = argument.removeprefix(option)
    is_named_like_a_path = any(sign in path for sign in (".", "/", os.sep))
    if not (attempt.workspace and attempt.folder and is_named_like_a_path and os.path.exists(path)):
        return None
    if not os.path.isabs(path) and os.path.lexists(attempt.workspace / path) and ".." not in Path(path).parts:
        return None
    # A link to a file is not followed, or the python of a virtual environment would leave it.
    whole = Path(path).resolve() if os.path.isdir(path) else Path(path).parent.resolve() / Path(path).name
    if whole.is_relative_to(original := attempt.workspace.resolve()):
        return option + str(attempt.folder / whole.relative_to(original))
    return option + os.path.abspath(path) if os.path.isfile(path) else None
