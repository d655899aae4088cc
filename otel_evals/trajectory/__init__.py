"""Builds runs from spans: joins traces, finds turns, merges duplicates, orders steps and finds gaps."""

from otel_evals.trajectory.build import assemble, assemble_all, build_runs, one_run
from otel_evals.trajectory.grouping import file_by_trace, group_traces
from otel_evals.trajectory.offered_tools import offered_tools
from otel_evals.trajectory.reading import Reading
from otel_evals.trajectory.trace import Trace, read_trace

__all__ = [
    "Reading",
    "Trace",
    "assemble",
    "assemble_all",
    "build_runs",
    "file_by_trace",
    "group_traces",
    "offered_tools",
    "one_run",
    "read_trace",
]
