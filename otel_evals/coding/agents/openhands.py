"""Describes OpenHands."""

from otel_evals.coding.agents.profile import AgentProfile

PROFILE = AgentProfile(
    name="openhands",
    shell="lasting",
    exit_code=(r"\[(?:the )?command (?:finished|completed) with exit code",),
    running=(r"\[the command has no new output after",),
    refused=("no replacement was performed", "invalid `", "file already exists at"),
    footer=(r"\[(?:The command|Current working directory|Python interpreter|Command finished)",),
    shell_folder=(r"\[Current working directory: ([^\]\n]*)",),
)
