"""Describes Gemini CLI."""

from otel_evals.coding.agents.profile import AgentProfile

PROFILE = AgentProfile(
    name="gemini-cli",
    shell="fresh",
    logs_failures=True,
    interrupted=("automatically cancelled because it exceeded the timeout",),
    header=("Command:", "Directory:"),
    footer=("Exit Code: ", "Process Group PGID: "),
    overwrote=("Successfully overwrote",),
    changing=(r"Process Group PGID: \d+",),
)
