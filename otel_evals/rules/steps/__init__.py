"""Holds the rules on a run's steps."""
