"""Writes results for a person: one line a case, then what went wrong, then the totals."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from otel_evals.model.results import CaseResult, Report, RunResult
from otel_evals.model.text import counted, printable
from otel_evals.model.variants import Variant
from otel_evals.reports.common import figures, losses, matrix
from otel_evals.reports.common.explanation import block
from otel_evals.reports.common.layout import SIGNS, Layout, cells, inert, padded
from otel_evals.reports.common.problems import CaseStatus, ProblemKind, case_statuses, gravest_first, problems
from otel_evals.reports.comparison import as_text
from otel_evals.reports.context import NO_CONTEXT, ReportContext

# A heading, the kinds of problem under it, and about how many of them are shown.
_SECTIONS: tuple[tuple[str, tuple[ProblemKind, ...], int], ...] = (
    ("", ("fail", "inconclusive"), 20),
    ("Tolerated by min_pass_rate or the baseline", ("tolerated",), 5),
    ("Warnings, which do not change the verdict", ("warn",), 10),
    ("For review, with otel-evals review", ("review",), 10),
)


def render(report: Report, context: ReportContext = NO_CONTEXT) -> str:
    """Returns the report as `check` prints it."""
    return "".join(f"{line}\n" for line in _lines(report, context))


def _lines(report: Report, context: ReportContext) -> Iterator[str]:
    layout = context.layout
    found = case_statuses(report)
    yield from _overview(found, layout)
    if report.losses:
        yield ""
        yield layout.paint(losses.heading(report), "strong" if report.losses_allowed else "inconclusive")
        yield from (wrapped for line in losses.lines(report) for wrapped in layout.paragraph(line, 2))
    shown_settings: set[str] = set()
    for heading, kinds, most in _SECTIONS:
        yield from _section(heading, gravest_first(found), kinds, most, layout, shown_settings)
    if report.comparison:
        yield ""
        yield from map(inert, as_text(report.comparison).splitlines())
    if context.variants:
        yield ""
        yield from _variants(context.variants, layout)
    for hint in context.hints:
        yield ""
        yield from layout.paragraphs(hint)
    yield ""
    if reliability := figures.pass_hat_k(report):
        yield from layout.paragraph("  ".join(reliability), tone="faint")
    headline = f"{SIGNS[report.verdict]} {figures.HEADLINES[report.verdict]}"
    yield from layout.paragraph(f"{headline}: {figures.totals(report)}", tone=report.verdict)


def explain(case: CaseResult, run: RunResult) -> str:
    """Returns why one run did not pass: its blocking checks or, if they all passed, the others."""
    found = problems(case, [run], run.verdict)
    shown = [problem for problem in found if problem.check.severity == "block"] or found
    return "\n".join(block(replace(case, verdict=run.verdict), shown, Layout(), set())) if shown else ""


def _variants(variants: Sequence[Variant], layout: Layout) -> Iterator[str]:
    rows = matrix.rows(variants)
    widths = [
        max(map(cells, column)) for column in zip(matrix.HEADINGS, *(row for _, row in rows), strict=True)
    ]

    def aligned(row: Sequence[str]) -> str:
        numbers = (text.rjust(width) for text, width in zip(row[1:], widths[1:], strict=True))
        return inert("  ".join([padded(row[0], widths[0]), *numbers]))

    yield layout.paint(f"  {aligned(matrix.HEADINGS)}", "strong")
    yield from (f"{_sign(state, layout)} {aligned(row)}" for state, row in rows)
    yield from layout.paragraph(matrix.CAPTION, 2, "faint")


def _sign(state: matrix.VariantState, layout: Layout) -> str:
    return "·" if state == "excused" else layout.paint(SIGNS[state], state)


def _overview(found: Sequence[CaseStatus], layout: Layout) -> Iterator[str]:
    rows = [
        (
            printable(each.case.case),
            figures.runs_passed(each.case),
            figures.pass_rate(each.case),
            figures.notes(each),
        )
        for each in found
    ]
    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]
    lines: dict[bool, list[str]] = {False: [], True: []}
    for status, (name, *rest) in zip(found, rows, strict=True):
        columns = (padded(text, width) for text, width in zip(rest, widths[1:], strict=True) if width)
        details = layout.paint("  ".join(columns).rstrip(), "faint")
        sign = _sign("excused" if status.excused else status.verdict, layout)
        name = padded(name, min(widths[0], layout.width // 2))
        lines[status.case.holdout].append(inert(f"{sign} {name}  {details}"))
    yield from lines[False]
    if lines[True]:
        yield from [""] if lines[False] else []
        yield layout.paint("Held out", "strong")
        yield from lines[True]


def _section(
    heading: str,
    found: Sequence[CaseStatus],
    kinds: Sequence[ProblemKind],
    most: int,
    layout: Layout,
    shown_settings: set[str],
) -> Iterator[str]:
    chosen = [(status.case, each) for status in found if (each := status.of_kind(*kinds))]
    if chosen and heading:
        yield ""
        yield layout.paint(heading, "strong")
    shown = 0
    for position, (case, each) in enumerate(chosen):
        yield ""
        if shown >= most:
            rest = counted(len(chosen) - position, "more case")
            yield from layout.paragraph(f"… and {rest}: see --html, --format json or --select", tone="faint")
            return
        yield from block(case, each, layout, shown_settings)
        shown += len(each)
