"""Evaluates the expressions of `require`: Python's syntax on recorded data, with three outcomes."""
