"""Asserts rules on what a test captured."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from otel_evals.api.checking import check, explain
from otel_evals.cases import Case, load_cases, parse_cases
from otel_evals.cases.binding import Binder
from otel_evals.cases.entries import ENTRY_KEYS
from otel_evals.cases.keys import ALIASES
from otel_evals.errors import CaseError
from otel_evals.in_process.capture import Capture
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.rules.registry import RULES
from otel_evals.yaml_source.converter import file_fields

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

_WrittenEntry = Mapping[str, Any]


class Trajectory(Capture):
    """What the pytest fixture `trajectory` gives: a capture of the whole test."""

    # A process runs one test at a time, and async test runners do not pass a fixture's context on.
    _takes_everything = True

    def __init__(self, test_name: str, folder: Path) -> None:
        super().__init__()
        self._test_name = test_name
        self._folder = folder

    def watch(self, provider: "TracerProvider") -> None:
        """Also captures from a tracer provider that is not the global one."""
        from otel_evals.in_process.span_processor import listen_to

        listen_to(provider)

    def assert_rules(self, *entries: _WrittenEntry | Sequence[_WrittenEntry], **rules: Any) -> Report:
        """Fails unless the run passes these rules, given as entries of a case or as keywords."""
        __tracebackhide__ = True
        listed = [one for entry in entries for one in (entry if isinstance(entry, list | tuple) else [entry])]
        allow_error = rules.pop("allow_error", False)
        trajectory = [*listed, *_as_entries(rules)]
        written = {"case": self._test_name, "allow_error": allow_error, "trajectory": trajectory}
        try:
            (case,) = parse_cases(written, self._folder)
        except CaseError as error:
            # pytest would print the source of every frame of the loader.
            raise error.with_traceback(None) from None
        return self._assert(check(case, self.run, case=case.name))

    def assert_case(self, case: Case | str | os.PathLike[str], name: str | None = None) -> Report:
        """Fails unless the run passes a case, or the case `name` of a file. Inconclusive is no pass."""
        __tracebackhide__ = True
        cases = [case] if isinstance(case, Case) else load_cases(self._located(Path(case)))
        if name is None and len(cases) > 1:
            raise CaseError(f"{case} holds {len(cases)} cases: name one, such as {cases[0].name!r}")
        run = self.run
        return self._assert(check([_for_run(one, run) for one in cases], run, case=name or cases[0].name))

    def _assert(self, report: Report) -> Report:
        __tracebackhide__ = True
        if report.verdict != "pass":
            raise AssertionError(f"\n{explain(report)}")
        checks = report.cases[0].runs[0].checks
        if report.warnings or any(one.outcome != "pass" and one.severity == "warn" for one in checks):
            warnings.warn(f"\n{explain(report)}", stacklevel=3)
        return report

    def _located(self, path: Path) -> Path:
        return beside if (beside := self._folder / path).exists() else path


def _for_run(case: Case, run: Run) -> Case:
    """Returns a case with a dataset cut down to the run's row, since one test cannot run the others."""
    own = Binder([case]).row_of(case, run)
    return replace(case, rows=(own,)) if case.rows and own.row else case


def _as_entries(keywords: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Groups keywords into entries. One that is no rule goes with the nearest earlier rule that takes it.

    With no such rule it goes with the next, so that `every=` may stand before `require=`.
    """
    entries = {name: {name: value} for name, value in keywords.items() if name in RULES or name in ALIASES}
    earlier: list[str] = []
    for key, value in keywords.items():
        if key in entries:
            earlier.insert(0, key)
            continue
        taker = next((name for name in (*earlier, *entries) if _takes(name, key)), key)
        entries.setdefault(taker, {})[key] = value
    return list(entries.values())


def _takes(rule: str, key: str) -> bool:
    return key in ENTRY_KEYS or (rule in RULES and key in file_fields(RULES[rule]))
