"""Holds the rules on edits and test runs."""
