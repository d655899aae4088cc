"""Collects an agent's spans inside its own process."""
