"""Lays the variants of a matrix side by side, as the cells of a table."""

from collections.abc import Sequence
from typing import Literal

from otel_evals.model.results import Outcome, Report
from otel_evals.model.text import printable
from otel_evals.model.usage import RunUsage, format_mean
from otel_evals.model.variants import Variant, label_of
from otel_evals.reports.common.figures import percent

HEADINGS = ("Variant", "Pass rate", *(measure.capitalize() for measure in RunUsage._fields))
CAPTION = "Steps, tokens, cost and seconds are means for one run."
VariantState = Outcome | Literal["excused"]
"""A variant is `excused` if it passes only because its failures are known ones."""


def rows(variants: Sequence[Variant]) -> list[tuple[VariantState, list[str]]]:
    """Returns each variant's state, and its cells under `HEADINGS`."""
    return [(_state(variant.report), _cells(variant)) for variant in variants]


def _state(report: Report) -> VariantState:
    is_excused = report.verdict == "pass" and report.comparison and report.comparison.excused
    return "excused" if is_excused else report.verdict


def _cells(variant: Variant) -> list[str]:
    runs, usage = variant.report.summary.runs, variant.report.summary.usage
    rate = (
        f"{runs.passed:,}/{runs.total:,} ({percent(runs.passed / runs.total)})" if runs.total else "no runs"
    )
    figures = ((measure, getattr(usage, measure)) for measure in RunUsage._fields)
    means = (format_mean(measure, figure.mean) if figure else "-" for measure, figure in figures)
    return [printable(label_of(variant.values), 100), rate, *means]
