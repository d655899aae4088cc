"""Defines what `otel-evals run` saw of an attempt, beside the attempt's telemetry.

These types are stored as JSON, so a field is kept for good and a new one needs a default.
"""

from msgspec import Struct


class ChangedFile(Struct, frozen=True, omit_defaults=True):
    """Describes a file that an attempt created, changed or removed in its workspace."""

    path: str
    """It starts at the workspace, and has forward slashes."""
    lines: int
    """The lines added plus the lines removed. A binary file has none."""
    diff: str | None = None
    """The unified diff, unless the file is binary or the diff is too long to keep."""
    compared: bool = True
    """False if its lines are not counted, as it is too large or its earlier content is gone."""


class WorkspaceChanges(Struct, frozen=True):
    """Lists what really changed in an attempt's copy of its workspace."""

    folder: str
    """Where the copy was, which is how absolute paths in the trace begin."""
    files: tuple[ChangedFile, ...]
    ignored: tuple[str, ...] = ()
    """The files and folders that were not compared."""


class Verification(Struct, frozen=True, omit_defaults=True):
    """Records how the command of a `verify` rule ended."""

    command: tuple[str, ...]
    passed: bool | None
    """None when the command could not be started."""
    ending: str = ""
    """How it ended, if it did not pass: for example "exited with code 1"."""
    output: str = ""
    """The last lines of its output, if it did not pass."""


class AttemptTurn(Struct, frozen=True, omit_defaults=True):
    """Records one start of the agent's command."""

    input: str | None = None
    stdout: str | None = None


class AttemptRecord(Struct, kw_only=True, omit_defaults=True):
    """Holds the facts about an attempt that its telemetry cannot show."""

    revision: int = 0
    """A record is written when the round is planned, and again as more is known. The highest counts."""
    row: str | None = None
    """The key of the dataset row that it was started for."""
    turns: tuple[AttemptTurn, ...] = ()
    """Given only for a conversation, and only for the turns that were started."""
    changes: WorkspaceChanges | None = None
    verifications: tuple[Verification, ...] = ()
    killed: tuple[str, ...] = ()
    """The names of the processes that outlived the command and had to be ended."""
    shared_edit: str | None = None
    """A file in its folder that another attempt changed before it ended."""
