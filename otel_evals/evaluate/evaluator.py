"""Binds each run to its cases, checks it, and asks the questions that the rules leave open."""

import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from otel_evals.cases.binding import Binder
from otel_evals.cases.case import Case
from otel_evals.errors import CaseError, suggestion
from otel_evals.evaluate.checking import Checked, Checker, as_result, forbidden_texts, verdict_of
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


class Evaluator:
    """Judges runs one by one, in any process, and then sums the results up in a report.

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
        self._names.add(run)
        seen = frozenset([call.model for call in run.model_call_list])
        if seen not in self._models:
            self._models[seen] = tuple(
                sorted(printable(self.redaction.name(model)) for model in seen if model)
            )
        usage = run_usage(run, self._prices)
        if self._only is not None:
            checked = self._checker(self._binder.row_of(self.cases[0], run)).check(run)
            return JudgedRun(run.id, run.start, self._models[seen], (checked,), self._names.vocabulary, usage)

        binder, checkers = self._binder, self._checkers
        own = {case.name: case for case in binder.own(run)}
        sure = dict.fromkeys(own, True)
        for case in binder.policies:
            sure[case.name] = True
        for case, surely in binder.matched(run):
            sure.setdefault(case.name, surely)
        results = []
        for name, surely in sure.items():
            if name in checkers:
                checker = self._checker(own[name]) if name in own else checkers[name]
                checked = checker.check(run, through_match=name not in own)
                if surely or checked.result.verdict != "pass":
                    results.append(checked if surely else _in_doubt(checked, _MAY_NOT_MATCH))
        return JudgedRun(
            run.id,
            run.start,
            self._models[seen],
            tuple(results),
            self._names.vocabulary,
            usage,
            unmatched=not results and not any(sure.values()),
            stray_label=None
            if run.label is None or binder.knows(run.label)
            else self.redaction.text(run.label),
            input_unknown=binder.cannot_tell(run),
        )

    def judge_selected(self, run_filter: RunFilter, run: Run) -> JudgedRun | None:
        """Checks a run unless the filter leaves it out. If it may, the run can neither pass nor fail."""
        selected = run_filter.selects(run)
        if selected is not None:
            return self.judge(run) if selected else None
        judged = self.judge(run)
        unpassed = (checked for checked in judged.results if checked.result.verdict != "pass")
        results = tuple(_in_doubt(checked, _MAY_NOT_BE_SELECTED) for checked in unpassed)
        return replace(judged, results=results, maybe_selected=True)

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
