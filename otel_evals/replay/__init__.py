"""Files to results: shares of the input, worker processes, Dask."""

from otel_evals.replay.replay import LeftOut, Replay, read_runs

__all__ = ["LeftOut", "Replay", "read_runs"]
