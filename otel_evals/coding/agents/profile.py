"""Defines the profile in which one coding agent's habits are declared."""

from typing import Literal

from msgspec import Struct


class AgentProfile(Struct, frozen=True, kw_only=True):
    """What is particular to one coding agent.

    The first fields are assumptions, and hold only for this agent's steps. The rest are the words that
    it puts in a tool's result. Words speak for themselves, and frameworks copy each other's tools, so
    they are recognised in any agent's steps.
    """

    name: str
    """What `Step.profile` holds for its steps."""
    shell: Literal["fresh", "lasting", "unknown"] = "unknown"
    """Whether each call starts a new shell, or a `cd` holds for later calls."""
    may_keep_shell: tuple[str, ...] = ()
    """With an unknown shell, the tools in which a call that does nothing but `cd` is taken to last."""
    background_after_ms: int | None = None
    """When it moves a command without a `timeout` to the background, which its telemetry does not show."""
    flags_every_failure: bool = False
    """A command that it does not mark as failed has exited with 0."""
    logs_failures: bool = False
    """Its spans do not mark a failed call. Only its log records and the call's result show one."""
    echoing_editors: tuple[str, ...] = ()
    """The tools whose recorded result is the file that they wrote."""

    # Regular expressions in lower case, matched at the start of a line near either end of a result.
    exit_code: tuple[str, ...] = ()
    """Stands before the exit code."""
    running_as: tuple[str, ...] = ()
    """Stands before the id of a process that has not ended."""
    running: tuple[str, ...] = ()
    """Says that the process has not ended, and gives no id."""

    # Plain text in lower case.
    interrupted: tuple[str, ...] = ()
    """Says that the command was stopped."""
    refused: tuple[str, ...] = ()
    """Opens the result of an edit that was not made."""

    # Regular expressions.
    header: tuple[str, ...] = ()
    """Opens a line that it puts before a command's output."""
    footer: tuple[str, ...] = ()
    """Opens a line that it puts after a command's output."""
    denied: tuple[str, ...] = ()
    """Opens the error of a call that was not allowed to start."""
    overwrote: tuple[str, ...] = ()
    """Says that a written file was there before."""
    changing: tuple[str, ...] = ()
    """Differs between the results of two calls that did the same."""
    shell_folder: tuple[str, ...] = ()
    """Tells where the next command starts: in its group if it has one, else in the project's folder."""
