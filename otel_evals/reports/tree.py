"""Writes a run for a terminal: who said what, the agents and steps between as a tree, and its gaps."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct, field

from otel_evals.model.attempt import AttemptRecord
from otel_evals.model.run import Run, Step, Turn
from otel_evals.model.text import arguments_line, counted, one_line, printable
from otel_evals.reports.common.diagnosis import lacks
from otel_evals.reports.common.layout import Layout, Tone, cells, clipped, inert, padded

_DEEPEST = 12
_WIDEST_TOOL = 28
_MOST_GAPS = 5
_MOST_FILES = 20


class _Node(Struct):
    """A step, or else an agent's invocation."""

    start: int
    end: int
    step: Step | None = None
    agent: str | None = None
    turn: int | None = None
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
    """Returns the text for a run, which is already redacted."""
    lines = list(_heading(run, layout))
    roots = _roots_by_turn(run)
    for turn in run.turns:
        if len(run.turns) > 1:
            lines.append(layout.paint(f"  turn {turn.number}", "strong"))
        lines += _turn_lines(turn, roots[turn.number], layout)
    if run.attempt:
        lines += _attempt_lines(run.attempt, layout)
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
    if len(run.turns) > 1:
        facts.append(counted(len(run.turns), "turn"))
    facts.append(counted(len(run.steps), "step"))
    if run.model_call_list:
        facts.append(counted(len(run.model_call_list), "model call"))
    if run.input_tokens is not None or run.output_tokens is not None:
        tokens = counted((run.input_tokens or 0) + (run.output_tokens or 0), "token")
        facts.append(f"at least {tokens}" if run.partial_tokens else tokens)
    if len(run.trace_ids) > 1:
        facts.append(counted(len(run.trace_ids), "trace"))
    if run.duration is not None:
        facts.append(_duration(run.duration))
    if run.start and 0 < run.start < 2**64:
        began = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=run.start // 10**9)
        facts.append(f"{began:%Y-%m-%d %H:%M:%S} UTC")
    yield from layout.paragraph(" · ".join(facts), 2, "faint")


def _duration(nanoseconds: int) -> str:
    return f"{nanoseconds / 1e6:.0f} ms" if nanoseconds < 10**9 else f"{nanoseconds / 1e9:,.1f} s"


def _turn_lines(turn: Turn, roots: list[_Node], layout: Layout) -> Iterator[str]:
    """Yields what the user said, the agent's work, and its answer."""
    for text in (turn.input, *turn.added_inputs):
        yield from _labelled("input ", text, layout)
    yield from _branches(roots, layout)
    yield from _labelled("answer", turn.output, layout)
    yield from _labelled("error ", turn.error, layout)


def _attempt_lines(attempt: AttemptRecord, layout: Layout) -> Iterator[str]:
    """Yields what changed in the attempt's workspace, and how each `verify` command ended."""
    files = attempt.changes.files if attempt.changes else ()
    for file in files[:_MOST_FILES]:
        size = counted(file.lines, "line") if file.compared else "not compared"
        yield from _labelled("change", f"{file.path} ({size})", layout)
    if len(files) > _MOST_FILES:
        yield from layout.paragraph(f"… and {counted(len(files) - _MOST_FILES, 'more file')}", 10, "faint")
    for one in attempt.verifications:
        yield from _labelled("verify", f"{shlex.join(one.command)} → {one.ending or 'passed'}", layout)


def _labelled(label: str, text: str | None, layout: Layout) -> Iterator[str]:
    if text is not None:
        yield f"  {layout.paint(label, 'faint')}  {clipped(_brief(text, layout.width), layout.width - 10)}"


def _roots_by_turn(run: Run) -> dict[int, list[_Node]]:
    """Returns the trees of each turn. In a conversation, the main agent is left out where it only spoke."""
    if len(run.turns) == 1:
        return {run.turns[0].number: _roots(run)}
    by_turn: dict[int, list[_Node]] = {turn.number: [] for turn in run.turns}
    for root in _roots(run):
        if root.turn in by_turn and (root.step or root.children or root.agent != run.agent):
            by_turn[root.turn].append(root)
    return by_turn


def _turns_of_invocations(run: Run) -> dict[int, int]:
    """Returns the turn of each invocation that has a step or a model call, in it or in a sub-agent."""
    turns = {call.invocation: call.turn for call in reversed(run.model_call_list)}
    turns |= {step.invocation: step.turn for step in reversed(run.steps)}
    for index, turn in list(turns.items()):
        caller = run.invocations[index].caller if index < len(run.invocations) else None
        while caller is not None and caller not in turns:
            turns[caller] = turn
            caller = run.invocations[caller].caller
    return turns


def _roots(run: Run) -> list[_Node]:
    """Returns the trees. An agent hangs under the step that started it, if its first step tells which."""
    roots: list[_Node] = []
    turns = _turns_of_invocations(run)
    agents = [
        _Node(invocation.start, invocation.end, agent=invocation.agent, turn=turns.get(index))
        for index, invocation in enumerate(run.invocations)
    ]
    steps = {step.number: _Node(step.start, step.end, step, turn=step.turn) for step in run.steps}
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
    """Returns the rows of siblings last first, for a stack. Past some depth the tree stops moving right."""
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
    """Returns the widths of the siblings' numbers and of their tools' names."""
    steps = [node.step for node in siblings if node.step]
    digits = len(str(max((step.number for step in steps), default=0)))
    return digits, min(max((cells(step.tool) for step in steps), default=0), _WIDEST_TOOL)


def _overlapping(intervals: Iterable[tuple[int, int, int]]) -> set[int]:
    """Returns the keys of the (start, end, key) triples that overlap another."""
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
    """Returns a step's arguments and outcome. The room that one does not need, the other gets."""
    arguments = printable(arguments_line(step.arguments, room), room + 1)
    outcome = step.error if step.result is None else step.result
    result = "" if outcome is None else "→ " + _brief(outcome, room)
    arguments = clipped(arguments, max(room * 3 // 5, room - cells(result) - 2) if result else room)
    result = clipped(result, room - cells(arguments) - 2 if arguments else room)
    return [part for part in (arguments, layout.paint(result, "faint")) if part]


def _brief(value: Any, limit: int) -> str:
    return printable(one_line(value, limit), limit + 1) or '""'
