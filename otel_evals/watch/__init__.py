"""Checks the runs in a store while `serve` writes it, and feeds the live page and the metrics."""
