"""Runs and cases in, results out. Every way in shares it."""

from otel_evals.evaluate.checking import check_run
from otel_evals.evaluate.evaluator import Evaluator
from otel_evals.evaluate.summary import JudgedRun

__all__ = ["Evaluator", "JudgedRun", "check_run"]
