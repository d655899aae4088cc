"""Holds what is particular to each coding agent, one module an agent."""
