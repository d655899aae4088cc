"""Finds the files that a step changes: through diffs, editors and commands that write."""
