"""Works out once what both drawing a run and comparing it need."""

from typing import NamedTuple, Self

from otel_evals.model.redaction import Redaction
from otel_evals.model.run import Run
from otel_evals.reports.html.coding_steps import CodingStep, coding_steps


class PreparedRun(NamedTuple):
    """A run as it was, and as it may be shown."""

    real: Run
    shown: Run
    coding: dict[int, CodingStep]
    redaction: Redaction

    @classmethod
    def of(cls, run: Run, redaction: Redaction) -> Self:
        redaction = redaction.for_run(run)
        return cls(run, redaction.run(run), coding_steps(run, redaction), redaction)
