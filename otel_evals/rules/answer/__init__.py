"""Holds the rules on a run's answer."""
