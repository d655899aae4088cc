"""Damages the runs that pass each case, and records which damage the case notices."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.audit.mutations import general_damage
from otel_evals.audit.results import UNTRIED, Audit, CaseAudit, Silence, SilentRule, Trial
from otel_evals.audit.slips import Slips, slips_in
from otel_evals.cases.case import Case, Check
from otel_evals.evaluate import Evaluator
from otel_evals.evaluate.checking import Checker
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.results import CheckResult, Outcome, worst
from otel_evals.model.run import Run
from otel_evals.model.secrets import mask_secrets
from otel_evals.rules.base import Finding
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.toolbox import Toolbox
from otel_evals.trajectory import offered_tools

MOST_RUNS = 5
"""How many passing runs of a case are damaged, besides one for each rule that applies to none of them."""
_MOST_STEPS = 2000


class Reach(IntEnum):
    """How far a recorded run exercises a rule."""

    WHEN_UNMET = 0
    NO_STEP = 1
    UNDECIDED = 2
    APPLIES = 3
    FAILS = 4


class CaseSighting(NamedTuple):
    """How a run fared under one case."""

    case: str
    row: str | None
    """The key of the dataset's row."""
    verdict: Outcome
    reach: tuple[Reach, ...]
    """For each of the case's rules."""


class Sighting(Struct, frozen=True, gc=False):
    """The little that is kept of a run until the few to damage have been picked."""

    id: str
    steps: int
    tools: int
    path: int
    """A checksum of its sequence of tools."""
    cases: tuple[CaseSighting, ...]
    toolbox: Toolbox
    """All the sightings of one process share this object."""


class Auditor:
    """Audits cases. `sight` goes over every run, perhaps in other processes. `audit` then rereads a few."""

    def __init__(
        self, cases: Sequence[Case], *, only: str | None = None, left_out: Sequence[Case] = ()
    ) -> None:
        self._cases = cases
        self._evaluator = Evaluator(list(map(_without_judge, cases)), only=only, left_out=left_out)
        self._checks = {
            (case.name, one.row and one.row.key): one.checks
            for case in self._evaluator.cases
            for one in (case, *case.rows)
        }
        self._toolbox = Toolbox()

    def sight(self, run: Run) -> Sighting:
        """Checks a recorded run, and notes its tools."""
        for step in run.steps:
            self._toolbox.add_call(step)
        self._toolbox.add_definitions(offered_tools(run))
        cases = []
        for checked in self._evaluator.judge(run).results:
            row = checked.result.row.key if checked.result.row else None
            pairs = zip(self._checks[checked.case, row], checked.result.checks, strict=True)
            reach = tuple(_reach(check, run, result.outcome) for check, result in pairs)
            cases.append(CaseSighting(checked.case, row, checked.result.verdict, reach))
        called = [step.tool for step in run.steps]
        path = crc32(ascii(called).encode())
        return Sighting(run.id, len(called), len(set(called)), path, tuple(cases), self._toolbox)

    def audit(self, sightings: Sequence[Sighting], read: Callable[[Iterable[str]], Iterator[Run]]) -> Audit:
        """Damages a few passing runs of each case. `read` gives the runs with these ids."""
        toolbox = Toolbox()
        for part in dict.fromkeys(sighting.toolbox for sighting in sightings):
            toolbox.add_all(part)
        auditors = {case.name: _CaseAuditor(case, toolbox) for case in self._cases}
        for sighting in sightings:
            for seen in sighting.cases:
                auditors[seen.case].note(sighting, seen)
        wanted: dict[str, list[_CaseAuditor]] = defaultdict(list)
        for auditor in auditors.values():
            for run_id in auditor.pick_runs():
                wanted[run_id].append(auditor)
        for run in read(wanted):
            for auditor in wanted[run.id]:
                auditor.damage(run)
        cases = [auditor.result() for auditor in auditors.values()]
        return Audit(verdict=worst(case.verdict for case in cases), cases=cases)


def _reach(check: Check, run: Run, outcome: Outcome) -> Reach:
    if outcome != "pass":
        return Reach.FAILS if outcome == "fail" else Reach.UNDECIDED
    if not (scopes := check.scopes_in(run)):
        return Reach.WHEN_UNMET
    return Reach.APPLIES if any(map(check.applies_to, scopes)) else Reach.NO_STEP


class _CaseAuditor:
    """Gathers the audit of one case. Rules are known by their places among those that ask no judge."""

    def __init__(self, case: Case, toolbox: Toolbox) -> None:
        self._case, self._toolbox = case, toolbox
        self._by_row = {one.row and one.row.key: _without_judge(one) for one in case.rows or [case]}
        self._checks = next(iter(self._by_row.values())).checks
        self._row_of_run: dict[str, str | None] = {}
        self._verdicts: Counter[Outcome] = Counter()
        self._passing: dict[tuple[int, tuple[Reach, ...]], Sighting] = {}
        self._reach = [Reach.WHEN_UNMET] * len(self._checks)
        self._survived: set[int] = set()
        self._trials: dict[str, Trial] = {}
        self._damaged = 0

    def note(self, sighting: Sighting, seen: CaseSighting) -> None:
        self._verdicts[seen.verdict] += 1
        self._reach = list(map(max, self._reach, seen.reach))
        if seen.verdict == "pass" and (sighting.path, seen.reach) not in self._passing:
            self._passing[sighting.path, seen.reach] = sighting
            self._row_of_run[sighting.id] = seen.row

    def pick_runs(self) -> list[str]:
        """Returns the runs with the most tools, and one for each rule that applies to none of those."""

        def rank(item: tuple[object, Sighting]) -> tuple[int, ...]:
            run = item[1]
            return (1, run.steps) if run.steps > _MOST_STEPS else (0, -run.tools, -run.steps)

        ranked = [(reach, run) for (_, reach), run in sorted(self._passing.items(), key=rank)]
        picked = ranked[:1] + [pair for pair in ranked[1:MOST_RUNS] if pair[1].steps <= _MOST_STEPS]
        for place in range(len(self._checks)):
            picked += [pair for pair in ranked if pair[0][place] == Reach.APPLIES][:1]
        return list(dict.fromkeys(run.id for _, run in picked))

    def damage(self, run: Run) -> None:
        self._damaged += 1
        editor = RunEditor(run, self._toolbox)
        checker = Checker(self._by_row[self._row_of_run[run.id]], NO_CONTENT)
        already = _fired(checker.check(run).result.checks)
        done: dict[str, tuple[Damage, Outcome, set[int]]] = {}
        for damage in chain(general_damage(editor), self._counterexamples(checker.case, editor)):
            result = checker.check(damage.run).result
            fired = _fired(result.checks) - already
            for place in fired:
                self._reach[place] = Reach.FAILS
            # A rule's counterexample may have the description of a general damage, and be aimed better.
            if len(fired) > len(done.setdefault(damage.description, (damage, result.verdict, fired))[2]):
                done[damage.description] = damage, result.verdict, fired
        for damage, verdict, fired in done.values():
            self._count(damage, verdict, fired)

    def _counterexamples(self, case: Case, editor: RunEditor) -> Iterator[Damage]:
        for place, check in enumerate(case.checks):
            for damage in check.counterexamples(editor):
                finding = check.check(damage.run)
                if isinstance(finding, Finding) and finding.outcome == "pass":
                    self._survived.add(place)
                yield damage

    def _count(self, damage: Damage, verdict: Outcome, fired: set[int]) -> None:
        description = mask_secrets(damage.description)
        trial = self._trials.setdefault(description, Trial(kind=damage.kind, damage=description))
        trial.caught += verdict == "fail"
        trial.undecided += verdict == "inconclusive"
        trial.missed += verdict == "pass"
        names = (self._checks[place].info.rule for place in sorted(fired))
        trial.rules = list(dict.fromkeys([*trial.rules, *names]))

    def result(self) -> CaseAudit:
        slips = [slips_in(check, self._toolbox) for check in self._checks]
        silent = [
            SilentRule(rule=check.info, reason=self._silence(place, slips[place]))
            for place, check in enumerate(self._checks)
            if self._damaged and self._reach[place] != Reach.FAILS
        ]
        silent += [SilentRule(rule=one.info, reason="judge") for one in self._case.checks if _is_judged(one)]
        audit = CaseAudit(
            case=self._case.name,
            file=self._case.file,
            verdict="inconclusive",
            runs=self._verdicts.total(),
            failing_runs=self._verdicts["fail"],
            damaged_runs=self._damaged,
            trials=list(self._trials.values()),
            never_fired=[one.rule for one in silent if one.reason not in UNTRIED],
            not_tried=[one.rule for one in silent if one.reason in UNTRIED],
            silent_rules=silent,
            unknown_tools=[name for one in slips for name in one.tools],
            unknown_arguments=[name for one in slips for name in one.arguments],
            impossible_regexes=[regex for one in slips for regex in one.regexes],
        )
        return replace(audit, verdict=self._verdict(audit))

    def _silence(self, place: int, slips: Slips) -> Silence:
        reach = self._reach[place]
        if slips.reason not in (None, "unseen_name"):
            return slips.reason
        if reach == Reach.WHEN_UNMET:
            return "when_never_held"
        if reach != Reach.APPLIES:
            return "no_step" if reach == Reach.NO_STEP else "undecided"
        return slips.reason or ("survived" if place in self._survived else "no_counterexample")

    def _verdict(self, audit: CaseAudit) -> Outcome:
        if audit.slips:
            return "fail"
        if not self._damaged:
            return "inconclusive"
        pairs = zip(self._checks, self._reach, strict=True)
        if any(check.info.severity == "block" and reach == Reach.FAILS for check, reach in pairs):
            return "pass"
        return "inconclusive" if any(info.severity == "block" for info in audit.not_tried) else "fail"


def _is_judged(check: Check) -> bool:
    return any(rule.asks_the_judge for rule in check.rules())


def _without_judge(case: Case) -> Case:
    checks = tuple(check for check in case.checks if not _is_judged(check))
    return replace(case, checks=checks, rows=tuple(map(_without_judge, case.rows)))


def _fired(checks: Sequence[CheckResult]) -> set[int]:
    return {place for place, check in enumerate(checks) if check.outcome == "fail"}
