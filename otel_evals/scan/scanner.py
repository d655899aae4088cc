"""Applies the built-in cases to one run, in any process, and keeps only what the summary needs of it."""

from array import array
from collections import Counter
from collections.abc import Hashable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

from msgspec import Struct

from otel_evals.evaluate.run_filter import ALL_RUNS, RunFilter, is_real_time, values_under
from otel_evals.model.redaction import MASK_SECRETS, Redaction
from otel_evals.model.run import Run
from otel_evals.model.text import as_text, printable
from otel_evals.rules.base import PASSED, Finding
from otel_evals.scan.findings import built_in_cases

NAMED_SPLITS = ("model", "agent", "day")
"""What `--by` takes besides an attribute's key."""
UNSETTLED = "the trace does not settle it"
"""The reason for a doubt that is not for want of one kind of evidence."""

_T = TypeVar("_T", bound=Hashable)

_LONGEST_NAME = 100
_REASONS = {
    "no definitions": "the tools' definitions were not recorded",
    "no arguments": "a call's arguments were not recorded in full",
    "no results": "a call's result was not recorded in full",
    "no input": "a message of the user was not recorded in full",
    "no output": "an answer was not recorded",
    "no tools": "a call was asked for, but never seen to run",
    "masked": "an answer was masked or cut",
}


class Doubt(NamedTuple):
    """Why a finding could be neither made nor ruled out, in words that many runs share."""

    finding: str
    reason: str
    setting: str | None


class Traits(NamedTuple):
    """What many runs have in common. Equal ones are one object, so that a run takes little memory."""

    group: str | None
    like: tuple[str | None, str | None]
    """Its agent and its label. Only runs that agree in these are compared for outliers."""
    doubts: tuple[Doubt, ...]


class ScannedRun(Struct, frozen=True, gc=False):
    """All that is kept of a run. What was not recorded is None."""

    id: str
    traits: Traits
    found: tuple[tuple[str, str], ...]
    """Each finding, with its redacted message."""
    turns: int
    steps: int
    tokens: int | None
    seconds: float | None
    tools: tuple[str, ...]
    tool_figures: bytes
    """Three doubles for each of `tools`: its calls, its errors and its seconds."""

    def tool_use(self) -> list[tuple[str, int, int, float]]:
        """Returns each tool with its calls, errors and seconds."""
        figures = array("d", self.tool_figures)
        return list(
            zip(self.tools, map(int, figures[::3]), map(int, figures[1::3]), figures[2::3], strict=True)
        )


class Scanner(Struct, frozen=True, kw_only=True):
    """What to scan for. It is sent to worker processes."""

    by: str | None = None
    run_filter: RunFilter = ALL_RUNS
    redaction: Redaction = MASK_SECRETS

    def scan(self, run: Run) -> ScannedRun | bool | None:
        """Returns what the run shows, or False if the filter leaves it out, or None if it cannot tell."""
        if self.run_filter and not (selected := self.run_filter.selects(run)):
            return selected
        found, doubts = [], []
        for case in built_in_cases():
            finding = case.checks[0].check(run)
            if finding is PASSED:
                continue
            assert isinstance(finding, Finding)  # No built-in case asks a judge.
            if finding.outcome == "fail":
                found.append((case.name, self.redaction.message(finding.message)))
            elif finding.outcome == "inconclusive":
                doubts.append(Doubt(case.name, _reason(finding), finding.setting))
        is_timed = run.start is not None and is_real_time(run.start)
        tools = _tool_figures(run, is_timed=is_timed)
        has_tokens = run.input_tokens is not None or run.output_tokens is not None
        return ScannedRun(
            id=run.id,
            traits=_shared(Traits(self._group(run), (run.agent, run.label), tuple(doubts))),
            found=tuple(found),
            turns=len(run.conversation) or 1,
            steps=len(run.steps),
            tokens=(run.input_tokens or 0) + (run.output_tokens or 0) if has_tokens else None,
            seconds=run.duration / 1e9 if is_timed and run.duration is not None else None,
            tools=_shared(tuple(tools)),
            tool_figures=array("d", [figure for three in tools.values() for figure in three]).tobytes(),
        )

    def _group(self, run: Run) -> str | None:
        """Returns the run's value for `by`. Of several, such as models, it is the one that it has most."""
        if self.by is None:
            return None
        if self.by == "day":
            if run.start is None or not is_real_time(run.start):
                return None
            return datetime.fromtimestamp(run.start // 10**9, UTC).date().isoformat()
        values = [run.agent] if self.by == "agent" else values_under(run, self.by)
        tally = Counter(as_text(value) for value in values if value is not None)
        return printable(self.redaction.name(tally.most_common(1)[0][0]), _LONGEST_NAME) if tally else None


def _reason(finding: Finding) -> str:
    if finding.gap:
        return "the run is incomplete"
    return _REASONS.get(finding.cause or "", UNSETTLED)


def _tool_figures(run: Run, *, is_timed: bool) -> dict[str, list[float]]:
    tools: dict[str, list[float]] = {}
    for step in run.steps:
        figures = tools.get(step.tool) or tools.setdefault(step.tool, [0, 0, 0])
        figures[0] += 1
        figures[1] += step.status == "error"
        if is_timed and step.start and step.end > step.start:
            figures[2] += (step.end - step.start) / 1e9
    return tools


@lru_cache(maxsize=4096)
def _first_equal(value: Hashable) -> Hashable:
    return value


def _shared(value: _T) -> _T:
    return cast(_T, _first_equal(value))
