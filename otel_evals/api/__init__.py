"""Gathers the public Python interface, which the package hands out under its own name."""

from otel_evals.api.assertions import Trajectory
from otel_evals.api.checking import check, explain, read_runs
from otel_evals.cases import Case, load_cases
from otel_evals.errors import OtelEvalsError
from otel_evals.in_process.capture import Capture, capture
from otel_evals.model.results import CaseResult, CheckResult, Report, RunResult
from otel_evals.model.run import Gap, Run, Step, Turn
from otel_evals.telemetry.losses import Loss

__all__ = [
    "Capture",
    "Case",
    "CaseResult",
    "CheckResult",
    "Gap",
    "Loss",
    "OtelEvalsError",
    "Report",
    "Run",
    "RunResult",
    "Step",
    "Trajectory",
    "Turn",
    "capture",
    "check",
    "explain",
    "load_cases",
    "read_runs",
]
