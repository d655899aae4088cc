"""Holds the rules. Each is a typed struct that sees only a Run, and has a row in `registry`."""
