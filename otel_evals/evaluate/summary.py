"""Sums checked runs up in a report: each case's verdict, the summary, and warnings about the suite."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from weakref import WeakSet

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.cases.case import Case
from otel_evals.errors import suggestion
from otel_evals.evaluate.checking import Checked
from otel_evals.evaluate.unknown_names import Vocabulary
from otel_evals.model.results import (
    CaseResult,
    Outcome,
    Report,
    RunCounts,
    RunResult,
    Summary,
    pass_hat_k,
    verdict_despite,
    worst,
)
from otel_evals.model.run import Crash
from otel_evals.model.spool import Spool
from otel_evals.model.text import counted, listed, printable
from otel_evals.model.usage import RunUsage, UsageTally
from otel_evals.telemetry.losses import Loss, merge_losses

_MOST_LABELS_WARNED = 10


class JudgedRun(Struct, frozen=True, gc=False):
    """All that is kept of a run once it has been checked."""

    id: str
    start: int | None
    models: tuple[str, ...]
    results: tuple[Checked, ...]
    vocabulary: Vocabulary
    usage: RunUsage
    unmatched: bool = False
    stray_label: str | None = None
    """Its label, if that names no case."""
    input_unknown: bool = False
    """It has no label, and too little of its input is recorded to be bound by."""
    maybe_selected: bool = False
    """What `--since`, `--until` or `--where` asks about it was not recorded."""


class _CaseTally:
    """What the runs of one case have come to so far."""

    def __init__(self, most_held: int) -> None:
        self.results = Spool[RunResult](most_held)
        self.usage = UsageTally()
        self.verdicts = Counter[Outcome]()
        self.rows: dict[str, Counter[Outcome]] = defaultdict(Counter)
        """The verdicts of each row of its dataset, by the row's key."""
        self.idle: tuple[int, ...] = ()
        """The places of the checks whose `among` has selected nothing in any run."""
        self.errors: list[Checked] | None = []
        """All its results, as long as each is of an agent that ended in an error."""

    def add(self, checked: Checked) -> None:
        if self.idle or checked.idle:
            self.idle = tuple(one for one in checked.idle if one in self.idle or not self.results)
        self.results.append(checked.result)
        self.verdicts[checked.result.verdict] += 1
        if checked.result.row:
            self.rows[checked.result.row.key][checked.result.verdict] += 1
        if self.errors is not None:
            self.errors.append(checked)
            self.errors = self.errors if checked.error else None

    def counts_by_input(self) -> list[RunCounts]:
        return list(map(_counts, self.rows.values() or [self.verdicts]))


class Tally:
    """Takes runs in order, once their questions are answered, and keeps only what the report needs."""

    def __init__(self, cases: Sequence[Case], most_held: int) -> None:
        self.vocabulary = Vocabulary()
        self.not_selected = self.maybe_selected = 0
        self._cases = cases
        self._by_case = {case.name: _CaseTally(most_held) for case in cases}
        self._binds_by_input = any(case.input for case in cases)
        self._merged = WeakSet[Vocabulary]()
        self._verdicts = Counter[Outcome]()
        self._erred: list[JudgedRun] = []
        """Their verdicts depend on whether any run of their cases ends well."""
        self._usage = UsageTally()
        self._models: set[str] = set()
        self._unknown_inputs: list[str] = []
        self._unmatched: list[str] = []
        self._strays = Counter[str]()
        self._unmatched_without_label = 0

    def add(self, run: JudgedRun | None) -> None:
        """Adds a run, or None for one that a filter left out."""
        if run is None:
            self.not_selected += 1
            return
        self.maybe_selected += run.maybe_selected
        if run.vocabulary not in self._merged:
            self._merged.add(run.vocabulary)
            self.vocabulary.add(run.vocabulary)
        if run.input_unknown and self._binds_by_input:
            self._unknown_inputs.append(run.id)
        if run.stray_label is not None:
            self._strays[run.stray_label] += 1
        if run.unmatched:
            self._unmatched.append(run.id)
            self._unmatched_without_label += run.stray_label is None
        if run.results:
            self._add_results(run)

    def _add_results(self, run: JudgedRun) -> None:
        may_change = False
        for checked in run.results:
            case = self._by_case[checked.case]
            case.add(checked)
            case.usage.add(run.usage)
            may_change = may_change or case.errors is not None
        if may_change:
            self._erred.append(run)
        else:
            self._verdicts[worst([checked.result.verdict for checked in run.results])] += 1
        self._usage.add(run.usage)
        self._models.update(run.models)

    def has_run(self, case: Case) -> bool:
        """Returns whether a case, or a row of a dataset, has had a run."""
        tally = self._by_case[case.name]
        return case.row.key in tally.rows if case.row else bool(tally.results)

    def report(
        self,
        *,
        absent: Sequence[Checked],
        losses: Iterable[Loss],
        allow_loss: bool,
        warnings: Iterable[str],
        traces_without_agent: int,
    ) -> Report:
        """Returns the report, and ends the tally. `absent` stands for the rows that have no run."""
        self._doubt_cases_that_never_ended_well()
        for checked in absent:
            self._by_case[checked.case].add(checked)
        results = [_case_result(case, self._by_case[case.name]) for case in self._cases]
        scored = [self._by_case[case.case] for case in results if _is_scored(case)]
        summary = Summary(
            runs=_counts(self._verdicts),
            pass_hat_k=pass_hat_k([tally.counts_by_input() for tally in scored]),
            models=sorted(self._models),
            usage=self._usage.usage(),
            traces_without_agent=traces_without_agent,
            runs_not_selected=self.not_selected,
        )
        idle = (text for case in self._cases for text in _idle_warnings(case, self._by_case[case.name].idle))
        lost = merge_losses([*losses, *_unknown_inputs(self._unknown_inputs)])
        binding = _binding_warnings(self._cases, self._strays, self._unmatched_without_label)
        return Report(
            verdict=verdict_despite(worst(result.verdict for result in results), lost, allowed=allow_loss),
            losses=lost,
            losses_allowed=allow_loss,
            summary=summary,
            cases=results,
            unmatched_runs=self._unmatched,
            warnings=[*warnings, *binding, *idle],
        )

    def _doubt_cases_that_never_ended_well(self) -> None:
        for run in self._erred:
            final = (
                _doubt_a_pass(one) if self._by_case[one.case].errors else one.result for one in run.results
            )
            self._verdicts[worst(result.verdict for result in final)] += 1
        for case in self._by_case.values():
            if case.errors:
                case.results, case.verdicts = Spool(len(case.errors)), Counter()
                for result in map(_doubt_a_pass, case.errors):
                    case.results.append(result)
                    case.verdicts[result.verdict] += 1


def _is_scored(case: CaseResult) -> bool:
    return bool(case.runs) and not case.policy and not case.holdout


def _doubt_a_pass(checked: Checked) -> RunResult:
    """Makes a pass inconclusive: an agent that only ever died breaks no policy, but shows nothing."""
    if checked.result.verdict != "pass" or checked.error is None:
        return checked.result
    crash = Crash(f"no run of this case ended well. In this one, {checked.error.reason}")
    return replace(checked.result, verdict="inconclusive", failure=str(crash), crash=crash)


def _unknown_inputs(ids: list[str]) -> Iterator[Loss]:
    if ids:
        yield Loss(
            "unknown_input",
            printable(f"{'run' if len(ids) == 1 else 'runs'} {listed(ids)}"),
            "the input is not recorded, or is masked, so no case with an `input` could take the run. "
            "Record it, or label runs with test.case.name",
            len(ids),
        )


def _counts(tally: Counter[Outcome]) -> RunCounts:
    return RunCounts(tally["pass"], tally["fail"], tally["inconclusive"])


def _case_result(case: Case, tally: _CaseTally) -> CaseResult:
    counts = _counts(tally.verdicts)
    return CaseResult(
        case=case.name,
        verdict=counts.verdict(case.min_pass_rate),
        counts=counts,
        min_pass_rate=case.min_pass_rate,
        file=case.file,
        line=case.line,
        fingerprint=case.fingerprint,
        policy=case.policy,
        holdout=case.holdout,
        rules=tuple(check.info for check in case.checks),
        usage=tally.usage.usage(),
        runs=tally.results.as_list_if_held(),
    )


def _idle_warnings(case: Case, places: Sequence[int]) -> Iterator[str]:
    for place in places:
        check = case.checks[place]
        where = f"{case.file}:{check.info.line}: " if case.file else ""
        yield printable(f"{where}`among: {check.among}` selected no step in any run of {case.name}.")


def _binding_warnings(cases: Sequence[Case], strays: Counter[str], unmatched: int) -> Iterator[str]:
    names = [case.name for case in cases]
    for label, times in strays.most_common(_MOST_LABELS_WARNED):
        hint = suggestion(label, names, choices=False)
        yield printable(
            f"No case is named {label[:80]!r}, the label of {counted(times, 'run')}. {hint}"
        ).strip()
    if len(strays) > _MOST_LABELS_WARNED:
        yield f"No case is named by {counted(len(strays) - _MOST_LABELS_WARNED, 'more label')}."
    if unmatched:
        advice = "Label runs with test.case.name, or give a case an `input` or a `match` that fits."
        yield f"{counted(unmatched, 'run')} matched no case. {advice}"
