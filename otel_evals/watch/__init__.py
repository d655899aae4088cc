"""Checks the runs in a store while it is being written."""
