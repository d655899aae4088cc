"""Trace files: finding them, undoing their compression and cutting them into records."""
