"""Holds the wording and layout that several reports share."""
