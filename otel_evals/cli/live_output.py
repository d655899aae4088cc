"""What `serve` shows while it runs: verdicts as they come, and the page."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from otel_evals.cases.case import Case
from otel_evals.cli import console
from otel_evals.errors import OtelEvalsError
from otel_evals.evaluate import Evaluator, JudgedRun
from otel_evals.model.redaction import Redaction
from otel_evals.model.results import CaseResult, RunCounts
from otel_evals.model.run import Run
from otel_evals.model.text import printable
from otel_evals.replay import Replay
from otel_evals.reports.common.layout import SIGNS, Layout, inert
from otel_evals.reports.terminal import explain
from otel_evals.trajectory import Reading
from otel_evals.watch.checker import Verdict

_MOST_RUNS_WITHOUT_CASES = 200


class Announcer:
    """With `aside`, verdicts go to standard error, and standard output is left to the JSON report."""

    def __init__(self, cases: Sequence[Case], *, aside: bool) -> None:
        self._aside = aside
        self._cases = {
            case.name: CaseResult(
                case=case.name,
                verdict="inconclusive",
                counts=RunCounts(0, 0, 0),
                file=case.file,
                line=case.line,
                rules=tuple(check.info for check in case.checks),
            )
            for case in cases
        }

    def __call__(self, verdicts: Iterator[Verdict]) -> None:
        layout = Layout() if self._aside else console.layout()
        lines = (line for verdict in verdicts for line in self._lines(verdict, layout))
        if self._aside:
            for line in lines:
                console.write_aside(f"{line}\n")
        else:
            console.write(lines)

    def _lines(self, verdict: Verdict, layout: Layout) -> Iterator[str]:
        run = verdict.run
        subject = f"run {run.id}"
        if verdict.corrects == (run.id,):
            subject += " (corrected after late spans)"
        elif verdict.corrects:
            subject += f" (corrects {', '.join(verdict.corrects)} after late spans)"
        if run.unmatched or (verdict.corrects and not run.results):
            yield inert(printable(f"· no case  {subject}"))
        for checked in run.results:
            result = checked.result
            outcome = layout.paint(f"{SIGNS[result.verdict]} {result.verdict}", result.verdict)
            yield f"{outcome}  {inert(printable(f'{checked.case}  {subject}'))}"
            if result.verdict != "pass" or any(check.outcome == "fail" for check in result.checks):
                yield from (f"  {line}" for line in explain(self._cases[checked.case], result).splitlines())


class LivePage:
    """The HTML report of the store as it stands. It is drawn again only when the store has changed."""

    def __init__(
        self, folder: Path, evaluator: Evaluator | None, reading: Reading, *, redaction: Redaction
    ) -> None:
        self._folder = folder
        self._evaluator = evaluator
        self._reading = reading
        self._redaction = redaction
        self._sizes: dict[str, int] | None = None
        self._page = ""
        self._stopped = False

    def stop(self) -> None:
        """Give up a drawing under way on another thread, which the receiver would have to wait for."""
        self._stopped = True

    def render(self) -> str:
        sizes = {}
        for path in self._folder.rglob("[!.]*"):
            with suppress(OSError):
                sizes[str(path)] = path.stat().st_size
        if sizes != self._sizes:
            traces = [str(self._folder)] if sizes else []
            with Replay(traces, self._reading, jobs=1, progress=lambda *_: self._halt_if_stopped()) as replay:
                self._page = self._draw(replay)
            self._sizes = sizes
        return self._page

    def _draw(self, replay: Replay) -> str:
        from otel_evals.reports.html import render_report, render_runs

        def runs(ids: Iterable[str]) -> Iterator[Run]:
            return map(self._unless_stopped, replay.runs(ids))

        if (evaluator := self._evaluator) is None:
            latest = replay.map(lambda run: self._unless_stopped(run).id)[-_MOST_RUNS_WITHOUT_CASES:]
            return render_runs(list(runs(latest)), redaction=self._redaction)
        report = evaluator.report(
            replay.map(lambda run: _unasked(evaluator.judge(self._unless_stopped(run)))),
            warnings=replay.warnings,
            traces_without_agent=replay.left_out.traces,
        )
        return render_report(report, runs, trends={}, redaction=evaluator.redaction)

    def _unless_stopped(self, run: Run) -> Run:
        self._halt_if_stopped()
        return run

    def _halt_if_stopped(self) -> None:
        if self._stopped:
            raise OtelEvalsError("The receiver is stopping.")


def _unasked(run: JudgedRun) -> JudgedRun:
    """Reloading a page must not spend money on the judge."""
    return replace(run, results=tuple(replace(checked, questions=()) for checked in run.results))
