"""Writes what `scan` found for a person: the findings, what could not be judged, and the tools."""

from collections.abc import Callable, Iterator, Sequence

from otel_evals.model.text import counted, listed, printable
from otel_evals.reports.common import losses
from otel_evals.reports.common.figures import percent
from otel_evals.reports.common.layout import Layout, cells, inert, padded, table
from otel_evals.scan.findings import OUTLIER
from otel_evals.scan.scanner import UNSETTLED
from otel_evals.scan.summary import FindingCount, Scan, ScanGroup, ToolUse, Undecided

LOSSES_HEADING = "Lost evidence, which may hide more"

_CommandFor = Callable[[str], str | None]

_MOST_TOOLS, _MOST_GROUPS, _MOST_REASONS = 8, 31, 4
_MOST_NAMED = 4
_LONGEST_MESSAGE = 400
_WIDEST_NAME = 40


def lines(scan: Scan, layout: Layout, command_for: _CommandFor) -> Iterator[str]:
    """Yields the report. `command_for` gives the command that opens a run, if there is one."""
    yield layout.paint(totals(scan), "strong")
    if scan.losses:
        yield from ("", layout.paint(LOSSES_HEADING, "inconclusive"))
        yield from (wrapped for line in losses.lines_of(scan.losses) for wrapped in layout.paragraph(line, 2))
    for count in scan.findings:
        yield ""
        yield from _finding(count, scan, layout, command_for)
    if scan.undecided:
        yield from ("", layout.paint("Could not judge", "strong"))
        yield from _undecided(scan.undecided, layout, command_for)
    if scan.groups:
        yield ""
        shown = scan.groups[-_MOST_GROUPS:] if scan.by == "day" else scan.groups[:_MOST_GROUPS]
        yield from _table(group_rows(scan.by or "", shown), layout, texts=(0, 6))
        yield from _rest(len(scan.groups) - len(shown), "more group", layout)
    if scan.tools:
        yield ""
        yield from _table(tool_rows(scan.tools[:_MOST_TOOLS]), layout, texts=(0,))
        yield from _rest(len(scan.tools) - _MOST_TOOLS, "more tool", layout)


def totals(scan: Scan) -> str:
    """Returns the scan in one line, such as "90 runs, 12 with findings (13%)"."""
    share = f" ({percent(scan.runs_with_findings / scan.runs)})" if scan.runs > 1 else ""
    found = f"{scan.runs_with_findings:,} with findings{share}" if scan.findings else "no findings"
    left_out = f"; {counted(scan.runs_not_selected, 'run')} not selected" if scan.runs_not_selected else ""
    return f"{counted(scan.runs, 'run')}, {found}{left_out}"


def tool_rows(tools: Sequence[ToolUse]) -> list[list[str]]:
    """Returns the table of tools as text, headings first."""
    rows = [
        [
            printable(use.tool, _WIDEST_NAME),
            f"{use.calls:,}",
            f"{use.errors:,} ({percent(use.errors / use.calls)})" if use.errors else "0",
            _time(use.seconds),
            _time(use.seconds and use.seconds / use.calls),
        ]
        for use in tools
    ]
    return [["Tool", "Calls", "Errors", "Time", "A call"], *rows]


def group_rows(by: str, groups: Sequence[ScanGroup]) -> list[list[str]]:
    """Returns the table of groups as text, headings first. Steps, tokens and time are a run's median."""
    rows = [
        [
            "(none)" if group.value is None else printable(group.value, _WIDEST_NAME),
            f"{group.runs:,}",
            f"{group.runs_with_findings:,} ({percent(group.runs_with_findings / group.runs)})",
            *("–" if one is None else f"{one:,.0f}" for one in (group.median_steps, group.median_tokens)),
            _time(group.median_seconds),
            ", ".join(f"{name} {runs:,}" for name, runs in group.findings.items()),
        ]
        for group in groups
    ]
    heading = printable(f"By {by}", _WIDEST_NAME)
    return [[heading, "Runs", "With findings", "Median steps", "Tokens", "Time", "Findings"], *rows]


def _finding(count: FindingCount, scan: Scan, layout: Layout, command_for: _CommandFor) -> Iterator[str]:
    sign = layout.paint("!", "inconclusive") if count.finding == OUTLIER else layout.paint("✗", "fail")
    name = layout.paint(padded(count.finding, max(cells(one.finding) for one in scan.findings)), "strong")
    yield f"{sign} {name}  {counted(count.runs, 'run')} {count.meaning}"
    yield from layout.paragraph(printable(count.messages[0], _LONGEST_MESSAGE), 4, hang=0)
    yield _way_to(count.examples[0], layout, command_for)


def _way_to(run_id: str, layout: Layout, command_for: _CommandFor) -> str:
    """Returns the line that leads to a run. It is never wrapped, so that it can be copied."""
    return layout.paint(inert(f"    {command_for(run_id) or 'run ' + printable(run_id, 64)}"), "faint")


def _undecided(reasons: Sequence[Undecided], layout: Layout, command_for: _CommandFor) -> Iterator[str]:
    shown_settings: set[str] = set()
    for one in reasons[:_MOST_REASONS]:
        names = listed(list(one.findings), _MOST_NAMED)
        yield from layout.paragraph(f"{names} in {counted(one.runs, 'run')}: {one.reason}", 2)
        if one.reason == UNSETTLED:
            yield _way_to(one.example, layout, command_for)
        # Runs of several producers have a setting each, and `show` gives them all.
        if len(one.settings) == 1 and (setting := one.settings[0]) not in shown_settings:
            shown_settings.add(setting)
            yield from layout.paragraph(f"To record it: {printable(setting, _LONGEST_MESSAGE)}", 4, "faint")
    yield from _rest(len(reasons) - _MOST_REASONS, "rarer reason", layout)


def _table(rows: list[list[str]], layout: Layout, texts: tuple[int, ...]) -> Iterator[str]:
    """Yields a table whose columns hold figures, which are set flush right, except those at `texts`."""
    widths = [
        0 if at in texts else max(map(len, column)) for at, column in enumerate(zip(*rows, strict=True))
    ]
    heading, *body = table([list(map(str.rjust, row, widths)) for row in rows])
    yield layout.paint(heading, "strong")
    yield from body


def _rest(number: int, noun: str, layout: Layout) -> list[str]:
    line = f"… and {counted(number, noun)}: see --html or --format json"
    return [layout.paint(line, "faint")] if number > 0 else []


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
