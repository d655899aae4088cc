"""Decides what goes on the page, for a checked round and for runs with no cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from msgspec.structs import replace

from otel_evals.history import reading
from otel_evals.history.reading import TrendPoint
from otel_evals.model.redaction import Redaction
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.model.text import counted, printable
from otel_evals.model.variants import Variant
from otel_evals.reports.common import figures, losses, matrix
from otel_evals.reports.common.problems import CaseStatus, case_statuses, gravest_first
from otel_evals.reports.context import ReportContext
from otel_evals.reports.html import selection
from otel_evals.reports.html.cases import case_view
from otel_evals.reports.html.document import Heading, LooseRun, MatrixTable, Page, document
from otel_evals.reports.html.drawer import Drawer
from otel_evals.reports.html.drawing import Room, draw
from otel_evals.reports.html.paths import Path, path_graph, path_of, tools_on
from otel_evals.telemetry.losses import Loss, merge_losses

_MOST_WARNINGS = 50
_ROUNDS_IN_TREND = 30


def render(report: Report, context: ReportContext) -> str:
    """Returns the page of a round, with each case's trend if there is a history."""
    names = [case.case for case in report.cases]
    trends = reading.trends(context.history, names, _ROUNDS_IN_TREND) if context.history else {}
    return render_report(
        report,
        context.runs,
        trends=trends,
        redaction=context.redaction,
        traces=context.traces,
        variants=context.variants,
    )


def render_report(
    report: Report,
    runs: Callable[[Iterable[str]], Iterator[Run]],
    *,
    trends: Mapping[str, Sequence[TrendPoint]],
    redaction: Redaction,
    traces: str | None = None,
    variants: Sequence[Variant] = (),
) -> str:
    """Returns the page of a round. `runs` reads runs again by id, and is called once for a bounded number."""
    found = ordered_cases(report)
    drawn = selection.to_draw(found, report.unmatched_runs)
    samples = selection.for_paths(found)
    sampled = {run.id for sample in samples for run in sample}
    drawer = Drawer(report, drawn, Room.shared_by(len(drawn)), redaction)
    paths: dict[str, Path] = {}
    for run in runs(drawn | sampled):
        if run.id in drawn:
            drawer.add(run)
        paths[run.id] = path_of(run)

    changes = {change.case: change for change in report.comparison.cases} if report.comparison else {}
    cases = [
        case_view(
            status,
            listed,
            change=changes.get(status.case.case),
            trend=trends.get(status.case.case, ()),
            paths=path_graph([(run, paths[run.id]) for run in sample if run.id in paths]),
            alignments=drawer.alignments(listed),
        )
        for status, listed, sample in zip(
            found, selection.to_list(found, drawn | sampled), samples, strict=True
        )
    ]
    unmatched = [LooseRun(printable(run_id)) for run_id in report.unmatched_runs[: selection.MOST_LISTED]]
    page = Page(
        cases=cases,
        loose=unmatched,
        drawings=drawer.drawings,
        content=not redaction.withholds,
        traces=traces,
        called=_by_tools((run_id, tools_on(path)) for run_id, path in paths.items()),
    )
    every = report.summary.runs.total + len(report.unmatched_runs)
    left_out = [*_left_out(page, every, len(report.unmatched_runs))]
    left_out += without_agent(report.summary.traces_without_agent)
    table = MatrixTable(matrix.HEADINGS, matrix.rows(variants), matrix.CAPTION) if variants else None
    return document(replace(report_heading(report), left_out=left_out, matrix=table), page)


def report_heading(report: Report) -> Heading:
    """Returns a round's verdict, totals, losses and warnings."""
    return Heading(
        verdict=report.verdict,
        title=figures.HEADLINES[report.verdict],
        totals=figures.totals(report),
        facts=_facts(report),
        losses_heading=losses.heading(report),
        losses=losses.lines(report),
        warnings=_first_warnings(report.warnings + (report.comparison.warnings if report.comparison else [])),
    )


def ordered_cases(report: Report) -> list[CaseStatus]:
    """Returns the cases in the order that the page lists them."""
    return gravest_first(sorted(case_statuses(report), key=_worst_first))


def render_runs(
    runs: Iterable[Run],
    *,
    redaction: Redaction,
    traces: str | None = None,
    lost: Sequence[Loss] = (),
    warnings: Sequence[str] = (),
) -> str:
    """Returns the page of runs that were not checked against any case."""
    remaining = iter(runs)
    first = list(islice(remaining, selection.MOST_DRAWN))
    room = Room.shared_by(len(first))
    drawings = [draw(run, room, (), redaction=redaction) for run in first]
    loose, tools = [], []
    for run in islice(chain(first, remaining), selection.MOST_LISTED):
        loose.append(LooseRun(printable(run.id), _about(run, redaction)))
        called = sorted({step.tool for step in run.steps})
        tools.append((run.id, [printable(redaction.name(tool), 60) for tool in called]))
    every = len(loose) + sum(1 for _ in remaining)
    page = Page(
        cases=[],
        loose=loose,
        drawings=drawings,
        content=not redaction.withholds,
        traces=traces,
        called=_by_tools(tools),
    )
    heading = unchecked_heading(every, lost)
    left_out = list(_left_out(page, every, every))
    return document(replace(heading, warnings=_first_warnings(warnings), left_out=left_out), page)


def unchecked_heading(runs: int, lost: Sequence[Loss]) -> Heading:
    """Returns the heading for so many runs with no cases."""
    return Heading(
        title="Runs",
        totals=f"{counted(runs, 'run')}, not checked against any case",
        losses_heading="Lost evidence",
        losses=losses.lines_of(merge_losses(lost)),
    )


def _worst_first(status: CaseStatus) -> tuple[bool, float, bool]:
    """Orders cases of one verdict: regressions first, then the lowest pass rate, then any warning."""
    counts = status.case.counts
    return status.change not in ("broke", "fell"), counts.passed / (counts.total or 1), not status.problems


def _by_tools(runs: Iterable[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """Groups the ids of runs by the tools that each called, since most share theirs with many others."""
    ids = defaultdict(list)
    for run_id, tools in runs:
        ids["\n".join(tools)].append(printable(run_id))
    return ids


def _about(run: Run, redaction: Redaction) -> str:
    name = redaction.text(run.label) or redaction.name(run.agent)
    turns = counted(len(run.turns), "turn") if len(run.turns) > 1 else ""
    parts = [printable(name, 60) if name else "", turns, counted(len(run.steps), "step")]
    return " · ".join(filter(None, [*parts, "" if run.complete else "incomplete"]))


def _facts(report: Report) -> list[str]:
    models = ", ".join(printable(model, 60) for model in report.summary.models[:5])
    return [*figures.pass_hat_k(report), *([models] if models else [])]


def _first_warnings(warnings: Sequence[str]) -> list[str]:
    shown = [printable(warning, 1000) for warning in warnings[:_MOST_WARNINGS]]
    if rest := len(warnings) - len(shown):
        shown.append(f"The JSON output has {rest:,} more.")
    return shown


def _left_out(page: Page, runs: int, loose: int) -> Iterator[str]:
    yield from withheld(page.content)
    if len(page.drawings) < runs:
        order = "each kind of failure first" if page.cases else "the first that were read"
        yield f"Steps are drawn for {len(page.drawings):,} of {counted(runs, 'run')}: {order}."
    unlisted = sum(case.counts.total - len(case.runs) for case in page.cases) + loose - len(page.loose)
    if unlisted:
        yield f"Not listed: {counted(unlisted, 'run')}. The JSON output has them all."
    if long := sum(len(drawing.steps) < drawing.step_count for drawing in page.drawings):
        yield f"Only some steps are drawn of {counted(long, 'long run')}."
    if cut := sum(drawing.shortened for drawing in page.drawings):
        yield f"Long texts are shortened in {counted(cut, 'run')}."


def withheld(content: bool) -> Iterator[str]:
    """Yields the notice for `--no-content`, unless the page has content."""
    if not content:
        yield "Prompts, arguments, results, answers and error texts are withheld (--no-content)."


def without_agent(traces: int) -> Iterator[str]:
    """Yields the notice for so many traces that gave no run, if there are any."""
    if traces:
        yield f"{counted(traces, 'trace')} had no agent, model or tool span."
