"""Drafting cases from good and bad runs, and checking the draft as `check` would."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice
from operator import itemgetter

from msgspec import Struct, field

from otel_evals.cases import parse_cases
from otel_evals.cases.binding import Binder
from otel_evals.errors import CaseError, OtelEvalsError
from otel_evals.evaluate import Evaluator
from otel_evals.learn.candidates import Rank, tools_of
from otel_evals.learn.selection import Choice, choose, lines_of
from otel_evals.model.results import worst
from otel_evals.model.run import Run
from otel_evals.model.text import counted, unmarked
from otel_evals.rules.values import nfc
from otel_evals.yaml_source import one_line

_NAME_WORDS = 4
_FILLER = re.compile("hi|hello|please|can|could|would|you|i|m|d|s|want|like|to|an?|the|my|it|is|of|for|with")
_MOST_NAMED = 3
_POLICY = "match: all  # every run, as these have other labels. Narrow it if you have other cases"
_CAUTIONS = {
    Rank.NARROW: "; narrow, so try more good runs",
    Rank.GUESS: "; a guess, with no good run to compare",
    Rank.LAST_RESORT: "; a guess, with no good run to compare",
}


class Draft(Struct, frozen=True):
    text: str
    """A case file. Empty when no rule was found."""
    faults: list[str]
    """How it falls short of passing every good run and failing every bad one."""
    warnings: list[str]


class _Group(Struct):
    """The runs of one case."""

    name: str | None
    good: list[Run] = field(default_factory=list)
    bad: list[Run] = field(default_factory=list)


def learn(good: Sequence[Run], bad: Sequence[Run], name: str | None = None) -> Draft:
    """One case for each label, or one for all the runs when `name` is given."""
    if both := sorted({run.id for run in good} & {run.id for run in bad}):
        raise OtelEvalsError(f"run {both[0]} is among both the good and the bad traces")
    if crashed := [run for run in good if run.failure]:
        raise OtelEvalsError(f"run {crashed[0].id} is given as good, but its agent crashed or timed out")
    partial = [run for run in good if not run.complete]
    if partial and len(partial) == len(good):
        raise OtelEvalsError(f"no good run is complete, so none shows what is required: {_gap(partial[0])}")
    warnings = [f"nothing was learnt from {_some(partial, 'incomplete good run')}"] if partial else []
    text = "---\n".join(filter(None, map(_document, _groups(good, bad, name))))
    faults = list(_faults(text, good, bad))
    return Draft(text, faults, warnings)


def _groups(good: Sequence[Run], bad: Sequence[Run], name: str | None) -> list[_Group]:
    labelled = [(nfc(run.label), run.input) for run in (*good, *bad) if run.label]
    labels = {label for label, _ in labelled}
    # Labels that only set bad runs apart from good ones name no separate tasks.
    apart = good and bad and not {run.label for run in good} & {run.label for run in bad}
    if name or len(labels) < 2 or (apart and len({run.label for run in good}) == 1):
        return [_Group(name or (labelled[0][0] if labelled else None), list(good), list(bad))]
    by_input = {asked: label for label, asked in labelled if asked}
    groups: dict[str | None, _Group] = {}
    for runs, are_good in ((good, True), (bad, False)):
        for run in runs:
            label = nfc(run.label) if run.label else by_input.get(run.input or "")
            group = groups.setdefault(label, _Group(label))
            (group.good if are_good else group.bad).append(run)
    if None in groups and not groups[None].good:
        _adopt(groups[None], [group for group in groups.values() if group.good])
    return [group for group in groups.values() if group.good or group.bad]


def _adopt(strays: _Group, known: Sequence[_Group]) -> None:
    """A trace from production has no label and an input of its own. It joins the good runs most like it."""
    usual = [(group, {tool for run in group.good for tool in tools_of(run)}) for group in known]
    waiting, strays.bad = strays.bad, []
    for run in waiting:
        used = set(tools_of(run))
        likeness = [(len(used & tools) / len(used | tools), group) for group, tools in usual if used & tools]
        _, closest = max(likeness, key=itemgetter(0), default=(0, strays))
        closest.bad.append(run)


def _document(group: _Group) -> str:
    choices = choose(group.good, group.bad)
    if not choices:
        return ""
    lines = _heading(group)
    for section in ("contract", "trajectory"):
        entries = [line for one in choices if one.idea.section == section for line in _entry(one, group)]
        lines += [f"{section}:", *(f"  {line}" for line in entries)] if entries else []
    return "".join(f"{line}\n" for line in lines)


def _entry(choice: Choice, group: _Group) -> Iterator[str]:
    first, *rest = lines_of(choice.idea)
    if choice.caught:
        share = "the bad run" if len(group.bad) == 1 else f"{choice.caught} of {len(group.bad)} bad runs"
        first += f"  # catches {share}{_CAUTIONS.get(choice.idea.rank, '')}"
    yield from (first, *rest)
    for other in choice.alternatives:
        yield f"# or {one_line(other.entry)[1:-1]}"


def _heading(group: _Group) -> list[str]:
    """The name, and the narrowest binding that takes in all of the group's runs."""
    runs = [*group.good, *group.bad]
    # A labelled run is bound by its label, whatever the input says.
    by_input = [run for run in runs if not run.label and run.input] or runs
    inputs = Counter(run.input.strip() for run in by_input if run.input and run.input.strip())
    asked = inputs.most_common(1)[0][0] if inputs else None
    agent = next((run.agent for run in runs if run.agent), None)
    words = re.findall(r"\w{1,20}", nfc(asked if len(inputs) == 1 and asked else agent or "").lower())
    slug = "-".join(islice(filterfalse(_FILLER.fullmatch, words), _NAME_WORDS))
    name = f"case: {one_line(group.name or slug or 'learnt')}"
    given = _input_lines(asked) if asked else []
    for lines in ([name, *given], [name], [name, *given, _POLICY]):
        if _binds(lines, runs):
            return lines
    return [name, _POLICY]


def _input_lines(text: str) -> list[str]:
    lines = text.split("\n")
    if len(lines) > 1 and all(line.isprintable() and line == line.rstrip() for line in lines):
        return ["input: |-", *(f"  {line}".rstrip() for line in lines)]
    return [f"input: {one_line(text)}"]


def _binds(heading: list[str], runs: Sequence[Run]) -> bool:
    try:
        (case,) = parse_cases("\n".join([*heading, "trajectory: [max_steps: 0]"]))
    except CaseError:
        return False
    binder = Binder([case])
    return case.policy or all(binder.own(run) for run in runs)


def _faults(text: str, good: Sequence[Run], bad: Sequence[Run]) -> Iterator[str]:
    evaluator = Evaluator(parse_cases(text)) if text else None

    def verdict(run: Run) -> str | None:
        results = evaluator.judge(run).results if evaluator else ()
        return worst(checked.result.verdict for checked in results) if results else None

    if wronged := [
        run for run in good if (run.complete and verdict(run) != "pass") or verdict(run) == "fail"
    ]:
        yield f"the draft does not pass {_some(wronged, 'good run')}"
    missed = [run for run in bad if verdict(run) != "fail"]
    if partial := [run for run in missed if not run.complete]:
        yield f"nothing surely separates {_some(partial, 'incomplete bad run')}: {_gap(partial[0])}"
    if whole := [run for run in missed if run.complete]:
        yield (
            f"nothing separates {_some(whole, 'bad run')} from the good runs. If the fault is in an argument "
            "or in the answer, add a rule on it, such as `calls` with `args`, `contains` or `rubric`"
        )


def _some(runs: Sequence[Run], noun: str) -> str:
    ids = [run.id for run in runs[:_MOST_NAMED]] + ["…"] * (len(runs) > _MOST_NAMED)
    return f"{counted(len(runs), noun)} ({', '.join(ids)})"


def _gap(run: Run) -> str:
    return unmarked(run.gaps[0].message)
