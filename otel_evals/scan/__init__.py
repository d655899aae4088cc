"""Finds the common faults of agents in runs for which nobody has written a case."""
