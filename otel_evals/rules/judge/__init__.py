"""Asks a model to grade an answer."""
