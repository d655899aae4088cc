"""Defines the results of a matrix: one report for each combination of its values."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from otel_evals.model.comparison import Comparison
from otel_evals.model.results import Outcome, Report, RunCounts, Summary, worst


class Variant(Struct, frozen=True):
    """One combination of a matrix's values, with its round's report."""

    values: dict[str, str]
    report: Report


class MatrixReport(Struct, kw_only=True):
    """What `run --matrix --format json` prints. A released field is kept for good."""

    version: Literal[1] = 1
    verdict: Outcome
    """The worst of the variants' verdicts."""
    variants: Annotated[list[Variant], Meta(min_length=1)]


def label_of(values: Mapping[str, str]) -> str:
    """Returns a variant's name, such as `MODEL=small PROMPT=v2`."""
    return " ".join(f"{name}={value}" for name, value in values.items())


def merge_variants(variants: Sequence[Variant]) -> Report:
    """Returns one report in which each case stands once for each variant, with the variant in its name."""
    reports = [_named(variant.report, label_of(variant.values)) for variant in variants]
    comparisons = [report.comparison for report in reports if report.comparison]
    return Report(
        verdict=worst(report.verdict for report in reports),
        summary=Summary(
            runs=RunCounts.sum_of(report.summary.runs for report in reports),
            pass_hat_k={},
            models=sorted({model for report in reports for model in report.summary.models}),
        ),
        cases=[case for report in reports for case in report.cases],
        losses=[loss for report in reports for loss in report.losses],
        losses_allowed=reports[0].losses_allowed,
        unmatched_runs=[run for report in reports for run in report.unmatched_runs],
        warnings=[warning for report in reports for warning in report.warnings],
        comparison=_merge_comparisons(comparisons) if comparisons else None,
    )


def _named(report: Report, label: str) -> Report:
    comparison = report.comparison and replace(
        report.comparison,
        cases=[replace(case, case=f"{case.case} [{label}]") for case in report.comparison.cases],
        warnings=[f"{label}: {warning}" for warning in report.comparison.warnings],
    )
    return replace(
        report,
        cases=[replace(case, case=f"{case.case} [{label}]") for case in report.cases],
        losses=[replace(loss, where=f"{label}: {loss.where}") for loss in report.losses],
        warnings=[f"{label}: {warning}" for warning in report.warnings],
        comparison=comparison,
    )


def _merge_comparisons(comparisons: Sequence[Comparison]) -> Comparison:
    return Comparison(
        verdict=worst(one.verdict for one in comparisons),
        cases=[case for one in comparisons for case in one.cases],
        warnings=[warning for one in comparisons for warning in one.warnings],
        only_regressions=comparisons[0].only_regressions,
    )
