"""Keeps, compares and reviews rounds of checking."""

from otel_evals.history.database import DEFAULT_PATH
from otel_evals.history.reading import TrendPoint, trends
from otel_evals.history.recording import record_round

__all__ = ["DEFAULT_PATH", "TrendPoint", "record_round", "trends"]
