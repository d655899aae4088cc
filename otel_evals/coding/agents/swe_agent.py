"""Describes SWE-agent, and its smaller relative mini-swe-agent."""

from otel_evals.coding.agents.profile import AgentProfile

PROFILE = AgentProfile(
    name="swe-agent",
    may_keep_shell=("bash",),
    refused=("your proposed edit has introduced",),
)

MINI_PROFILE = AgentProfile(
    name="mini-swe-agent",
    shell="fresh",
    exit_code=("<returncode>",),
    interrupted=("timed out and has been killed",),
    header=("<returncode>",),
    shell_folder=("<returncode>",),
)
