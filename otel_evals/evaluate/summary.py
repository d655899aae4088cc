"""Sums checked runs up in a report: each case's verdict, the summary, and warnings about the suite."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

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
from otel_evals.model.text import counted, listed, printable
from otel_evals.model.usage import RunUsage, usage_of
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


def sum_up(
    cases: Sequence[Case],
    runs: list[JudgedRun],
    *,
    absent: Sequence[Checked],
    losses: Iterable[Loss],
    allow_loss: bool,
    warnings: Iterable[str],
    traces_without_agent: int,
) -> Report:
    """Returns the report on these runs, whose questions have been answered.

    `absent` stands for the rows of datasets that have no run.
    """
    by_case = _group_by_case(cases, runs)
    never_ended_well = {name for name, checked in by_case.items() if all(one.error for one in checked)}

    def final(checked: Checked) -> RunResult:
        return _doubt_a_pass(checked) if checked.case in never_ended_well else checked.result

    for checked in absent:
        by_case[checked.case].append(checked)
    used = _usage_by_case(cases, runs)
    results = [_case_result(case, list(map(final, by_case[case.name])), used[case.name]) for case in cases]
    bound = [run for run in runs if run.results]
    summary = Summary(
        runs=_counts(worst([final(one).verdict for one in run.results]) for run in bound),
        pass_hat_k=pass_hat_k([case.counts for case in results if _is_scored(case)]),
        models=sorted({model for run in bound for model in run.models}),
        usage=usage_of([run.usage for run in bound]),
        traces_without_agent=traces_without_agent,
    )
    idle = (warning for case in cases for warning in _idle_warnings(case, by_case[case.name]))
    lost = merge_losses([*losses, *_unknown_inputs(cases, runs)])
    return Report(
        verdict=verdict_despite(worst(result.verdict for result in results), lost, allowed=allow_loss),
        losses=lost,
        losses_allowed=allow_loss,
        summary=summary,
        cases=results,
        unmatched_runs=[run.id for run in runs if run.unmatched],
        warnings=[*warnings, *_binding_warnings(cases, runs), *idle],
    )


def _group_by_case(cases: Sequence[Case], runs: list[JudgedRun]) -> dict[str, list[Checked]]:
    by_case: dict[str, list[Checked]] = {case.name: [] for case in cases}
    for run in runs:
        for checked in run.results:
            by_case[checked.case].append(checked)
    return by_case


def _usage_by_case(cases: Sequence[Case], runs: list[JudgedRun]) -> dict[str, list[RunUsage]]:
    used: dict[str, list[RunUsage]] = {case.name: [] for case in cases}
    for run in runs:
        for checked in run.results:
            used[checked.case].append(run.usage)
    return used


def _is_scored(case: CaseResult) -> bool:
    return bool(case.runs) and not case.policy and not case.holdout


def _doubt_a_pass(checked: Checked) -> RunResult:
    """Makes a pass inconclusive: an agent that only ever died breaks no policy, but shows nothing."""
    if checked.result.verdict != "pass" or checked.error is None:
        return checked.result
    crash = Crash(f"no run of this case ended well. In this one, {checked.error.reason}")
    return replace(checked.result, verdict="inconclusive", failure=str(crash), crash=crash)


def _unknown_inputs(cases: Sequence[Case], runs: list[JudgedRun]) -> Iterator[Loss]:
    ids = [run.id for run in runs if run.input_unknown] if any(case.input for case in cases) else []
    if ids:
        yield Loss(
            "unknown_input",
            printable(f"{'run' if len(ids) == 1 else 'runs'} {listed(ids)}"),
            "the input is not recorded, or is masked, so no case with an `input` could take the run. "
            "Record it, or label runs with test.case.name",
            len(ids),
        )


def _counts(verdicts: Iterable[Outcome]) -> RunCounts:
    tally = Counter(verdicts)
    return RunCounts(tally["pass"], tally["fail"], tally["inconclusive"])


def _case_result(case: Case, runs: list[RunResult], used: list[RunUsage]) -> CaseResult:
    counts = _counts(run.verdict for run in runs)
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
        usage=usage_of(used),
        runs=runs,
    )


def _idle_warnings(case: Case, results: list[Checked]) -> Iterator[str]:
    for place in results[0].idle if results else ():
        if all(place in checked.idle for checked in results):
            check = case.checks[place]
            where = f"{case.file}:{check.info.line}: " if case.file else ""
            yield printable(f"{where}`among: {check.among}` selected no step in any run of {case.name}.")


def _binding_warnings(cases: Sequence[Case], runs: list[JudgedRun]) -> Iterator[str]:
    strays = Counter(run.stray_label for run in runs if run.stray_label is not None)
    names = [case.name for case in cases]
    for label, times in strays.most_common(_MOST_LABELS_WARNED):
        hint = suggestion(label, names, choices=False)
        yield printable(
            f"No case is named {label[:80]!r}, the label of {counted(times, 'run')}. {hint}"
        ).strip()
    if len(strays) > _MOST_LABELS_WARNED:
        yield f"No case is named by {counted(len(strays) - _MOST_LABELS_WARNED, 'more label')}."
    if unmatched := [run for run in runs if run.unmatched and run.stray_label is None]:
        advice = "Label runs with test.case.name, or give a case an `input` or a `match` that fits."
        yield f"{counted(len(unmatched), 'run')} matched no case. {advice}"
