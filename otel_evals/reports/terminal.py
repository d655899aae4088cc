"""Results for a person: one line a case, then what went wrong, then the totals."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from otel_evals.model.results import CaseResult, Report, RunResult, StepLine
from otel_evals.model.text import counted, printable
from otel_evals.reports import figures
from otel_evals.reports.findings import Kind, Problem, Way, problems, steps_around
from otel_evals.reports.layout import SIGNS, Layout, Tone, cells, clipped, inert, padded

_SECTIONS: tuple[tuple[str, tuple[Kind, ...], int], ...] = (
    ("", ("fail", "inconclusive"), 20),
    ("Runs that did not pass, in cases that did", ("tolerated",), 5),
    ("Warnings, which do not change the verdict", ("warn",), 10),
    ("For review, with otel-evals review", ("review",), 10),
)
"""A heading, the kinds of problem under it, and how many of them are shown at most."""
_SIGNS: dict[Kind, str] = {"fail": "✗", "inconclusive": "?", "tolerated": "·", "warn": "!", "review": "·"}
_TONES: dict[Kind, Tone] = {"fail": "fail", "inconclusive": "inconclusive", "warn": "inconclusive"}
_MOST_WAYS = 3
_WIDEST_TOOL = 28
_SETTING = ". To record it: "


def render(report: Report, layout: Layout, hints: Sequence[str] = ()) -> Iterator[str]:
    """The lines of the report. `hints` say what to do next."""
    found = [problems(case) for case in report.cases]
    yield from _overview(report.cases, found, layout)
    gravest_first = sorted(zip(report.cases, found, strict=True), key=lambda pair: pair[0].verdict != "fail")
    for heading, kinds, most in _SECTIONS:
        chosen = [[problem for problem in each if problem.kind in kinds] for _, each in gravest_first]
        yield from _section(heading, [each for each in chosen if each], most, layout)
    if report.comparison:
        from otel_evals.reports.comparison import as_text

        yield ""
        yield from map(inert, as_text(report.comparison).splitlines())
    for hint in hints:
        yield ""
        yield from layout.paragraphs(hint)
    yield ""
    yield from _closing(report, layout)


def explain(case: CaseResult, run: RunResult) -> str:
    """Why one run did not pass, in plain text: its blocking checks or, if they all passed, the others."""
    found = problems(replace(case, verdict=run.verdict), [run])
    blocking = [problem for problem in found if problem.check.severity == "block"]
    return "\n".join(_block(blocking or found, Layout(), set())) if found else ""


def _overview(cases: Sequence[CaseResult], found: list[list[Problem]], layout: Layout) -> Iterator[str]:
    rows = [_row(case, each) for case, each in zip(cases, found, strict=True)]
    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]
    widths[0] = min(widths[0], layout.width // 2)
    for holdout in (False, True):
        chosen = [(case, row) for case, row in zip(cases, rows, strict=True) if case.holdout == holdout]
        if holdout and chosen:
            yield from [""] * (len(chosen) < len(cases))
            yield layout.paint("Held out", "strong")
        for case, (name, *rest) in chosen:
            details = "  ".join(
                padded(text, width) for text, width in zip(rest, widths[1:], strict=True) if width
            )
            sign = layout.paint(SIGNS[case.verdict], case.verdict)
            yield inert(f"{sign} {padded(name, widths[0])}  {layout.paint(details.rstrip(), 'faint')}")


def _row(case: CaseResult, found: list[Problem]) -> tuple[str, ...]:
    warnings = sum(problem.runs for problem in found if problem.kind == "warn")
    reviews = sum(problem.runs for problem in found if problem.kind == "review")
    notes = [
        figures.needed_rate(case),
        counted(warnings, "warning") if warnings else "",
        f"{reviews:,} for review" if reviews else "",
    ]
    return (
        printable(case.case),
        figures.runs_passed(case),
        figures.pass_rate(case),
        ", ".join(filter(None, notes)),
    )


def _section(heading: str, by_case: list[list[Problem]], most: int, layout: Layout) -> Iterator[str]:
    if by_case and heading:
        yield ""
        yield layout.paint(heading, "strong")
    settings_told: set[str] = set()
    shown = 0
    for position, found in enumerate(by_case):
        if shown >= most:
            yield ""
            rest = counted(len(by_case) - position, "more case")
            yield from layout.paragraph(f"… and {rest}: see --html, --format json or --select", tone="faint")
            return
        yield ""
        yield from _block(found, layout, settings_told)
        shown += len(found)


def _block(found: list[Problem], layout: Layout, settings_told: set[str]) -> Iterator[str]:
    """One case's problems. Those that the same run shows are named after it once."""
    first = found[0]
    kind = "inconclusive" if first.kind == "fail" and first.case.verdict == "inconclusive" else first.kind
    name = printable(first.case.case)
    title = f"{layout.paint(_SIGNS[kind], _TONES.get(kind))} {layout.paint(name, 'strong')}"
    yield _with_aside(title, cells(name) + 2, first.place, layout)
    for problem, following in zip(found, [*found[1:], None], strict=True):
        yield from _message(problem, first, layout, settings_told)
        yield from _excerpt(problem.ways[0], layout)
        if following is None or len(problem.ways) > 1 or _runs(following.ways[0]) != _runs(problem.ways[0]):
            yield from layout.paragraph(_runs(problem.ways[0]), 4, "faint")
        yield from _other_ways(problem, layout)


def _message(problem: Problem, first: Problem, layout: Layout, settings_told: set[str]) -> Iterator[str]:
    """A setting that would mend many checks is told once."""
    message, _, setting = printable(problem.check.message).partition(_SETTING)
    undecided = problem.check.outcome == "inconclusive" and first.kind != "inconclusive"
    line = f" (line {problem.line})" if problem.line and problem.line != first.line else ""
    yield from layout.paragraph(f"{problem.check.rule}{line}: {'inconclusive: ' * undecided}{message}", 2)
    if setting and setting not in settings_told:
        settings_told.add(setting)
        yield from layout.paragraph(f"To record it: {setting}", 4)


def _runs(way: Way) -> str:
    return f"run {printable(way.run.id, 64)}" + (
        f" and {way.runs - 1:,} more like it" if way.runs > 1 else ""
    )


def _other_ways(problem: Problem, layout: Layout) -> Iterator[str]:
    for way in problem.ways[1:_MOST_WAYS]:
        yield from layout.paragraph(f"also: {printable(way.check.message).partition(_SETTING)[0]}", 4)
        yield from layout.paragraph(_runs(way), 6, "faint")
    if rest := sum(way.runs for way in problem.ways[_MOST_WAYS:]):
        yield from layout.paragraph(f"… and {counted(rest, 'more run')}", 4, "faint")


def _excerpt(way: Way, layout: Layout) -> Iterator[str]:
    lines = steps_around(way)
    if not lines:
        return
    digits = len(str(lines[-1].number))
    tools = [printable(line.tool, _WIDEST_TOOL) for line in lines]
    tool_width = max(map(cells, tools))
    for position, (line, tool) in enumerate(zip(lines, tools, strict=True)):
        if position and line.number > lines[position - 1].number + 1:
            yield layout.paint(f"    {'…':>{digits}}", "faint")
        text = f"{line.number:>{digits}}  {padded(tool, tool_width)}  {_detail(line)}".rstrip()
        if line.number in way.check.steps:
            span = f"span {printable(line.span_id, 36)}" if line.span_id else ""
            text = clipped(text, max(layout.width - 6 - len(span), digits + tool_width + 16))
            marked = f"  {layout.paint('▶', way.check.outcome)} {text}"
            yield _with_aside(marked, cells(text) + 4, span, layout)
        else:
            yield inert(f"    {clipped(text, layout.width - 4)}")


def _detail(line: StepLine) -> str:
    detail = printable(line.detail)
    return detail if line.status == "ok" else f"({line.status}) {detail}"


def _with_aside(text: str, used: int, aside: str, layout: Layout) -> str:
    """`text`, which takes `used` columns, then a faint note in the column for such notes."""
    if not aside:
        return inert(text)
    column = min(layout.width - cells(aside), max(layout.width - 42, 54))
    return inert(f"{text}{' ' * max(column - used, 2)}{layout.paint(aside, 'faint')}")


def _closing(report: Report, layout: Layout) -> Iterator[str]:
    if reliability := figures.pass_hat_k(report):
        yield from layout.paragraph("  ".join(reliability), tone="faint")
    headline = f"{SIGNS[report.verdict]} {figures.HEADLINES[report.verdict]}"
    yield from layout.paragraph(f"{headline}: {figures.totals(report)}", tone=report.verdict)
