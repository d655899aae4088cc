"""Sums scanned runs up. `Scan` is the JSON output as it is, so a released field is kept for good."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import Literal

from msgspec import Struct, field

from otel_evals.model.redaction import Redaction
from otel_evals.model.text import printable
from otel_evals.scan.findings import OUTLIER, meanings
from otel_evals.scan.outliers import outliers
from otel_evals.scan.scanner import ScannedRun
from otel_evals.telemetry.losses import Loss

MOST_EXAMPLES = 20
_LONGEST_NAME = 100


class FindingCount(Struct):
    """One finding, over all the runs."""

    finding: str
    runs: int
    meaning: str
    """What such a run did."""
    examples: list[str]
    """The ids of the newest such runs, 20 at most."""
    messages: list[str]
    """What was found in each of `examples`."""


class Undecided(Struct):
    """The runs in which, for one reason, some findings could be neither made nor ruled out."""

    reason: str
    runs: int = 0
    findings: dict[str, int] = field(default_factory=dict)
    """The number of such runs for each finding."""
    example: str = ""
    """The id of the newest."""
    settings: list[str] = field(default_factory=list)
    """How their producers are made to record what was missing."""


class ToolUse(Struct):
    """The calls of one tool, over all the runs."""

    tool: str
    calls: int = 0
    errors: int = 0
    seconds: float | None = None
    """Of all its calls together. It is null if no time was recorded."""


class ScanGroup(Struct, kw_only=True):
    """The runs that have one value for `--by`. A median is null if no run recorded the figure."""

    value: str | None
    """It is null for the runs that have none."""
    runs: int
    runs_with_findings: int
    findings: dict[str, int]
    """The number of runs with each finding that occurred."""
    median_steps: float | None
    median_tokens: float | None
    median_seconds: float | None
    tools: list[ToolUse]


class Scan(Struct, kw_only=True):
    """What `otel-evals scan` found."""

    version: Literal[1] = 1
    runs: int
    runs_with_findings: int
    findings: list[FindingCount]
    """Those that occurred, the gravest first."""
    undecided: list[Undecided]
    """The commonest first."""
    tools: list[ToolUse]
    """The most called first."""
    by: str | None = None
    groups: list[ScanGroup] = field(default_factory=list)
    """Empty without `--by`. Days are in order, and other groups have the largest first."""
    losses: list[Loss] = field(default_factory=list)
    """Evidence that is in no figure."""
    traces_without_agent: int = 0
    runs_not_selected: int = 0
    """The runs that `--since`, `--until` or `--where` left out."""
    warnings: list[str] = field(default_factory=list)


def sum_up(runs: Sequence[ScannedRun], by: str | None, redaction: Redaction) -> Scan:
    """Returns the figures of these runs, which are given oldest first."""
    far_out = outliers(runs)
    counts = {name: FindingCount(name, 0, meaning, [], []) for name, meaning in meanings().items()}
    for run in reversed(runs):
        for name, message in _found(run, far_out):
            count = counts[name]
            count.runs += 1
            if count.runs <= MOST_EXAMPLES:
                count.examples.append(run.id)
                count.messages.append(message)
    return Scan(
        runs=len(runs),
        runs_with_findings=sum(bool(_found(run, far_out)) for run in runs),
        findings=[count for count in counts.values() if count.runs],
        undecided=_undecided(runs),
        tools=_tools(runs, redaction),
        by=by,
        groups=[_group(*each, far_out, redaction) for each in _split(runs, by)] if by else [],
    )


def mostly_undecided(scan: Scan) -> dict[str, str]:
    """Returns the findings that occurred nowhere and were undecided in most runs, each with the reason.

    As a gate, such a case would only ever stall.
    """
    found = {count.finding for count in scan.findings}
    reasons = {}
    for name in (name for name in meanings() if name not in found):
        tally = Counter({one.reason: one.findings.get(name, 0) for one in scan.undecided})
        if 2 * tally.total() > scan.runs:
            reason = tally.most_common(1)[0][0]
            reasons[name] = f"undecided in {tally.total():,} of {scan.runs:,} runs, as {reason}"
    # A policy needs a case.
    return reasons if len(reasons) < len(meanings().keys() - {OUTLIER}) else {}


def _found(run: ScannedRun, far_out: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return (*run.found, (OUTLIER, far_out[run.id])) if run.id in far_out else run.found


def _undecided(runs: Sequence[ScannedRun]) -> list[Undecided]:
    tally = Counter(run.traits.doubts for run in runs)
    newest = {run.traits.doubts: place for place, run in enumerate(runs)}
    by_reason: dict[str, Undecided] = {}
    for doubts, place in sorted(newest.items(), key=lambda pair: -pair[1]):
        for reason in dict.fromkeys(doubt.reason for doubt in doubts):
            by_reason.setdefault(reason, Undecided(reason, example=runs[place].id)).runs += tally[doubts]
        for finding, reason, setting in doubts:
            one = by_reason[reason]
            one.findings[finding] = one.findings.get(finding, 0) + tally[doubts]
            if setting and setting not in one.settings:
                one.settings.append(setting)
    for one in by_reason.values():
        one.findings = _gravest_first(one.findings)
    return sorted(by_reason.values(), key=lambda one: -one.runs)


def _gravest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return {name: counts[name] for name in meanings() if name in counts}


def _tools(runs: Iterable[ScannedRun], redaction: Redaction) -> list[ToolUse]:
    tools: dict[str, ToolUse] = {}
    for run in runs:
        for tool, calls, errors, seconds in run.tool_use():
            if tool not in tools:
                tools[tool] = ToolUse(printable(redaction.name(tool), _LONGEST_NAME))
            use = tools[tool]
            use.calls += calls
            use.errors += errors
            if seconds:
                use.seconds = round((use.seconds or 0) + seconds, 6)
    return sorted(tools.values(), key=lambda use: (-use.calls, use.tool))


def _split(runs: Sequence[ScannedRun], by: str) -> list[tuple[str | None, list[ScannedRun]]]:
    groups: dict[str | None, list[ScannedRun]] = defaultdict(list)
    for run in runs:
        groups[run.traits.group].append(run)
    return sorted(
        groups.items(), key=lambda each: (each[0] is None, 0 if by == "day" else -len(each[1]), each[0])
    )


def _group(
    value: str | None, runs: list[ScannedRun], far_out: Mapping[str, str], redaction: Redaction
) -> ScanGroup:
    return ScanGroup(
        value=value,
        runs=len(runs),
        runs_with_findings=sum(bool(_found(run, far_out)) for run in runs),
        findings=_gravest_first(Counter(name for run in runs for name, _ in _found(run, far_out))),
        median_steps=_median(run.steps for run in runs),
        median_tokens=_median(run.tokens for run in runs),
        median_seconds=_median(run.seconds for run in runs),
        tools=_tools(runs, redaction),
    )


def _median(figures: Iterator[float | None]) -> float | None:
    recorded = [figure for figure in figures if figure is not None]
    return median(recorded) if recorded else None
