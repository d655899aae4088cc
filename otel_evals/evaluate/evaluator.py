"""Binding each run to its cases, and summing the results up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.cases.binding import Binder
from otel_evals.cases.case import Case
from otel_evals.errors import CaseError
from otel_evals.evaluate.checking import Checked, Checker, as_result, verdict_of
from otel_evals.model.results import (
    CaseResult,
    Outcome,
    Report,
    RunCounts,
    RunResult,
    Summary,
    pass_hat_k,
    worst,
)
from otel_evals.model.run import Run
from otel_evals.model.text import counted, printable
from otel_evals.rules.values import nfc
from otel_evals.yaml_source import suggestion

_QUESTIONS_AT_ONCE = 4
_MOST_LABELS_WARNED = 10


class JudgedRun(Struct, frozen=True, gc=False):
    """All that is kept of a run once it has been checked."""

    id: str
    start: int | None
    models: tuple[str, ...]
    results: tuple[Checked, ...]
    unmatched: bool = False
    stray_label: str | None = None
    """Its label, if that names no case."""
    nameless: bool = False
    """It has neither a label nor a recorded input to be bound by."""


class Evaluator:
    """`only` binds every run to that case alone. Runs of the `left_out` cases are passed over in silence."""

    def __init__(
        self,
        cases: Sequence[Case],
        *,
        only: str | None = None,
        content: bool = True,
        left_out: Sequence[Case] = (),
    ) -> None:
        self.cases = list(cases) if only is None else [_named(only, [*cases, *left_out])]
        if not self.cases:
            raise CaseError("no cases were selected")
        self.content = content
        self._only = only
        self.left_out = left_out
        self._binder = Binder([*cases, *(case for case in left_out if not case.policy)])
        self._checkers = {case.name: Checker(case, content) for case in self.cases}
        self._models: dict[frozenset[str | None], tuple[str, ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.cases, self._only, self.content, self.left_out)

    def judge(self, run: Run) -> JudgedRun:
        seen = frozenset([turn.model for turn in run.turns])
        if seen not in self._models:
            self._models[seen] = tuple(sorted(printable(model) for model in seen if model))
        if self._only is not None:
            return JudgedRun(
                run.id, run.start, self._models[seen], (self._checkers[self.cases[0].name].check(run),)
            )

        binder, checkers = self._binder, self._checkers
        sure = {case.name: True for case in (*binder.own(run), *binder.policies)}
        for case, surely in binder.matched(run):
            sure.setdefault(case.name, surely)
        results = []
        for name, surely in sure.items():
            if name in checkers:
                checked = checkers[name].check(run)
                if surely or checked.result.verdict != "pass":
                    results.append(checked if surely else _perhaps_bound(checked))
        return JudgedRun(
            run.id,
            run.start,
            self._models[seen],
            tuple(results),
            unmatched=not results and not any(sure.values()),
            stray_label=None if run.label is None or binder.knows(run.label) else run.label,
            nameless=run.label is None and run.input is None,
        )

    def report(
        self, judged: Iterable[JudgedRun], *, warnings: Iterable[str] = (), traces_without_agent: int = 0
    ) -> Report:
        """Asks the questions that the rules left open, then sums up."""
        runs = self._answered(sorted(judged, key=lambda run: (run.start or 0, run.id)))
        by_case: dict[str, list[Checked]] = {case.name: [] for case in self.cases}
        for run in runs:
            for checked in run.results:
                by_case[checked.case].append(checked)
        cases = [
            _case_result(case, [checked.result for checked in by_case[case.name]]) for case in self.cases
        ]
        summary = Summary(
            runs=_counts(worst([one.result.verdict for one in run.results]) for run in runs if run.results),
            pass_hat_k=pass_hat_k([c.counts for c in cases if c.runs and not c.policy and not c.holdout]),
            models=sorted({model for run in runs if run.results for model in run.models}),
            traces_without_agent=traces_without_agent,
        )
        idle = (warning for case in self.cases for warning in _idle_warnings(case, by_case[case.name]))
        return Report(
            verdict=worst(case.verdict for case in cases),
            summary=summary,
            cases=cases,
            unmatched_runs=[run.id for run in runs if run.unmatched],
            warnings=[*warnings, *self._binding_warnings(runs), *idle],
        )

    def _answered(self, runs: list[JudgedRun]) -> list[JudgedRun]:
        waiting = [place for place, run in enumerate(runs) if any(one.questions for one in run.results)]
        if waiting:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool:
                for place, run in zip(waiting, pool.map(self._ask, [runs[p] for p in waiting]), strict=True):
                    runs[place] = run
        return runs

    def _ask(self, run: JudgedRun) -> JudgedRun:
        results = []
        for checked in run.results:
            checks = list(checked.result.checks)
            for place, question in checked.questions:
                info = self._checkers[checked.case].case.checks[place].info
                checks[place] = as_result(info, question.ask(), self.content)
            if checked.questions:
                excerpt = checked.result.excerpt if any(c.outcome != "pass" for c in checks) else ()
                verdict = verdict_of(checks, checked.result.failure)
                result = replace(checked.result, checks=tuple(checks), verdict=verdict, excerpt=excerpt)
                checked = replace(checked, result=result, questions=())
            results.append(checked)
        return replace(run, results=tuple(results))

    def _binding_warnings(self, runs: list[JudgedRun]) -> Iterator[str]:
        strays = Counter(run.stray_label for run in runs if run.stray_label is not None)
        names = [case.name for case in self.cases]
        for label, times in strays.most_common(_MOST_LABELS_WARNED):
            hint = suggestion(label, names, choices=False)
            yield printable(
                f"No case is named {label[:80]!r}, the label of {counted(times, 'run')}. {hint}"
            ).strip()
        if len(strays) > _MOST_LABELS_WARNED:
            yield f"No case is named by {counted(len(strays) - _MOST_LABELS_WARNED, 'more label')}."
        unmatched = [run for run in runs if run.unmatched and run.stray_label is None]
        if unmatched:
            nameless = sum(run.nameless for run in unmatched)
            why = (
                f" The input of {nameless:,} was not recorded, so no `input` could match." if nameless else ""
            )
            advice = "Label runs with test.case.name, or name a case with --case."
            yield f"{counted(len(unmatched), 'run')} matched no case.{why} {advice}"


def _restored(cases: list[Case], only: str | None, content: bool, left_out: Sequence[Case]) -> Evaluator:
    return Evaluator(cases, only=only, content=content, left_out=left_out)


def _named(name: str, cases: list[Case]) -> Case:
    for case in cases:
        if case.name == nfc(name):
            return case
    raise CaseError(f"no case is named {name!r}. {suggestion(name, [case.name for case in cases])}")


def _perhaps_bound(checked: Checked) -> Checked:
    """A run that may not belong to the case cannot fail it, and must not vanish from it either."""
    doubt = "the record does not settle `match`, so the run may not belong to this case. If it does: "
    checks = tuple(
        replace(check, outcome="inconclusive", message=doubt + check.message)
        if check.outcome == "fail"
        else check
        for check in checked.result.checks
    )
    return replace(
        checked, result=replace(checked.result, verdict="inconclusive", checks=checks), questions=()
    )


def _counts(verdicts: Iterable[Outcome]) -> RunCounts:
    tally = Counter(verdicts)
    return RunCounts(tally["pass"], tally["fail"], tally["inconclusive"])


def _case_result(case: Case, runs: list[RunResult]) -> CaseResult:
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
        runs=runs,
    )


def _idle_warnings(case: Case, results: list[Checked]) -> Iterator[str]:
    for place in results[0].idle if results else ():
        if all(place in checked.idle for checked in results):
            check = case.checks[place]
            where = f"{case.file}:{check.info.line}: " if case.file else ""
            yield printable(f"{where}`among: {check.among}` selected no step in any run of {case.name}.")
