"""The few steps that are printed under a failure."""

import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

from otel_evals.model.results import CheckResult, StepLine
from otel_evals.model.run import Run, Step
from otel_evals.model.text import as_text, printable

_BEFORE, _AFTER = 2, 1
_MOST_POINTED = 6
_LAST = 5
_WIDTH = 60


def excerpt(run: Run, checks: Sequence[CheckResult], content: bool) -> tuple[StepLine, ...]:
    """The steps around those that checks point at or, when they point at none, the run's last."""
    pointed = [
        number for check in checks if check.outcome != "pass" for number in check.steps[:_MOST_POINTED]
    ]
    near = {number + offset for number in pointed for offset in range(-_BEFORE, _AFTER + 1)}
    steps = [step for step in run.steps if step.number in near] if near else run.steps[-_LAST:]
    return tuple(
        StepLine(
            step.number,
            _shared(printable(step.tool, _WIDTH)),
            _shared(_detail(step)) if content else "",
            step.status,
            step.span_id,
        )
        for step in steps
    )


@lru_cache(maxsize=1024)
def _shared(text: str) -> str:
    """One object for equal texts, which thousands of failures repeat. `sys.intern` never frees on 3.12."""
    return text


def _detail(step: Step) -> str:
    if isinstance(step.arguments, dict) and step.arguments:
        shown = islice(step.arguments.items(), 4)
        return printable(" ".join(f"{key}={_literal(value)}" for key, value in shown), _WIDTH)
    value = next((one for one in (step.arguments, step.result, step.error) if one not in (None, {}, "")), "")
    return printable(" ".join(as_text(value)[: 4 * _WIDTH].split()), _WIDTH)


def _literal(value: object) -> str:
    return json.dumps(value[:_WIDTH], ensure_ascii=False) if isinstance(value, str) else as_text(value)
