"""Binding each run to its cases, checking it, and asking the questions that the rules leave open."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from otel_evals.cases.binding import Binder
from otel_evals.cases.case import Case
from otel_evals.errors import CaseError, suggestion
from otel_evals.evaluate.checking import Checked, Checker, as_result, forbidden_texts, verdict_of
from otel_evals.evaluate.summary import JudgedRun, summed_up
from otel_evals.model.redaction import MASK_SECRETS, Redaction
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.model.text import printable
from otel_evals.rules.values import nfc
from otel_evals.telemetry.losses import Loss

_QUESTIONS_AT_ONCE = 4


class Evaluator:
    """`only` binds every run to that case alone. Runs of the `left_out` cases are passed over in silence."""

    def __init__(
        self,
        cases: Sequence[Case],
        *,
        only: str | None = None,
        redaction: Redaction = MASK_SECRETS,
        left_out: Sequence[Case] = (),
    ) -> None:
        self.cases = list(cases) if only is None else [_named(only, [*cases, *left_out])]
        if not self.cases:
            raise CaseError("no cases were selected")
        self.redaction = replace(redaction, find_forbidden=self._forbidden_texts)
        self._only = only
        self.left_out = left_out
        self._binder = Binder([*cases, *(case for case in left_out if not case.policy)])
        self._checkers = {case.name: Checker(case, self.redaction) for case in self.cases}
        self._models: dict[frozenset[str | None], tuple[str, ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (
            self.cases,
            self._only,
            replace(self.redaction, find_forbidden=None),
            self.left_out,
        )

    def judge(self, run: Run) -> JudgedRun:
        seen = frozenset([turn.model for turn in run.model_call_list])
        if seen not in self._models:
            self._models[seen] = tuple(
                sorted(printable(self.redaction.name(model)) for model in seen if model)
            )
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
            stray_label=None
            if run.label is None or binder.knows(run.label)
            else self.redaction.text(run.label),
            nameless=run.label is None and run.input is None,
        )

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
        redact = self.redaction.message
        return summed_up(
            self.cases,
            self._answered(runs),
            losses=[replace(loss, where=redact(loss.where), message=redact(loss.message)) for loss in losses],
            allow_loss=allow_loss,
            warnings=[redact(warning) for warning in warnings],
            traces_without_agent=traces_without_agent,
        )

    def _forbidden_texts(self, run: Run) -> list[str]:
        """Returns what the run's cases forbid and find in it, so that no other case's report shows it."""
        if self._only is not None:
            return forbidden_texts(self.cases, run)
        matched = (case for case, _ in self._binder.matched(run))
        return forbidden_texts((*self._binder.own(run), *self._binder.policies, *matched), run)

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
                checks[place] = as_result(info, question.ask(), checked.redaction or self.redaction)
            if checked.questions:
                verdict = verdict_of(checks, checked.result.failure)
                result = replace(checked.result, checks=tuple(checks), verdict=verdict)
                if all(check.outcome == "pass" for check in checks):
                    result = replace(result, excerpt=(), turns=())
                checked = replace(checked, result=result, questions=(), redaction=None)
            results.append(checked)
        return replace(run, results=tuple(results))


def _restored(
    cases: list[Case], only: str | None, redaction: Redaction, left_out: Sequence[Case]
) -> Evaluator:
    return Evaluator(cases, only=only, redaction=redaction, left_out=left_out)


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
