"""Running a command for its time and memory. Needs a POSIX system."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[object]

OTEL_EVALS = (sys.executable, "-m", "otel_evals")
# The machine's own settings could send a measured program's telemetry somewhere.
ENVIRONMENT = {
    key: value for key, value in os.environ.items() if not key.startswith(("OTEL_", "GITHUB_", "AGENTEVALS_"))
}
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(command: Command, output: Path) -> Cost:
    """A child's peak memory starts at its parent's, so this process never loads a large file."""
    with output.open("wb") as printed, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdout=printed, stderr=errors, cwd=output.parent, env=ENVIRONMENT
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, 1, 3):
            errors.seek(0)
            sys.exit(f"{child.args} exited {child.returncode}:\n{errors.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss * _MAXRSS_UNIT / 2**20)


def best(costs: Sequence[Cost]) -> Cost:
    """The least time, since other work only ever adds to it, and the most memory."""
    return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
