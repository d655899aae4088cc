"""Loads a baseline, and compares a report with it."""

import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from otel_evals.errors import OtelEvalsError
from otel_evals.history.comparing import compare
from otel_evals.history.summary import summarize
from otel_evals.model.comparison import DRIFT_TOLERANCE, Comparison
from otel_evals.model.results import Report, verdict_despite, worst
from otel_evals.model.text import listed, printable
from otel_evals.model.variants import MatrixReport, label_of, merge_variants

_ADVICE = "Save one with `otel-evals check --format json`"


class _Head(Struct):
    version: int
    variants: msgspec.Raw = msgspec.Raw()


def load_report(path: str | Path) -> Report:
    """Reads a saved report. That of a matrix is returned with its variants merged."""
    saved = load_baseline(path)
    return merge_variants(saved.variants) if isinstance(saved, MatrixReport) else saved


def load_baseline(path: str | Path) -> Report | MatrixReport:
    """Reads what `--format json` printed, in whichever encoding the shell saved it."""
    try:
        data = Path(path).read_bytes()
        text = data.decode(json.detect_encoding(data))
        if not text.strip():
            raise OtelEvalsError(
                f"{path}: the report is empty. Redirecting a command's output to its own baseline empties it"
            )
        head = msgspec.json.decode(text, type=_Head)
        if head.version > 1:
            raise OtelEvalsError(f"{path}: a newer otel-evals wrote this report (version {head.version})")
        saved: Report | MatrixReport = msgspec.json.decode(
            text, type=MatrixReport if head.variants else Report
        )
    except OSError as error:
        raise OtelEvalsError(f"{path}: {error.strerror}. {_ADVICE}") from error
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise OtelEvalsError(f"{path}: not a report ({printable(str(error), 200)}). {_ADVICE}") from error
    reports = [one.report for one in saved.variants] if isinstance(saved, MatrixReport) else [saved]
    for case in (case for report in reports for case in report.cases):
        uneven = any(len(run.checks) != len(case.rules) for run in case.runs)
        if uneven or min(msgspec.structs.astuple(case.counts)) < 0 or case.counts.total != len(case.runs):
            raise OtelEvalsError(f"{path}: the runs of {printable(case.case)} do not add up. {_ADVICE}")
    return saved


def baseline_for(saved: Report | MatrixReport, values: Mapping[str, str]) -> Report:
    """Returns the report that the round with these values of a matrix is compared with."""
    if isinstance(saved, Report):
        return saved
    for variant in saved.variants:
        if variant.values == values:
            return variant.report
    known = listed([label_of(variant.values) for variant in saved.variants])
    wanted = f"has no variant {label_of(values)}" if values else "is that of a matrix, and this round is not"
    raise OtelEvalsError(f"the baseline {wanted}. Its variants are: {known}")


def apply_baseline(
    report: Report,
    baseline: Report,
    *,
    only_regressions: bool,
    left_out: Collection[str] = (),
    drift_tolerance: float = DRIFT_TOLERANCE,
) -> Report:
    """Returns the report with its comparison, and with the verdicts that follow from it.

    `left_out` names the cases that exist but were not selected. Any other case that only the baseline
    holds is gone, which is inconclusive. A known failure keeps its verdict: see `Comparison.excused`.
    """
    baseline = replace(baseline, cases=[case for case in baseline.cases if case.case not in left_out])
    without_losses = replace(summarize(report), losses=())  # The report names them itself.
    comparison = compare(summarize(baseline), without_losses, drift_tolerance)
    comparison = replace(comparison, only_regressions=only_regressions)
    regressions = {case.case: case.verdict for case in comparison.cases}
    cases = [replace(case, verdict=worst((case.verdict, regressions[case.case]))) for case in report.cases]
    verdict = comparison.verdict if only_regressions else worst((report.verdict, comparison.verdict))
    return replace(
        report,
        verdict=verdict_despite(verdict, report.losses, allowed=report.losses_allowed),
        cases=cases,
        warnings=[*report.warnings, *_warnings(comparison)],
        comparison=comparison,
    )


def _warnings(comparison: Comparison) -> Iterator[str]:
    for case in comparison.cases:
        if case.change == "gone":
            yield printable(
                f"{case.case} is in the baseline but was not checked. If it is retired, save a new one"
            )
        if case.change == "changed":
            yield printable(f"{case.case} was edited, so the baseline no longer guards it. Save a new one")
        yield from (printable(f"{case.case}: {rise}") for rise in case.rises)
        for drift in case.drifts:
            if not drift.blocking:
                yield printable(f"{case.case}: {drift.rule} drifted from {drift.before:g} to {drift.after:g}")
