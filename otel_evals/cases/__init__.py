"""Loads and validates case files, and binds runs to cases."""

from otel_evals.cases.case import Case
from otel_evals.cases.loader import load_cases, parse_cases

__all__ = ["Case", "load_cases", "parse_cases"]
