"""Describes Codex."""

from otel_evals.coding.agents.profile import AgentProfile

PROFILE = AgentProfile(
    name="codex",
    shell="fresh",
    logs_failures=True,
    exit_code=("process exited with code",),
    running_as=("process running with session id", "script running with cell id"),
    interrupted=("\naborted by user",),
    refused=("apply_patch verification failed", "patch rejected"),
    header=(
        *("Chunk ID:", "Wall time", "Process (?:exited|running) with", "Script (?:completed|running)"),
        *("Original token count:", "Total output lines:"),
    ),
    denied=(r"exec_command failed[^\n]*?\bRejected\(",),
    changing=(r"Chunk ID: \w+", r"Original token count: \d+"),
)
