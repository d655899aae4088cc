"""A run as a tree of its agents and steps, with its gaps."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from msgspec import Struct, field

from otel_evals.model.run import Run, Step
from otel_evals.model.text import as_text, counted, printable
from otel_evals.reports.common.diagnosis import lacks
from otel_evals.reports.common.layout import Layout, Tone, cells, clipped, inert, padded

_DEEPEST = 12
_WIDEST_TOOL = 28
_MOST_GAPS = 5
_MOST_ARGUMENTS = 12


class _Node(Struct):
    """A step, or else an agent's invocation."""

    start: int
    end: int
    step: Step | None = None
    agent: str | None = None
    children: list["_Node"] = field(default_factory=list)


class _Row(Struct):
    """A node in its place among its siblings."""

    node: _Node
    lead: str
    margin: str
    """What the lines of its children start with."""
    depth: int
    parallel: bool
    columns: tuple[int, int]


def render(run: Run, *, layout: Layout) -> str:
    lines = list(_heading(run, layout))
    lines += _said("input ", run.input, layout)
    lines += _branches(_roots(run), layout)
    lines += _said("answer", run.output, layout)
    lines += _said("error ", run.error, layout)
    if run.crash:
        lines += layout.paragraph(f"✗ {printable(run.crash.reason)}", 2, "fail")
    for gap in run.gaps[:_MOST_GAPS]:
        lines += layout.paragraph(f"? incomplete: {gap.message}", 2, "inconclusive")
    if len(run.gaps) > _MOST_GAPS:
        lines += layout.paragraph(f"… and {counted(len(run.gaps) - _MOST_GAPS, 'more gap')}", 4, "faint")
    if missing := lacks(run):
        lines += layout.paragraph(f"not recorded: {', '.join(lack.message for lack in missing)}", 2, "faint")
    return inert("\n".join(lines))


def _heading(run: Run, layout: Layout) -> Iterator[str]:
    case = f"  case {printable(run.label, 80)}" if run.label else ""
    yield layout.paint(f"run {printable(run.id, 80)}", "strong") + case
    facts = [printable(" + ".join(run.dialects))] if run.dialects else []
    facts.append(counted(len(run.steps), "step"))
    if run.model_call_list:
        facts.append(counted(len(run.model_call_list), "model call"))
    if run.input_tokens is not None or run.output_tokens is not None:
        tokens = counted((run.input_tokens or 0) + (run.output_tokens or 0), "token")
        facts.append(f"at least {tokens}" if run.partial_tokens else tokens)
    if len(run.trace_ids) > 1:
        facts.append(counted(len(run.trace_ids), "trace"))
    if run.start and run.end:
        facts.append(_duration(run.end - run.start))
    if run.start and 0 < run.start < 2**64:
        began = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=run.start // 10**9)
        facts.append(f"{began:%Y-%m-%d %H:%M:%S} UTC")
    yield from layout.paragraph(" · ".join(facts), 2, "faint")


def _duration(nanoseconds: int) -> str:
    return f"{nanoseconds / 1e6:.0f} ms" if nanoseconds < 10**9 else f"{nanoseconds / 1e9:,.1f} s"


def _said(label: str, text: str | None, layout: Layout) -> Iterator[str]:
    if text is not None:
        shown = _brief(text, layout.width) or '""'
        yield f"  {layout.paint(label, 'faint')}  {clipped(shown, layout.width - 10)}"


def _roots(run: Run) -> list[_Node]:
    """An agent hangs under the step that started it, where its first step tells which that was."""
    roots: list[_Node] = []
    agents = [
        _Node(invocation.start, invocation.end, agent=invocation.agent) for invocation in run.invocations
    ]
    steps = {step.number: _Node(step.start, step.end, step) for step in run.steps}
    started_by: dict[int, _Node] = {}
    for step in run.steps:
        node = steps[step.number]
        if step.parent and step.parent.invocation == step.invocation:
            steps[step.parent.number].children.append(node)
            continue
        (agents[step.invocation].children if step.invocation < len(agents) else roots).append(node)
        if step.parent and run.invocations[step.invocation].caller == step.parent.invocation:
            started_by.setdefault(step.invocation, steps[step.parent.number])
    for index, invocation in enumerate(run.invocations):
        caller = None if invocation.caller is None else agents[invocation.caller]
        parent = started_by.get(index, caller)
        (roots if parent is None else parent.children).append(agents[index])
    return roots


def _branches(roots: list[_Node], layout: Layout) -> Iterator[str]:
    stack = _rows(roots, "  ", 0)
    while stack:
        row = stack.pop()
        lead = layout.paint(row.lead, "faint")
        if row.node.step:
            yield lead + _step_line(row.node.step, row, layout)
        else:
            name = layout.paint(printable(row.node.agent or "unnamed agent", 60), "strong")
            yield lead + name + (f"  {layout.paint('(parallel)', 'faint')}" if row.parallel else "")
        stack += _rows(row.node.children, row.margin, row.depth + 1)


def _rows(siblings: list[_Node], margin: str, depth: int) -> list[_Row]:
    """Last first, for a stack. Past some depth the tree stops moving right."""
    siblings.sort(key=lambda node: node.start)
    steps = _overlapping((node.step.opened, node.step.closed, id(node)) for node in siblings if node.step)
    agents = _overlapping((node.start, node.end, id(node)) for node in siblings if not node.step)
    parallel, columns = steps | agents, _columns(siblings)
    rows = []
    for node in reversed(siblings):
        twig, stem = ("", "") if not depth else ("└─ ", "   ") if node is siblings[-1] else ("├─ ", "│  ")
        below = margin + stem if depth < _DEEPEST else margin
        rows.append(_Row(node, margin + twig, below, depth, id(node) in parallel, columns))
    return rows


def _columns(siblings: list[_Node]) -> tuple[int, int]:
    """The widths of their numbers and of their tools' names."""
    steps = [node.step for node in siblings if node.step]
    digits = len(str(max((step.number for step in steps), default=0)))
    return digits, min(max((cells(step.tool) for step in steps), default=0), _WIDEST_TOOL)


def _overlapping(intervals: Iterable[tuple[int, int, int]]) -> set[int]:
    """Given (start, end, key) triples, the keys of those that overlap another."""
    found: set[int] = set()
    latest: tuple[int, int] | None = None
    for start, end, key in sorted(intervals):
        if latest and start < latest[0]:
            found |= {key, latest[1]}
        if latest is None or end > latest[0]:
            latest = end, key
    return found


def _step_line(step: Step, row: _Row, layout: Layout) -> str:
    marks: list[tuple[str, Tone]] = [("(parallel)", "faint")] if row.parallel else []
    if step.status == "requested":
        marks.append(("(requested, never seen to run)", "inconclusive"))
    elif step.status == "error":
        marks.append(("(error)", "fail"))
    if step.exit_code:
        marks.append((f"(exit {step.exit_code})", "fail"))
    name = f"{step.number:>{row.columns[0]}}  {padded(printable(step.tool, 60), row.columns[1])}"
    room = layout.width - len(row.lead) - cells(name) - sum(len(mark) + 2 for mark, _ in marks) - 2
    parts = [name, *(layout.paint(mark, tone) for mark, tone in marks)]
    parts += _call(step, max(room, 16), layout)
    return "  ".join(parts).rstrip()


def _call(step: Step, room: int, layout: Layout) -> list[str]:
    """Arguments and outcome share the room; what one does not need, the other gets."""
    arguments = _arguments(step.arguments, room)
    outcome = step.error if step.result is None else step.result
    result = "" if outcome is None else "→ " + (_brief(outcome, room) or '""')
    arguments = clipped(arguments, max(room * 3 // 5, room - cells(result) - 2) if result else room)
    result = clipped(result, room - cells(arguments) - 2 if arguments else room)
    return [part for part in (arguments, layout.paint(result, "faint")) if part]


def _arguments(arguments: Any, limit: int) -> str:
    if not isinstance(arguments, dict):
        return "" if arguments is None else _brief(arguments, limit)
    pairs = (
        f"{key}={json.dumps(value[:limit], ensure_ascii=False) if isinstance(value, str) else as_text(value)}"
        for key, value in islice(arguments.items(), _MOST_ARGUMENTS)
    )
    return printable(" ".join(pairs), limit + 1)


def _brief(value: Any, limit: int) -> str:
    return printable(" ".join(as_text(value).split(maxsplit=limit)), limit + 1)
