"""Runs the user's own function as a rule."""

import hashlib
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from copy import deepcopy
from functools import cache, reduce
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from inspect import iscoroutinefunction, signature
from types import ModuleType
from typing import Any, Self

from msgspec.structs import replace

from otel_evals.model.run import Run
from otel_evals.model.text import quoted
from otel_evals.rules.base import PASSED, CaseContext, Finding, Rule, failed
from otel_evals.rules.values import Name

_LONGEST_MESSAGE = 500


class Python(Rule, frozen=True):
    """`module:function`. Given the Run, it returns True, False, None, or one of them with a message."""

    python: str
    name: Name | None = None
    """What reports call the rule."""
    params: dict[str, Any] | None = None
    """Keyword arguments for the function."""
    _folders: tuple[str, ...] = ()
    """Where the module is looked for first. Worker processes import it for themselves."""

    def __post_init__(self) -> None:
        module, _, function = self.python.partition(":")
        if module.endswith(".py") or not all(map(str.isidentifier, f"{module}.{function}".split("."))):
            raise ValueError(f"python must be module:function, such as checks:is_polite, not {self.python!r}")

    def in_case(self, context: CaseContext) -> Self:
        rule = replace(self, _folders=(str(context.folder), os.getcwd()))
        try:
            function = _function(rule.python, rule._folders)
        except (Exception, SystemExit) as error:  # Importing runs the user's code.
            places = "Modules are looked for beside the case file, in the working directory, then as usual"
            hint = f". {places}" if isinstance(error, ModuleNotFoundError) else ""
            raise ValueError(f"cannot load {self.python}: {type(error).__name__}: {error}{hint}") from error
        if not callable(function):
            raise ValueError(f"{self.python} is not a function")
        if iscoroutinefunction(function):
            raise ValueError(f"{self.python} is async. Call it from a plain function, with asyncio.run")
        try:
            with suppress(ValueError):  # Some built-in functions do not tell their parameters.
                signature(function).bind(None, **self.params or {})
        except TypeError as error:
            raise ValueError(f"{self.python} cannot take the run and these `params`: {error}") from None
        return rule

    def check(self, run: Run) -> Finding:
        try:
            # Standard output may be carrying the JSON report.
            with redirect_stdout(sys.stderr):
                answer = _function(self.python, self._folders)(run, **deepcopy(self.params or {}))
        except AssertionError as error:
            return failed(f"an assertion of {self.python} failed {_where(error)}")
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a broken check must not pass, or stop the others
            return Finding("inconclusive", f"{self.python} raised {type(error).__name__} {_where(error)}")
        verdict, said = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
        message = quoted(str(said), _LONGEST_MESSAGE) if said else None
        if verdict is True:
            return Finding("pass", message) if message else PASSED
        if verdict is False:
            return failed(message or f"{self.python} returned False")
        if verdict is None:
            advice = "which means that it cannot tell. If it only asserts, end it with `return True`"
            return Finding("inconclusive", message or f"{self.python} returned None, {advice}")
        kind = f"{type(verdict).__module__}.{type(verdict).__name__}".removeprefix("builtins.")
        advice = "To go by its truth, wrap it in bool()"
        return Finding("inconclusive", f"{self.python} returned a {kind}, not True, False or None. {advice}")


def _where(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"at {os.path.basename(frame.filename)}:{frame.lineno}"
    return f"{place}: {quoted(str(error), _LONGEST_MESSAGE)}" if str(error) else place


@cache
def _function(reference: str, folders: tuple[str, ...]) -> Callable[..., object]:
    module, _, name = reference.partition(":")
    with redirect_stdout(sys.stderr):
        found: Callable[..., object] = reduce(getattr, name.split("."), _module(module, folders))  # type: ignore[assignment]
    return found


def _module(name: str, folders: tuple[str, ...]) -> ModuleType:
    sys.path += [folder for folder in folders if folder not in sys.path]
    spec = PathFinder.find_spec(name.partition(".")[0], folders)
    if spec is None or spec.origin is None:
        return import_module(name)
    imported = sys.modules.get(spec.name)
    usual = getattr(imported, "__spec__", None) if imported else PathFinder.find_spec(spec.name)
    if usual is not None and usual.origin == spec.origin:
        return import_module(name)
    # The name means another file, as when two folders of cases each have a checks.py.
    package = ModuleSpec(f"_cases_{hashlib.sha256(ascii(folders).encode()).hexdigest()[:12]}", None)
    package.submodule_search_locations = list(folders)
    sys.modules.setdefault(package.name, module_from_spec(package))
    return import_module(f"{package.name}.{name}")
