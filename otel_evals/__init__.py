"""Check the path an AI agent took, from its OpenTelemetry traces.

Only the names in `__all__` are public.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from otel_evals.api import (
        Capture,
        Case,
        CaseResult,
        CheckResult,
        Gap,
        Loss,
        OtelEvalsError,
        Report,
        Run,
        RunResult,
        Step,
        Trajectory,
        Turn,
        capture,
        check,
        explain,
        load_cases,
        read_runs,
    )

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


def __getattr__(name: str) -> Any:
    # pytest imports this package in every project where it is installed, so nothing loads until used.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from otel_evals import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
