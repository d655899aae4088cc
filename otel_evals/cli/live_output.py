"""Prints each run's verdict as it settles while `serve` runs."""

from collections.abc import Iterator, Sequence

from otel_evals.cli import console
from otel_evals.evaluate import Evaluator
from otel_evals.model.results import CaseResult
from otel_evals.model.text import counted, printable
from otel_evals.reports.common.layout import SIGNS, Layout, inert
from otel_evals.reports.terminal import explain
from otel_evals.watch.checker import SettledRun


def announce(settled: Sequence[SettledRun], evaluator: Evaluator, *, aside: bool) -> None:
    """Prints verdicts. With `aside` they go to standard error, since standard output is for a report."""
    layout = Layout() if aside else console.layout()
    cases = {case.case: case for case in evaluator.report([]).cases}
    lines = [line for one in settled for line in _lines(one, cases, layout)]
    if aside:
        console.write_aside("".join(f"{line}\n" for line in lines))
    else:
        console.write(lines)


def _lines(settled: SettledRun, cases: dict[str, CaseResult], layout: Layout) -> Iterator[str]:
    run = settled.run
    remarks = [counted(settled.turns, "turn")] if settled.turns > 1 else []
    if settled.corrects:
        remarks.append(
            "corrected" if settled.corrects == (run.id,) else f"corrects {', '.join(settled.corrects)}"
        )
    subject = f"run {run.id} ({', '.join(remarks)})" if remarks else f"run {run.id}"
    if run.unmatched or (settled.corrects and not run.results):
        yield inert(printable(f"· no case  {subject}"))
    for checked in run.results:
        result = checked.result
        outcome = layout.paint(f"{SIGNS[result.verdict]} {result.verdict}", result.verdict)
        yield f"{outcome}  {inert(printable(f'{checked.case}  {subject}'))}"
        if result.verdict != "pass" or any(check.outcome == "fail" for check in result.checks):
            yield from (f"  {line}" for line in explain(cases[checked.case], result).splitlines())
