"""Draws the runs of a checked round as they are read, and keeps what is needed to compare them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from otel_evals.model.redaction import Redaction
from otel_evals.model.results import CheckResult, Report, RunResult
from otel_evals.model.run import Run
from otel_evals.reports.html.comparison import Alignment, Outline, alignments, is_troubled
from otel_evals.reports.html.drawing import Drawing, Room, draw_prepared
from otel_evals.reports.html.outline import outline_of
from otel_evals.reports.html.prepared import PreparedRun
from otel_evals.reports.html.selection import interleaved


class Drawer:
    """Takes the runs with the ids `wanted` one by one, so that none of them has to stay in memory."""

    def __init__(
        self, report: Report | None, wanted: Collection[str], room: Room, redaction: Redaction
    ) -> None:
        self.drawings: list[Drawing] = []
        self._room = room
        self._redaction = redaction
        self._outlines: dict[str, Outline] = {}
        self._unpassed: dict[str, list[CheckResult]] = defaultdict(list)
        self._to_compare: set[str] = set()
        for case in report.cases if report and wanted else ():
            runs = [run for run in case.runs if run.id in wanted]
            for run in runs:
                self._unpassed[run.id] += [check for check in run.checks if check.outcome != "pass"]
            if any(map(is_troubled, runs)) and any(run.verdict == "pass" for run in runs):
                self._to_compare.update(run.id for run in runs)

    def add(self, run: Run) -> None:
        """Draws a run around what its checks point at, whichever cases they belong to."""
        checks = self._unpassed[run.id]
        steps, turns = interleaved(one.steps for one in checks), [one.turn for one in checks if one.turn]
        prepared = PreparedRun.of(run, self._redaction)
        self.drawings.append(draw_prepared(prepared, self._room, steps, turns))
        if run.id in self._to_compare and (outline := outline_of(prepared)):
            self._outlines[run.id] = outline

    def alignments(self, runs: Sequence[RunResult]) -> dict[str, list[Alignment]]:
        """Returns the alignments of the drawn runs among those of one case, by their ids."""
        return alignments(runs, self._outlines, self._room)
