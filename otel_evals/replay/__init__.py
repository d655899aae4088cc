"""Applies a function to every run in some files: in one process, in several, or on a Dask cluster."""

from otel_evals.replay.replay import LeftOut, Replay

__all__ = ["LeftOut", "Replay"]
