"""Finds trace files, undoes their compression and cuts them into records."""
