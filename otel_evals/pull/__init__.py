"""Copies whole traces from a tracing backend into a store."""
