"""Finds what a coding agent edited and tested, from its commands, its patches and their output."""
