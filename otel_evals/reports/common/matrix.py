"""Lays the variants of a matrix side by side, as the cells of a table."""

from collections.abc import Sequence

from otel_evals.model.results import Outcome
from otel_evals.model.text import printable
from otel_evals.model.usage import RunUsage, worded
from otel_evals.model.variants import Variant, label_of

HEADINGS = ("Variant", "Pass rate", *(measure.capitalize() for measure in RunUsage._fields))
CAPTION = "Steps, tokens, cost and seconds are means for one run."


def rows(variants: Sequence[Variant]) -> list[tuple[Outcome, list[str]]]:
    """Returns each variant's verdict, and its cells under `HEADINGS`."""
    return [(variant.report.verdict, _cells(variant)) for variant in variants]


def _cells(variant: Variant) -> list[str]:
    runs, usage = variant.report.summary.runs, variant.report.summary.usage
    rate = f"{runs.passed:,}/{runs.total:,} ({runs.passed / runs.total:.0%})" if runs.total else "no runs"
    figures = ((measure, getattr(usage, measure)) for measure in RunUsage._fields)
    means = (worded(measure, figure.mean) if figure else "-" for measure, figure in figures)
    return [printable(label_of(variant.values), 100), rate, *means]
