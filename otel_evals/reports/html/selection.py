"""Chooses the runs that the page has room for. Counts and rates always cover every run."""

from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from random import Random
from typing import TypeVar

from otel_evals.model.results import RunResult
from otel_evals.reports.common.problems import CaseStatus

MOST_DRAWN = 300
MOST_LISTED = 20_000
_MOST_FOR_PATHS = 1_000
_MOST_EXAMPLES = 12
_PASSING_TO_COMPARE = 5
_UNMATCHED = 10

_T = TypeVar("_T")


def interleaved(groups: Iterable[Iterable[_T]]) -> list[_T]:
    """Returns the first of each group, then the second of each, so that none crowds out another."""
    return [one for row in zip_longest(*groups) for one in row if one is not None]


def to_draw(found: Sequence[CaseStatus], unmatched: Sequence[str]) -> set[str]:
    """Returns the ids to draw: each kind of failure with runs that passed, other failures, then the rest."""
    troubled = [status for status in found if status.problems]
    wanted = [
        *interleaved(interleaved([_ids(_examples(each)), _ids(_passing(each))]) for each in troubled),
        *(status.case.runs[0].id for status in found if status.case.runs),
        *unmatched[:_UNMATCHED],
        *interleaved(_ids(_worst_first(status)) for status in troubled),
        *interleaved(_ids(status.case.runs) for status in found),
        *unmatched[:MOST_DRAWN],
    ]
    return set(islice(dict.fromkeys(wanted), MOST_DRAWN))


def for_paths(found: Sequence[CaseStatus]) -> list[list[RunResult]]:
    """Returns all of each case's runs, or else a random sample and an example of each kind of failure."""
    samples = []
    for status, share in zip(found, _shares(found, _MOST_FOR_PATHS), strict=True):
        picked = {run.id: run for run in (*_examples(status), *_sample(status.case.runs, share))}
        samples.append(list(picked.values())[:share])
    return samples


def to_list(found: Sequence[CaseStatus], read: set[str]) -> list[list[RunResult]]:
    """Returns each case's runs worst first. Those that the page links to are always among them."""
    listed = []
    for status, share in zip(found, _shares(found, MOST_LISTED), strict=True):
        kept = read | set(_ids(_examples(status)))
        listed.append([run for at, run in enumerate(_worst_first(status)) if at < share or run.id in kept])
    return listed


def _shares(found: Sequence[CaseStatus], room: int) -> list[int]:
    """Divides the room equally, with what small cases do not need going to large ones."""
    sizes = [len(status.case.runs) for status in found]
    for done, at in enumerate(sorted(range(len(sizes)), key=lambda at: (sizes[at], -at))):
        sizes[at] = min(sizes[at], room // (len(sizes) - done))
        room -= sizes[at]
    return sizes


def _examples(status: CaseStatus) -> list[RunResult]:
    groups = interleaved(problem.groups[:_MOST_EXAMPLES] for problem in status.problems)
    return list({group.run.id: group.run for group in groups}.values())[:_MOST_EXAMPLES]


def _passing(status: CaseStatus) -> list[RunResult]:
    return _sample([run for run in status.case.runs if run.verdict == "pass"], _PASSING_TO_COMPARE)


def _sample(runs: Sequence[RunResult], most: int) -> list[RunResult]:
    """Picks at random, as even spacing misses a failure in every tenth run. The seed makes pages repeat."""
    return list(runs) if len(runs) <= most else Random(0).sample(runs, most)


def _worst_first(status: CaseStatus) -> list[RunResult]:
    rank = {"fail": 0, "inconclusive": 1, "pass": 2}
    return sorted(
        status.case.runs,
        key=lambda run: (rank[run.verdict], all(check.outcome == "pass" for check in run.checks)),
    )


def _ids(runs: Iterable[RunResult]) -> list[str]:
    return [run.id for run in islice(runs, MOST_DRAWN)]
