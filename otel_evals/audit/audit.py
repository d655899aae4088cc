"""Mutation testing for cases: which damage to a passing run does a case notice?"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal
from zlib import crc32

from msgspec import Struct, field
from msgspec.structs import replace

from otel_evals.audit.mutations import Kind, damages
from otel_evals.audit.rule_mutations import baits
from otel_evals.cases.case import Case
from otel_evals.errors import nearest
from otel_evals.evaluate import Evaluator
from otel_evals.evaluate.checking import Checker
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.results import CheckResult, Outcome, RuleInfo, worst
from otel_evals.model.run import Run
from otel_evals.rules.values import glob_matcher
from otel_evals.trajectory import offered_tools

MOST_RUNS = 5
"""How many passing runs of a case are damaged, each with another sequence of tools."""
_MOST_STEPS = 2000


class Trial(Struct, kw_only=True):
    """One damage, over the runs that it could be done to."""

    kind: Kind
    damage: str
    caught: int = 0
    undecided: int = 0
    missed: int = 0
    rules: list[str] = field(default_factory=list)
    """Those that fired, blocking or not."""


class UnknownName(Struct, frozen=True, kw_only=True):
    name: str
    line: int | None
    nearest: str | None


class CaseAudit(Struct, kw_only=True):
    case: str
    file: str | None
    verdict: Outcome
    """It fails if it catches nothing, and is inconclusive if it could not be tried."""
    runs: int
    failing_runs: int
    damaged_runs: int
    trials: list[Trial]
    never_fired: list[RuleInfo]
    not_tried: list[RuleInfo]
    """The judge's rules."""
    unknown_tools: list[UnknownName]


# This is the JSON output of `audit` as it is, so a released field is kept for good.
class Audit(Struct, kw_only=True):
    version: Literal[1] = 1
    verdict: Outcome
    cases: list[CaseAudit]


class Sighting(Struct, frozen=True, gc=False):
    """The little that is kept of a run until the few to damage have been picked."""

    id: str
    steps: int
    path: int
    tools: frozenset[str]
    results: tuple[tuple[str, Outcome, tuple[int, ...]], ...]
    """Each case, its verdict, and the places of its checks that failed."""


class Auditor:
    """`sight` goes over every run, perhaps in other processes. `audit` then reads a few again."""

    def __init__(
        self, cases: Sequence[Case], *, only: str | None = None, left_out: Sequence[Case] = ()
    ) -> None:
        self._cases = cases
        self._evaluator = Evaluator(list(map(_without_judge, cases)), only=only, left_out=left_out)
        self._tool_sets: dict[frozenset[str], frozenset[str]] = {}

    def sight(self, run: Run) -> Sighting:
        called = [step.tool for step in run.steps]
        tools = frozenset((*called, *offered_tools(run)))
        results = tuple(
            (checked.case, checked.result.verdict, _fired(checked.result.checks))
            for checked in self._evaluator.judge(run).results
        )
        path = crc32(ascii(called).encode())
        return Sighting(run.id, len(called), path, self._tool_sets.setdefault(tools, tools), results)

    def audit(self, sightings: Sequence[Sighting], read: Callable[[Iterable[str]], Iterator[Run]]) -> Audit:
        tools = sorted(set().union(*{sighting.tools for sighting in sightings}))
        benches = {case.name: _Bench(case, tools) for case in self._cases}
        for sighting in sightings:
            for name, verdict, fired in sighting.results:
                benches[name].note(sighting, verdict, fired)
        wanted: dict[str, list[_Bench]] = defaultdict(list)
        for bench in benches.values():
            for run_id in bench.picks():
                wanted[run_id].append(bench)
        for run in read(wanted):
            for bench in wanted[run.id]:
                bench.damage(run)
        cases = [bench.result() for bench in benches.values()]
        return Audit(verdict=worst(case.verdict for case in cases), cases=cases)


class _Bench:
    """The audit of one case."""

    def __init__(self, case: Case, tools: Sequence[str]) -> None:
        self._case, self._tools = case, tools
        self._checker = Checker(_without_judge(case), NO_CONTENT)
        self._verdicts: Counter[Outcome] = Counter()
        self._passing: dict[int, Sighting] = {}
        self._fired: set[int] = set()
        self._trials: dict[str, Trial] = {}
        self._damaged = 0

    def note(self, sighting: Sighting, verdict: Outcome, fired: Iterable[int]) -> None:
        self._verdicts[verdict] += 1
        self._fired.update(fired)
        if verdict == "pass":
            self._passing.setdefault(sighting.path, sighting)

    def picks(self) -> list[str]:
        """Those with the most tools, so the most to damage. A long run only if there is no other."""
        short = [one for one in self._passing.values() if one.steps <= _MOST_STEPS]
        if not short:
            return [one.id for one in sorted(self._passing.values(), key=lambda one: one.steps)[:1]]
        short.sort(key=lambda one: (-len(one.tools), -one.steps))
        return [one.id for one in short[:MOST_RUNS]]

    def damage(self, run: Run) -> None:
        self._damaged += 1
        checks = self._checker.case.checks
        already = set(_fired(self._checker.check(run).result.checks))
        for damage in chain(damages(run), *(baits(check, run, self._tools) for check in checks)):
            result = self._checker.check(damage.run).result
            trial = self._trials.setdefault(
                damage.description, Trial(kind=damage.kind, damage=damage.description)
            )
            trial.caught += result.verdict == "fail"
            trial.undecided += result.verdict == "inconclusive"
            trial.missed += result.verdict == "pass"
            fired = [place for place in _fired(result.checks) if place not in already]
            self._fired.update(fired)
            trial.rules = list(dict.fromkeys([*trial.rules, *(checks[place].info.rule for place in fired)]))

    def result(self) -> CaseAudit:
        checks = self._checker.case.checks
        silent = [check.info for place, check in enumerate(checks) if place not in self._fired]
        not_tried = [check.info for check in self._case.checks if check.info.rule == "rubric"]
        return CaseAudit(
            case=self._case.name,
            file=self._case.file,
            verdict=self._verdict(not_tried),
            runs=self._verdicts.total(),
            failing_runs=self._verdicts["fail"],
            damaged_runs=self._damaged,
            trials=list(self._trials.values()),
            never_fired=silent if self._damaged else [],
            not_tried=not_tried,
            unknown_tools=list(self._unknown_tools()),
        )

    def _verdict(self, not_tried: Sequence[RuleInfo]) -> Outcome:
        if not self._damaged:
            return "inconclusive"
        blocks = any(self._checker.case.checks[place].info.severity == "block" for place in self._fired)
        if blocks:
            return "pass"
        return "inconclusive" if any(info.severity == "block" for info in not_tried) else "fail"

    def _unknown_tools(self) -> Iterator[UnknownName]:
        lines = {
            name: check.info.line
            for check in reversed(self._case.checks)
            for pattern in check.patterns()
            for name in pattern.tool
        }
        for name, line in sorted(lines.items(), key=lambda pair: pair[1] or 0):
            if not any(map(glob_matcher(name), self._tools)):
                likely = next(iter(nearest(name, self._tools, likeness=0.75)), None)
                yield UnknownName(name=name, line=line, nearest=likely)


def _without_judge(case: Case) -> Case:
    return replace(case, checks=tuple(check for check in case.checks if check.info.rule != "rubric"))


def _fired(checks: Sequence[CheckResult]) -> tuple[int, ...]:
    return tuple(place for place, check in enumerate(checks) if check.outcome == "fail")
