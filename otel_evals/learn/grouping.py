"""Sorts the runs into the cases to draft, and words what binds each case to its runs."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice
from operator import itemgetter

from msgspec import Struct, field

from otel_evals.cases import parse_cases
from otel_evals.cases.binding import Binder
from otel_evals.errors import CaseError
from otel_evals.learn.path_candidates import tools_of
from otel_evals.model.run import Run
from otel_evals.model.secrets import find_secrets
from otel_evals.rules.values import nfc
from otel_evals.yaml_source import one_line

_NAME_WORDS = 4
_FILLER = re.compile("hi|hello|please|can|could|would|you|i|m|d|s|want|like|to|an?|the|my|it|is|of|for|with")
_POLICY = "match: all  # every run, as these have other labels. Narrow it if you have other cases"


class CaseRuns(Struct):
    """The runs of one case."""

    name: str | None
    good: list[Run] = field(default_factory=list)
    bad: list[Run] = field(default_factory=list)


def group_runs(good: Sequence[Run], bad: Sequence[Run], name: str | None) -> list[CaseRuns]:
    """Returns a group for each label, or one of all the runs if `name` is given."""
    labelled = [(nfc(run.label), run.input) for run in (*good, *bad) if run.label]
    if name or not _labels_name_tasks(good, bad):
        return [CaseRuns(name or (labelled[0][0] if labelled else None), list(good), list(bad))]
    by_input = {asked: label for label, asked in labelled if asked}
    groups: dict[str | None, CaseRuns] = {}

    def group_of(run: Run) -> CaseRuns:
        label = nfc(run.label) if run.label else by_input.get(run.input or "")
        return groups.setdefault(label, CaseRuns(label))

    for run in good:
        group_of(run).good.append(run)
    known = list(groups.values())
    for run in bad:
        group_of(run).bad.append(run)
    if None in groups and not groups[None].good:
        _adopt(groups[None], known)
    return [group for group in groups.values() if group.good or group.bad]


def _labels_name_tasks(good: Sequence[Run], bad: Sequence[Run]) -> bool:
    """Says whether there are several labels, which do more than set the bad runs apart from the good."""
    good_labels, bad_labels = ({run.label and nfc(run.label) for run in runs} for runs in (good, bad))
    only_set_apart = len(good_labels) == 1 and good_labels.isdisjoint(bad_labels)
    return len(set(filter(None, good_labels | bad_labels))) > 1 and not only_set_apart


def _adopt(strays: CaseRuns, known: Sequence[CaseRuns]) -> None:
    """Moves each bad run with no label, as one from production, to the good runs most like it."""
    usual = [(group, {tool for run in group.good for tool in tools_of(run)}) for group in known]
    waiting, strays.bad = strays.bad, []
    for run in waiting:
        used = set(tools_of(run))
        likeness = [(len(used & tools) / len(used | tools), group) for group, tools in usual if used & tools]
        _, closest = max(likeness, key=itemgetter(0), default=(0, strays))
        closest.bad.append(run)


def heading(group: CaseRuns) -> list[str]:
    """Returns the lines with the case's name and the narrowest binding that takes in all of its runs."""
    runs = [*group.good, *group.bad]
    # A labelled run is bound by its label, whatever the input says.
    by_input = [run for run in runs if not run.label and run.input] or runs
    inputs = Counter(filter(None, (_before_secrets(run.input) for run in by_input)))
    asked = inputs.most_common(1)[0][0] if inputs else None
    agent = _before_secrets(next((run.agent for run in runs if run.agent), None))
    words = re.findall(r"\w{1,20}", nfc(asked if len(inputs) == 1 and asked else agent).lower())
    slug = "-".join(islice(filterfalse(_FILLER.fullmatch, words), _NAME_WORDS))
    name = f"case: {one_line(group.name or slug or 'learnt')}"
    given = _input_lines(asked) if asked else []
    for lines in ([name, *given], [name], [name, *given, _POLICY]):
        if _binds(lines, runs):
            return lines
    return [name, _POLICY]


def _before_secrets(text: str | None) -> str:
    """Returns a text up to the word that holds its first secret. A case binds by a part of the input."""
    secret = next(find_secrets(text or ""), None)
    if text and secret:
        return "".join(f"{text[: secret.start]}x".rsplit(maxsplit=1)[:-1]).strip()
    return (text or "").strip()


def _input_lines(text: str) -> list[str]:
    lines = text.split("\n")
    if len(lines) > 1 and all(line.isprintable() and line == line.rstrip() for line in lines):
        return ["input: |-", *(f"  {line}".rstrip() for line in lines)]
    return [f"input: {one_line(text)}"]


def _binds(lines: list[str], runs: Sequence[Run]) -> bool:
    try:
        (case,) = parse_cases("\n".join([*lines, "trajectory: [max_steps: 0]"]))
    except CaseError:
        return False
    binder = Binder([case])
    return case.policy or all(binder.own(run) for run in runs)
