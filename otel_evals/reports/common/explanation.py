"""Writes one case's problems as lines of text, the same in a terminal, in JUnit and in a pull request.

✗ fix-broken-import                                   cases/import.yaml:14
  tests_before_concluding: lib/covers.ts was edited after the last test run
    2  run_tests    3 passed
  ▶ 3  edit_file    path="lib/covers.ts"              span 5b8e1c0a9f3d2e47
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from otel_evals.model.results import CaseResult, CheckResult, StepLine, TurnLine
from otel_evals.model.run import Gap
from otel_evals.model.text import WITHHELD, counted, listed, printable
from otel_evals.reports.common.layout import Layout, Tone, cells, clipped, inert, padded
from otel_evals.reports.common.problems import (
    Problem,
    ProblemKind,
    RunGroup,
    crash,
    is_absent,
    place,
    steps_around,
)

_SIGNS: dict[ProblemKind, str] = {
    "fail": "✗",
    "inconclusive": "?",
    "tolerated": "·",
    "warn": "!",
    "review": "·",
}
_TONES: dict[ProblemKind, Tone] = {"fail": "fail", "inconclusive": "inconclusive", "warn": "inconclusive"}
_MOST_GROUPS = 3
_MOST_ROWS = 20
_MOST_STDERR_LINES = 12
_WIDEST_TOOL = 28
_LONGEST_MESSAGE = 1000
_MOST_SETTINGS = 10
_ASIDE_COLUMN = 54


def block(
    case: CaseResult, problems: Sequence[Problem], layout: Layout, shown_settings: set[str]
) -> Iterator[str]:
    """Yields the lines for a case. A setting is shown unless it is in `shown_settings`, and then added."""
    first = problems[0]
    kind = "inconclusive" if first.kind == "fail" and case.verdict == "inconclusive" else first.kind
    name = printable(case.case)
    title = f"{layout.paint(_SIGNS[kind], _TONES.get(kind))} {layout.paint(name, 'strong')}"
    yield _with_aside(title, cells(name) + 2, place(case.file, first.line), layout)
    shown_gaps: set[tuple[str, Gap]] = set()
    for problem, following in zip(problems, [*problems[1:], None], strict=True):
        group = problem.groups[0]
        rule, message = _rule(problem, first), _message(group, shown_gaps)
        if problem.because:
            yield from layout.paragraph(f"{rule}: {printable(problem.because, _LONGEST_MESSAGE)}", 2)
            yield from layout.paragraph(message, 4)
        else:
            yield from layout.paragraph(f"{rule}: {message}", 2)
        yield from _excerpt(group, layout)
        yield from _output_lines(group, layout)
        if following and len(problem.groups) == 1 and _runs(following.groups[0]) == _runs(group):
            continue
        yield from layout.paragraph(_runs(group), 4, "faint")
        yield from _other_groups(problem, layout)
        yield from [""] if following else []
    settings = (setting for problem in problems for group in problem.groups for setting in group.settings)
    for setting in settings:
        if setting not in shown_settings and len(shown_settings) < _MOST_SETTINGS:
            shown_settings.add(setting)
            yield from layout.paragraph(f"To record it: {printable(setting, _LONGEST_MESSAGE)}", 2)


def _message(group: RunGroup, shown_gaps: set[tuple[str, Gap]]) -> str:
    """Returns the message. It names a gap only once, since one gap leaves many rules undecided."""
    missing = group.check.missing
    if missing is None or missing.gap is None:
        return printable(group.check.statement, _LONGEST_MESSAGE)
    is_new = (group.run.id, missing.gap) not in shown_gaps
    shown_gaps.add((group.run.id, missing.gap))
    return printable(missing.statement(name_gap=is_new), _LONGEST_MESSAGE)


def _rule(problem: Problem, first: Problem) -> str:
    """Returns the rule's name, with whatever the title above it does not say."""
    notes = [f"line {problem.line}"] if problem.line and problem.line != first.line else []
    if problem.check.outcome == "inconclusive" and first.kind != "inconclusive":
        notes.append("inconclusive")
    return f"{problem.check.rule} ({', '.join(notes)})" if notes else problem.check.rule


def _runs(group: RunGroup) -> str:
    runs = f"run {printable(group.run.id, 64)}" + (
        f" and {group.runs - 1:,} more like it" if group.runs > 1 else ""
    )
    if not group.rows:
        return runs
    rows = listed(list(group.rows), _MOST_ROWS)
    return rows if is_absent(group.run) else f"{rows}: {runs}"


def _other_groups(problem: Problem, layout: Layout) -> Iterator[str]:
    for group in problem.groups[1:_MOST_GROUPS]:
        yield from layout.paragraph(f"also: {printable(group.check.statement, _LONGEST_MESSAGE)}", 4)
        yield from layout.paragraph(_runs(group), 6, "faint")
    if rest := sum(group.runs for group in problem.groups[_MOST_GROUPS:]):
        rows = listed([row for group in problem.groups[_MOST_GROUPS:] for row in group.rows], _MOST_ROWS)
        others = f"… and {counted(rest, 'run')} with other messages"
        yield from layout.paragraph(f"{others}: {rows}" if rows else others, 4, "faint")


def _excerpt(group: RunGroup, layout: Layout) -> Iterator[str]:
    """Yields the steps around those that the check points at and, in a conversation, who said what."""
    lines = steps_around(group)
    printed = _step_lines(lines, group.check, layout)
    if not group.run.turns:
        yield from (text for line in lines for text in printed[line.number])
        return
    steps: dict[int | None, list[str]] = defaultdict(list, {group.check.turn: []})
    for line in lines:
        steps[line.turn] += printed[line.number]
    yield from _conversation(group.run.turns, steps, group.check.turn, layout)


def _conversation(
    turns: Sequence[TurnLine], steps: Mapping[int | None, list[str]], pointed: int | None, layout: Layout
) -> Iterator[str]:
    """Yields each turn that `steps` has, with the user's words above its steps."""
    last = max(filter(None, steps), default=0)
    for turn in turns:
        if turn.number in steps:
            yield from _speech(f"turn {turn.number}", turn.input, layout) or [f"  turn {turn.number}"]
            yield from steps[turn.number]
        # The user's last words, such as "yes", often make sense only after the answer before them.
        if turn.number in (last - 1, pointed):
            yield from _speech("answer", turn.output, layout)


def _speech(label: str, words: str | None, layout: Layout) -> list[str]:
    if words is None or words == WITHHELD:
        return []
    text = clipped(printable(words), layout.width - len(label) - 8)
    return [inert(f'  {layout.paint(label.ljust(6), "faint")}  "{text}"')]


def _step_lines(lines: Sequence[StepLine], check: CheckResult, layout: Layout) -> dict[int, list[str]]:
    """Returns each step's line by its number, after an ellipsis where steps of its turn were left out."""
    if not lines:
        return {}
    digits = len(str(lines[-1].number))
    tools = [printable(line.tool, _WIDEST_TOOL) for line in lines]
    tool_width = max(map(cells, tools))
    texts = [
        f"{line.number:>{digits}}  {padded(tool, tool_width)}  {_detail(line)}".rstrip()
        for line, tool in zip(lines, tools, strict=True)
    ]
    printed: dict[int, list[str]] = {}
    for previous, line, text in zip([lines[0], *lines], lines, texts, strict=False):
        skips = line.number > previous.number + 1 and line.turn == previous.turn
        ellipsis = [layout.paint(f"    {'…':>{digits}}", "faint")] if skips else []
        if line.number not in check.steps:
            printed[line.number] = [*ellipsis, inert(f"    {clipped(text, layout.width - 4)}")]
            continue
        span = f"span {printable(line.span_id, 36)}" if line.span_id else ""
        # In a narrow terminal the step matters more than its span.
        if layout.width - 6 - len(span) < min(cells(text), digits + tool_width + 20):
            span = ""
        text = clipped(text, layout.width - 6 - len(span))
        marked = f"  {layout.paint('▶', check.outcome)} {text}"
        with_span = _with_aside(marked, cells(text) + 4, span, layout, max(map(cells, texts)) + 6)
        printed[line.number] = [*ellipsis, with_span]
    return printed


def _output_lines(group: RunGroup, layout: Layout) -> Iterator[str]:
    """Yields the end of a crashed agent's standard error, or of a failed `verify` command's output."""
    lines: Sequence[str] = group.check.output
    if group.run.crash and group.run.crash.stderr and group.check == crash(group.run):
        lines = group.run.crash.stderr.split("\n")[-_MOST_STDERR_LINES:]
    for line in lines:
        yield inert(f"    {layout.paint('│', 'faint')} {printable(line, _LONGEST_MESSAGE)}".rstrip())


def _detail(line: StepLine) -> str:
    detail = printable(line.detail)
    return detail if line.status == "ok" else f"({line.status}) {detail}"


def _with_aside(text: str, used: int, aside: str, layout: Layout, column: int = 0) -> str:
    """Returns `text`, which takes `used` columns, with a faint note in the column for such notes."""
    if not aside:
        return inert(text)
    column = min(layout.width - cells(aside), max(column, _ASIDE_COLUMN))
    return inert(f"{text}{' ' * max(column - used, 2)}{layout.paint(aside, 'faint')}")
