"""Decides what goes on the page of a scan: its figures, and the example runs of each finding."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from otel_evals.evaluate import check_run
from otel_evals.model.redaction import Redaction
from otel_evals.model.results import CaseResult, CheckResult, RuleInfo, RunCounts, RunResult
from otel_evals.model.run import Run
from otel_evals.model.text import counted, printable
from otel_evals.reports import scan as scan_text
from otel_evals.reports.common import losses
from otel_evals.reports.common.figures import percent
from otel_evals.reports.common.problems import CaseStatus
from otel_evals.reports.html.cases import CaseView, case_view
from otel_evals.reports.html.document import REPORT, Heading, LooseRun, Page, render
from otel_evals.reports.html.drawing import Drawing, Room, draw
from otel_evals.reports.html.page import withheld, without_agent
from otel_evals.reports.html.paths import path_graph
from otel_evals.scan.findings import OUTLIER, built_in_cases
from otel_evals.scan.summary import FindingCount, Scan, Undecided

_SCAN = REPORT._replace(styles=(*REPORT.styles, "scan"), scripts=(*REPORT.scripts[:-1], "scan"))
_OUTLIER_RULE = RuleInfo(OUTLIER, "warn", OUTLIER, None)
_MOST_ROWS = 500
_MOST_WARNINGS = 50


class _FindingRow(Struct):
    name: str
    meaning: str
    runs: int
    share: str
    tone: str


class _ScanPage(Page, kw_only=True):
    """Each of `cases` is a finding, with its examples as its runs."""

    findings: list[_FindingRow]
    undecided: list[Undecided]
    groups: list[list[str]]
    tools: list[list[str]]


def render_scan(
    scan: Scan, runs: Callable[[Iterable[str]], Iterator[Run]], *, redaction: Redaction, traces: str | None
) -> str:
    """Returns the page. `runs` reads runs again by id, and `traces` are the paths as typed in a shell."""
    cases = {case.name: case for case in built_in_cases()}
    loose = list(dict.fromkeys(one.example for one in scan.undecided))
    wanted = {*loose, *(run_id for count in scan.findings for run_id in count.examples)}
    room = Room.shared_by(len(wanted))
    results: dict[tuple[str, str], RunResult] = {}
    drawings: list[Drawing] = []
    for run in runs(wanted):
        pointed: list[int] = []
        for count in (count for count in scan.findings if run.id in count.examples):
            case = cases.get(count.finding)
            result = check_run(case, run, redaction) if case else _as_outlier(count, run)
            results[count.finding, run.id] = result
            pointed += result.checks[0].steps
        drawings.append(draw(run, room, pointed, redaction=redaction))
    views = [
        _view(
            count,
            cases[count.finding].checks[0].info if count.finding in cases else _OUTLIER_RULE,
            [results[count.finding, run_id] for run_id in count.examples],
        )
        for count in scan.findings
    ]
    page = _ScanPage(
        cases=views,
        loose=[LooseRun(printable(run_id)) for run_id in loose],
        drawings=drawings,
        content=not redaction.withholds,
        traces=traces,
        findings=[_row(count, scan) for count in scan.findings],
        undecided=[replace(one, example=printable(one.example)) for one in scan.undecided],
        groups=scan_text.group_rows(scan.by or "", scan.groups[:_MOST_ROWS]),
        tools=scan_text.tool_rows(scan.tools[:_MOST_ROWS]),
    )
    return render(_heading(scan, page.content), views, msgspec.json.encode(page).decode(), _SCAN)


def _heading(scan: Scan, content: bool) -> Heading:
    unlisted = ((len(scan.tools) - _MOST_ROWS, "tool"), (len(scan.groups) - _MOST_ROWS, "group"))
    return Heading(
        title="Scan",
        totals=scan_text.totals(scan),
        losses_heading=scan_text.LOSSES_HEADING,
        losses=losses.lines_of(scan.losses),
        warnings=scan.warnings[:_MOST_WARNINGS],
        left_out=[
            *withheld(content),
            *without_agent(scan.traces_without_agent),
            *(f"Only the JSON output lists {counted(rest, noun)}." for rest, noun in unlisted if rest > 0),
        ],
    )


def _row(count: FindingCount, scan: Scan) -> _FindingRow:
    tone = "warn" if count.finding == OUTLIER else "fail"
    return _FindingRow(count.finding, count.meaning, count.runs, percent(count.runs / scan.runs), tone)


def _as_outlier(count: FindingCount, run: Run) -> RunResult:
    message = count.messages[count.examples.index(run.id)]
    return RunResult(run.id, "fail", (CheckResult(OUTLIER, "warn", "fail", message, ()),))


def _view(count: FindingCount, rule: RuleInfo, results: list[RunResult]) -> CaseView:
    case = CaseResult(
        case=count.finding, verdict="fail", counts=RunCounts(0, count.runs, 0), rules=(rule,), runs=results
    )
    view = case_view(CaseStatus(case, "fail", []), results, change=None, trend=(), paths=path_graph([]))
    return replace(view, reason=f"{counted(count.runs, 'run')} {count.meaning}")
