"""Files to results: shares of the input, worker processes, Dask."""

from otel_evals.replay.replay import LeftOut, Replay

__all__ = ["LeftOut", "Replay"]
