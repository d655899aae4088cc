"""Writes a short summary in Markdown, for a pull request or a job."""

from collections.abc import Iterator, Sequence

from otel_evals.model.results import Report
from otel_evals.model.text import counted, printable
from otel_evals.model.variants import Variant
from otel_evals.reports.common import figures, losses, matrix
from otel_evals.reports.common.code_spans import cell, fenced
from otel_evals.reports.common.explanation import block
from otel_evals.reports.common.layout import Layout, inert
from otel_evals.reports.common.problems import CaseStatus, ProblemKind, case_statuses, gravest_first
from otel_evals.reports.comparison import as_markdown
from otel_evals.reports.context import NO_CONTEXT, ReportContext

_SIGNS = {"pass": "✅", "fail": "❌", "inconclusive": "❔", "excused": "➖"}
_MOST_ROWS, _MOST_BLOCKS, _MOST_WARNINGS = 25, 10, 5
# Three such sections, the losses, the tables and the comparison fit in a comment's 65,536 characters.
_LONGEST_SECTION = 10_000


def render(report: Report, context: ReportContext = NO_CONTEXT) -> str:
    """Returns the summary, which fits in a GitHub comment."""
    found = gravest_first(case_statuses(report))
    parts = [f"### {_SIGNS[report.verdict]} otel-evals: {figures.HEADLINES[report.verdict].lower()}"]
    parts.append(" · ".join([figures.totals(report), *figures.pass_hat_k(report)]))
    if report.losses:
        parts += f"**{losses.heading(report)}**", fenced("\n".join(losses.lines(report)))
    parts += _variants(context.variants)
    parts += _table("Case", [status for status in found if not status.case.holdout])
    parts += _table("Held-out case", [status for status in found if status.case.holdout])
    parts += _explained(found, ("fail", "inconclusive"))
    if report.comparison:
        parts.append(as_markdown(report.comparison))
    parts += _folded("Warnings", _explained(found, ("warn",)))
    parts += _folded("For review", _explained(found, ("review",)))
    parts += _notes(report)
    return inert("\n\n".join(parts)) + "\n"


def _variants(variants: Sequence[Variant]) -> Iterator[str]:
    if not variants:
        return
    rows = [("", *matrix.HEADINGS), ("---", "---", *["---:"] * (len(matrix.HEADINGS) - 1))]
    rows += [(_SIGNS[state], cell(name), *rest) for state, (name, *rest) in matrix.rows(variants)]
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield matrix.CAPTION


def _table(heading: str, found: Sequence[CaseStatus]) -> Iterator[str]:
    if not found:
        return
    rows = [f"| | {heading} | Runs | Pass rate (95% interval) | |", "| --- | --- | --- | --- | --- |"]
    for status in found[:_MOST_ROWS]:
        case = status.case
        name = cell(printable(case.case, 100))
        sign = _SIGNS["excused" if status.excused else status.verdict]
        cells = (sign, name, figures.runs_passed(case), figures.pass_rate(case), figures.notes(status))
        rows.append(f"| {' | '.join(cells)} |")
    yield "\n".join(rows)
    if rest := [status.case for status in found[_MOST_ROWS:]]:
        yield f"And {counted(len(rest), 'more case')}: {figures.tally(figures.case_counts(rest))}."


def _explained(found: Sequence[CaseStatus], kinds: Sequence[ProblemKind]) -> list[str]:
    chosen = [(status.case, each) for status in found if (each := status.of_kind(*kinds))]
    shown_settings: set[str] = set()
    blocks: list[str] = []
    room = _LONGEST_SECTION
    for case, problems in chosen[:_MOST_BLOCKS]:
        text = "\n".join(block(case, problems, Layout(wraps=True), shown_settings))
        if blocks and len(text) > room:
            break
        blocks.append(text if len(text) <= room else f"{text[:room]}…")
        room -= len(text)
    if len(chosen) > len(blocks):
        blocks.append(f"… and {counted(len(chosen) - len(blocks), 'more case')}")
    return [fenced("\n\n".join(blocks))] if blocks else []


def _folded(summary: str, parts: Sequence[str]) -> list[str]:
    return [f"<details><summary>{summary}</summary>", *parts, "</details>"] if parts else []


def _notes(report: Report) -> Iterator[str]:
    if report.unmatched_runs:
        yield f"Not checked: {counted(len(report.unmatched_runs), 'run')} with no case."
    if report.warnings:
        shown = "\n".join(printable(warning, 300) for warning in report.warnings[:_MOST_WARNINGS])
        yield from _folded(counted(len(report.warnings), "note"), [fenced(shown)])
