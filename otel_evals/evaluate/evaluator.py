"""Binds each run to its cases, checks it, and asks the questions that the rules leave open."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.cases.binding import Binder
from otel_evals.cases.case import Case
from otel_evals.errors import CaseError, suggestion
from otel_evals.evaluate.checking import Checked, Checker, Findings, as_result, forbidden_texts, verdict_of
from otel_evals.evaluate.run_filter import RunFilter
from otel_evals.evaluate.summary import JudgedRun, Tally
from otel_evals.evaluate.unknown_names import NameCollector, name_warnings
from otel_evals.model.redaction import MASK_SECRETS, Redaction
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.model.spool import MOST_HELD
from otel_evals.model.text import printable
from otel_evals.rules.cost import run_usage
from otel_evals.rules.values import nfc
from otel_evals.telemetry.losses import Loss

_QUESTIONS_AT_ONCE = 4
_RUNS_AT_ONCE = 1024
_MAY_NOT_MATCH = "the record does not settle `match`, so the run may not belong to this case. If it does: "
_MAY_NOT_BE_SELECTED = (
    "the record does not settle --since, --until or --where. If the run is among those meant: "
)


class _Binding(Struct, gc=False):
    """A case that a run belongs to, or may."""

    checker: Checker | None
    """None for a case that was left out."""
    sure: bool = True
    through_match: bool = True


class Evaluator:
    """Judges runs in any process, and then sums the results up in a report.

    `only` binds every run to that case alone. Runs of the `left_out` cases are passed over in silence.
    With `priced`, the cost of a run that records none is looked up, which takes a slow import.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        *,
        only: str | None = None,
        redaction: Redaction = MASK_SECRETS,
        left_out: Sequence[Case] = (),
        priced: bool = False,
    ) -> None:
        self.cases = list(cases) if only is None else [_find_case(only, [*cases, *left_out])]
        if not self.cases:
            raise CaseError("no cases were selected")
        self.redaction = replace(redaction, find_forbidden=self._forbidden_texts)
        self._only = only
        self.left_out = left_out
        self._binder = Binder([*cases, *(case for case in left_out if not case.policy)])
        self._checkers = {case.name: Checker(case, self.redaction) for case in self.cases}
        self._row_checkers: dict[tuple[str, str], Checker] = {}
        self._models: dict[frozenset[str | None], tuple[str, ...]] = {}
        prices = {model: price for case in self.cases for model, price in (case.prices or {}).items()}
        self._prices = prices if priced else None
        self._names = NameCollector(self.cases)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (
            self.cases,
            self._only,
            replace(self.redaction, find_forbidden=None),
            self.left_out,
            self._prices is not None,
        )

    def judge(self, run: Run) -> JudgedRun:
        """Checks a run against each of its cases. No judge is asked."""
        return self.judge_all([run])[0]

    def judge_all(self, runs: Sequence[Run]) -> list[JudgedRun]:
        """Returns what `judge` does for each run, and is faster than one at a time."""
        bindings = list(map(self._bindings, runs))
        runs_of: dict[Checker, list[Run]] = defaultdict(list)
        for run, own in zip(runs, bindings, strict=True):
            for binding in own:
                if binding.checker:
                    runs_of[binding.checker].append(run)
        findings = {checker: checker.find_all(own) for checker, own in runs_of.items()}
        return [self._judged(run, own, findings) for run, own in zip(runs, bindings, strict=True)]

    def _bindings(self, run: Run) -> list[_Binding]:
        binder, checkers = self._binder, self._checkers
        if self._only is not None:
            case = binder.row_of(self.cases[0], run)
            return [_Binding(self._checker(case), through_match=case.policy)]
        bindings = {
            case.name: _Binding(self._checker(case) if case.name in checkers else None, through_match=False)
            for case in binder.own(run)
        }
        for case in binder.policies:
            bindings.setdefault(case.name, _Binding(checkers.get(case.name)))
        for case, sure in binder.matched(run):
            bindings.setdefault(case.name, _Binding(checkers.get(case.name), sure))
        return list(bindings.values())

    def _judged(self, run: Run, bindings: list[_Binding], findings: dict[Checker, Findings]) -> JudgedRun:
        self._names.add(run)
        seen = frozenset([call.model for call in run.model_call_list])
        if seen not in self._models:
            self._models[seen] = tuple(
                sorted(printable(self.redaction.name(model)) for model in seen if model)
            )
        usage = run_usage(run, self._prices)
        results = []
        for binding in bindings:
            if checker := binding.checker:
                checked = checker.checked(run, findings[checker], through_match=binding.through_match)
                if binding.sure or checked.result.verdict != "pass":
                    results.append(checked if binding.sure else _in_doubt(checked, _MAY_NOT_MATCH))
        if self._only is not None:
            return JudgedRun(
                run.id, run.start, self._models[seen], tuple(results), self._names.vocabulary, usage
            )
        binder = self._binder
        return JudgedRun(
            run.id,
            run.start,
            self._models[seen],
            tuple(results),
            self._names.vocabulary,
            usage,
            unmatched=not results and not any(binding.sure for binding in bindings),
            stray_label=None
            if run.label is None or binder.knows(run.label)
            else self.redaction.text(run.label),
            input_unknown=binder.cannot_tell(run),
        )

    def judge_selected(self, run_filter: RunFilter, runs: Sequence[Run]) -> list[JudgedRun | None]:
        """Checks each run unless the filter leaves it out. If it may, the run can neither pass nor fail."""
        selections = list(map(run_filter.selects, runs))
        kept = [run for run, selected in zip(runs, selections, strict=True) if selected is not False]
        judged = iter(self.judge_all(kept))
        return [
            None if selected is False else next(judged) if selected else _maybe_selected(next(judged))
            for selected in selections
        ]

    def report(
        self,
        judged: Iterable[JudgedRun],
        *,
        losses: Iterable[Loss] = (),
        allow_loss: bool = False,
        warnings: Iterable[str] = (),
        traces_without_agent: int = 0,
    ) -> Report:
        """Asks the questions that the rules left open, then sums up."""
        runs = sorted(judged, key=attrgetter("id"))
        runs.sort(key=lambda run: run.start or 0)
        return self.report_on(
            self.tally(runs, most_held=sys.maxsize),
            losses=losses,
            allow_loss=allow_loss,
            warnings=warnings,
            traces_without_agent=traces_without_agent,
        )

    def tally(self, in_order: Iterable[JudgedRun | None], *, most_held: int = MOST_HELD) -> Tally:
        """Asks the open questions of runs that come by start and id. None is a run that a filter left out.

        The results of a case with more than `most_held` are kept in a temporary file.
        """
        tally, runs = Tally(self.cases, most_held), iter(in_order)
        while some := list(islice(runs, _RUNS_AT_ONCE)):
            for run in self._ask_all(some):
                tally.add(run)
        return tally

    def report_on(
        self,
        tally: Tally,
        *,
        losses: Iterable[Loss],
        allow_loss: bool,
        warnings: Iterable[str],
        traces_without_agent: int,
    ) -> Report:
        """Sums a tally up."""
        redact = self.redaction.message
        unknown = name_warnings(filter(tally.has_run, self.cases), tally.vocabulary, self.redaction)
        return tally.report(
            absent=self._rows_without_a_run(tally),
            losses=[replace(loss, where=redact(loss.where), message=redact(loss.message)) for loss in losses],
            allow_loss=allow_loss,
            warnings=[*unknown, *map(redact, warnings)],
            traces_without_agent=traces_without_agent,
        )

    def _checker(self, case: Case) -> Checker:
        if case.row is None:
            return self._checkers[case.name]
        key = case.name, case.row.key
        return self._row_checkers.get(key) or self._row_checkers.setdefault(
            key, Checker(case, self.redaction)
        )

    def _rows_without_a_run(self, tally: Tally) -> list[Checked]:
        rows = [row for case in self.cases for row in case.rows]
        return [
            Checked(case.name, self._checker(case).unjudged(case.row.place, "no run has this row's input"))
            for case in rows
            if case.row and not tally.has_run(case)
        ]

    def _forbidden_texts(self, run: Run) -> list[str]:
        """Returns what the run's cases forbid and find in it, so that no other case's report shows it."""
        if self._only is not None:
            return forbidden_texts([self._binder.row_of(self.cases[0], run)], run)
        matched = (case for case, _ in self._binder.matched(run))
        return forbidden_texts((*self._binder.own(run), *self._binder.policies, *matched), run)

    def _ask_all(self, runs: list[JudgedRun | None]) -> list[JudgedRun | None]:
        waiting = {
            place: run for place, run in enumerate(runs) if run for one in run.results if one.questions
        }
        if waiting:
            from concurrent.futures import ThreadPoolExecutor  # It would slow every start-up.

            with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool:
                for place, run in zip(waiting, pool.map(self._ask, waiting.values()), strict=True):
                    runs[place] = run
        return runs

    def _ask(self, run: JudgedRun) -> JudgedRun:
        results = []
        for checked in run.results:
            checks = list(checked.result.checks)
            for place, question in checked.questions:
                info = self._checkers[checked.case].case.checks[place].info
                checks[place] = as_result(info, question.ask(), checked.redaction or self.redaction)
            if checked.questions:
                verdict = verdict_of(checks, checked.result.failure)
                result = replace(checked.result, checks=tuple(checks), verdict=verdict)
                if all(check.outcome == "pass" for check in checks):
                    result = replace(result, excerpt=(), turns=())
                checked = replace(checked, result=result, questions=(), redaction=None)
            results.append(checked)
        return replace(run, results=tuple(results))


def _restore(
    cases: list[Case], only: str | None, redaction: Redaction, left_out: Sequence[Case], priced: bool
) -> Evaluator:
    return Evaluator(cases, only=only, redaction=redaction, left_out=left_out, priced=priced)


def _find_case(name: str, cases: list[Case]) -> Case:
    for case in cases:
        if case.name == nfc(name):
            return case
    raise CaseError(f"no case is named {name!r}. {suggestion(name, [case.name for case in cases])}")


def _maybe_selected(judged: JudgedRun) -> JudgedRun:
    unpassed = (checked for checked in judged.results if checked.result.verdict != "pass")
    results = tuple(_in_doubt(checked, _MAY_NOT_BE_SELECTED) for checked in unpassed)
    return replace(judged, results=results, maybe_selected=True)


def _in_doubt(checked: Checked, doubt: str) -> Checked:
    """Makes the result inconclusive: a run that may not belong to a case can neither fail nor leave it."""
    checks = tuple(
        replace(check, outcome="inconclusive", message=doubt + check.message)
        if check.outcome == "fail"
        else check
        for check in checked.result.checks
    )
    return replace(
        checked, result=replace(checked.result, verdict="inconclusive", checks=checks), questions=()
    )
