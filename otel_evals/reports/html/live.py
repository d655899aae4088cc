"""Builds the page of `serve`: a document once, and then a frame of data whenever its view changes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from otel_evals.evaluate import JudgedRun
from otel_evals.model.redaction import Redaction
from otel_evals.model.results import Outcome, Report, RunResult, worst
from otel_evals.model.run import Run
from otel_evals.model.text import counted, printable
from otel_evals.replay import LeftOut
from otel_evals.reports.common import advice
from otel_evals.reports.common.problems import CaseStatus, crash, is_absent
from otel_evals.reports.html import document, page
from otel_evals.reports.html.cases import CaseView, case_view
from otel_evals.reports.html.document import Heading, LooseRun, Page
from otel_evals.reports.html.drawer import Drawer
from otel_evals.reports.html.drawing import Room
from otel_evals.reports.html.paths import Path, path_graph
from otel_evals.telemetry.losses import Loss

RunState = Outcome | Literal["pending", "unmatched", "unchecked"]
"""A run's worst verdict, or why it has none. It is `unchecked` if no case that is in use could take it."""

_FEED_PAGE, _LONGEST_FEED = 200, 5_000
_MOST_LISTED = 2_000
_MOST_WORDS = 20
_PASSING_TO_COMPARE = 5
_LONGEST_INPUT, _LONGEST_MESSAGE = 120, 220
_ROOM = Room(steps=1_000, characters=3_000_000)


class View(Struct, frozen=True, kw_only=True):
    """What a browser looks at. The fields are those of the fragment in its address."""

    case: str | None = None
    run: str | None = None
    tab: str = "run"
    words: tuple[str, ...] = ()
    only: str = ""
    most: int = _FEED_PAGE

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        most = query.get("most", "")
        return cls(
            case=query.get("case"),
            run=query.get("run"),
            tab=query.get("view", "run"),
            # The page shortens an id with an ellipsis, and people search for what they see.
            words=tuple(query.get("search", "").lower().replace("…", " ").split()[:_MOST_WORDS]),
            only=query.get("only", ""),
            most=min(int(most[:9]), _LONGEST_FEED) if most.isdecimal() else _FEED_PAGE,
        )

    @property
    def shows_feed(self) -> bool:
        return self.tab == "runs" or (self.case is None and self.run is None)


class ServerState(Struct, frozen=True, kw_only=True, rename="camel"):
    """What the receiver's process knows, and the checker's does not."""

    traces: str | None
    """The arguments with which another command reads the store."""
    grpc_port: int
    needs_token: bool
    has_received: bool
    refusing: str | None = None
    """Why data is being refused at this moment."""
    warnings: tuple[str, ...] = ()


class _CaseRow(Struct, frozen=True, gc=False):
    case: str
    verdict: Outcome
    message: str


class RunRow(Struct, frozen=True, gc=False):
    """A run as one row of the list of latest runs."""

    id: str
    time: float
    """When it arrived, in seconds since the epoch."""
    state: RunState
    steps: int
    turns: int
    agent: str
    input: str
    results: tuple[_CaseRow, ...]
    """The worst first."""

    @property
    def words(self) -> str:
        """The text that a search looks through."""
        results = (f"{one.case}\n{one.message}" for one in self.results)
        return "\n".join([self.id, self.agent, self.input, *results])

    def shown_as(self, state: RunState, case: str | None = None) -> Self:
        """Returns the row in its present state. A pending run's results may yet change, so none is shown."""
        shown = () if state == "pending" else (one for one in self.results if case in (None, one.case))
        return replace(self, state=state, results=tuple(shown))


class Feed(Struct, frozen=True):
    """The latest runs that fit a view, and how many of each state fit its case and its words."""

    rows: list[RunRow]
    counts: dict[str, int]


class Overview(Struct, frozen=True, kw_only=True):
    """The state of the whole store, which all views share."""

    report: Report | None
    """That of the settled runs, if there are cases."""
    losses: Sequence[Loss]
    paths: dict[str, Path]
    """That of each settled run by its id, the newest first."""
    by_state: Counter[str]
    pending_cases: set[str]
    unsettled_traces: int
    """Those that show signs of an agent, and may yet become a run or a loss."""
    unknown_group_by: str | None
    """The attribute of --group-by, if no run has it."""
    left_out: LeftOut
    redaction: Redaction


class Frame(Struct, frozen=True):
    """All that the page shows at one moment."""

    version: int
    heading: Heading
    data: bytes
    """A `_LivePage` as one line of JSON."""


class _LivePage(Page, kw_only=True, rename="camel"):
    title: str
    parts: dict[str, str]
    """The markup of the heading's parts, by the ids of their elements."""
    server: ServerState
    by_state: dict[str, int]
    pending_cases: list[str]
    is_behind: bool
    no_agent: str | None
    feed: Feed | None
    opened: RunRow | None


def run_row(run: Run, judged: JudgedRun | None, time: float, redaction: Redaction) -> RunRow:
    """Returns a run's row, as it stands once the run has settled."""
    results = sorted(
        (
            _CaseRow(printable(one.case), one.result.verdict, _first_problem(one.result))
            for one in judged.results
        )
        if judged
        else (),
        key=lambda one: ("fail", "inconclusive", "pass").index(one.verdict),
    )
    without: RunState = "unmatched" if judged and judged.unmatched else "unchecked"
    asked = "" if redaction.withholds else redaction.for_run(run).text(run.input or "", _LONGEST_INPUT)
    return RunRow(
        id=printable(run.id),
        time=time,
        state=worst(one.verdict for one in results) if results else without,
        steps=len(run.steps),
        turns=len(run.turns),
        agent=printable(redaction.name(run.agent or ""), 60),
        input=printable(" ".join(asked.split())),
        results=tuple(results),
    )


def live_document(frame: Frame | None) -> str:
    """Returns the page. With no frame, as while the checker is busy, it waits for its first event."""
    heading = frame.heading if frame else Heading(title="Connecting", totals="")
    return document.render(heading, [], frame.data.decode() if frame else "null", document.LIVE)


def live_frame(
    version: int,
    view: View,
    overview: Overview,
    server: ServerState,
    *,
    is_behind: bool,
    feed: Feed | None,
    opened: RunRow | None,
    read: Callable[[str], Run | None],
) -> Frame:
    """Returns the frame for one view. `read` gives a run by its id, and is called only for those shown."""
    report, redaction = overview.report, overview.redaction
    heading = _heading(overview, server, is_behind)
    found = page.ordered_cases(report) if report else []
    shown = _case_in_view(found, view, opened)
    listed = _listed(shown, overview, opened) if shown else []
    drawn = [opened.id] if opened and not view.shows_feed else []
    if drawn and view.tab == "compare":
        drawn += _passing_near(drawn[0], listed)
    runs = [run for run in map(read, drawn) if run]
    drawer = Drawer(report, {run.id for run in runs}, _ROOM, redaction)
    for run in runs:
        drawer.add(run)
    drawings = drawer.drawings
    if opened and opened.state == "pending":  # What is still to come is no gap.
        drawings = [replace(drawing, gaps=[], lacks=[], pending=True) for drawing in drawings]
    only_strays = overview.left_out.traces and not overview.by_state
    data = _LivePage(
        cases=[_case(one, listed if one is shown else [], overview, view, drawer) for one in found],
        loose=[LooseRun(opened.id)] if opened else [],
        drawings=drawings,
        content=not redaction.withholds,
        traces=server.traces,
        title=heading.title,
        parts=document.heading_parts(heading),
        server=server,
        by_state=overview.by_state,
        pending_cases=sorted(map(printable, overview.pending_cases)),
        is_behind=is_behind,
        no_agent=advice.no_agent(overview.left_out, redaction) if only_strays else None,
        feed=feed,
        opened=opened,
    )
    return Frame(version, heading, msgspec.json.encode(data))


def _heading(overview: Overview, server: ServerState, is_behind: bool) -> Heading:
    """Returns the report's heading, but never a green one while anything is unsettled."""
    report, pending, runs = overview.report, overview.by_state["pending"], overview.by_state.total()
    heading = page.report_heading(report) if report else page.unchecked_heading(runs, overview.losses)
    unsettled = [f"{counted(pending, 'run')} pending"] if pending else []
    if overview.unsettled_traces:
        unsettled.append(f"awaiting more of {counted(overview.unsettled_traces, 'trace')}")
    unsettled += ["still reading the store"] if is_behind else []
    warnings = list(server.warnings)
    if attribute := overview.unknown_group_by:
        unsettled.append(f"no run has {printable(attribute, 100)}")
        warnings.append(f"Cannot group by {attribute}: no span, log record or resource has it so far.")
    heading = replace(
        heading,
        totals="; ".join([heading.totals, *unsettled]),
        warnings=[*(printable(warning, 1000) for warning in warnings), *heading.warnings],
        left_out=[
            *page.withheld(not overview.redaction.withholds),
            *page.without_agent(overview.left_out.traces),
        ],
    )
    if report and unsettled and report.verdict != "fail":
        return replace(heading, verdict=None, title="Pending")
    if report and not (runs or server.has_received or overview.losses):
        return replace(heading, verdict=None, title="Waiting", totals="No run has arrived yet")
    return heading


def _case_in_view(found: Sequence[CaseStatus], view: View, opened: RunRow | None) -> CaseStatus | None:
    name = view.case or (opened.results[0].case if opened and opened.results else None)
    return next((status for status in found if printable(status.case.case) == name), None)


def _listed(status: CaseStatus, overview: Overview, opened: RunRow | None) -> list[RunResult]:
    """Returns the case's newest runs, the open one, the newest of each verdict, and rows with no run."""
    by_id = {printable(run.id): run for run in status.case.runs}
    newest_first = [by_id[run_id] for run_id in overview.paths if run_id in by_id]
    kept = {run.id for run in {run.verdict: run for run in reversed(newest_first)}.values()}
    return [
        run
        for rank, run in enumerate([*newest_first, *filter(is_absent, status.case.runs)])
        if rank < _MOST_LISTED or run.id in kept or (opened and printable(run.id) == opened.id)
    ]


def _passing_near(run_id: str, listed: Sequence[RunResult]) -> list[str]:
    """Returns passing runs to compare with: those just before the run, so that new ones change nothing."""
    at = next((at for at, run in enumerate(listed) if printable(run.id) == run_id), 0)
    nearest = (*listed[at + 1 :], *reversed(listed[:at]))
    return [printable(run.id) for run in nearest if run.verdict == "pass"][:_PASSING_TO_COMPARE]


def _case(
    status: CaseStatus, listed: Sequence[RunResult], overview: Overview, view: View, drawer: Drawer
) -> CaseView:
    comparison = overview.report.comparison if overview.report else None
    changes = comparison.cases if comparison else ()
    change = next((change for change in changes if change.case == status.case.case), None)
    taken = status.case.runs if listed and view.tab == "paths" else ()
    paths = path_graph([(run, overview.paths[printable(run.id)]) for run in taken if not is_absent(run)])
    return case_view(
        status, listed, change=change, trend=(), paths=paths, alignments=drawer.alignments(listed)
    )


def _first_problem(result: RunResult) -> str:
    checks = (check for check in (crash(result), *result.checks) if check and check.outcome != "pass")
    gravest = min(
        checks, key=lambda check: (check.severity != "block", check.outcome != "fail"), default=None
    )
    return printable(f"{gravest.rule}: {gravest.statement}", _LONGEST_MESSAGE) if gravest else ""
