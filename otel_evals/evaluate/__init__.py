"""Checks runs against cases. Every command, and the Python interface, gets its verdicts here."""

from otel_evals.evaluate.checking import check_run
from otel_evals.evaluate.evaluator import Evaluator
from otel_evals.evaluate.summary import JudgedRun

__all__ = ["Evaluator", "JudgedRun", "check_run"]
