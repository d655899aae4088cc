"""Lists the coding agents' profiles."""

from collections.abc import Callable

from otel_evals.coding.agents import claude_code, codex, gemini_cli, opencode, openhands, swe_agent
from otel_evals.coding.agents.profile import AgentProfile
from otel_evals.model.run import Step

PROFILES = (
    claude_code.PROFILE,
    codex.PROFILE,
    gemini_cli.PROFILE,
    opencode.PROFILE,
    openhands.PROFILE,
    swe_agent.PROFILE,
    swe_agent.MINI_PROFILE,
)

ANY_AGENT = AgentProfile(
    name="",
    # The `bash` tool of Anthropic's API is specified to keep its shell.
    may_keep_shell=("bash",),
    exit_code=(
        *("(?:error: )?exit[ _]code[:=]?", "<exit_code>", "<exited with exit code"),
        *("command exited with code:?", "command failed with exit code:?"),
    ),
    refused=("error:", "error ", "erro:", "failed to", "could not find"),
)
"""The profile of an agent that is not in the table, with the words that many agents use."""

_BY_NAME: dict[str | None, AgentProfile] = {profile.name: profile for profile in PROFILES}


def profile_of(step: Step) -> AgentProfile:
    """Returns the profile of the agent that made the call."""
    return _BY_NAME.get(step.profile, ANY_AGENT)


def phrases(field: Callable[[AgentProfile], tuple[str, ...]]) -> tuple[str, ...]:
    """Returns every agent's words for one thing."""
    return tuple(phrase for profile in (*PROFILES, ANY_AGENT) for phrase in field(profile))


def any_phrase(field: Callable[[AgentProfile], tuple[str, ...]]) -> str:
    """Returns a regular expression that matches any agent's words for one thing."""
    return f"(?:{'|'.join(phrases(field))})"
