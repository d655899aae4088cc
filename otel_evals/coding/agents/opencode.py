"""Describes OpenCode."""

from otel_evals.coding.agents.profile import AgentProfile

PROFILE = AgentProfile(
    name="opencode",
    shell="fresh",
    interrupted=("terminated command after exceeding timeout",),
    denied=("The user (?:has specified a rule which prevents|rejected permission)",),
)
