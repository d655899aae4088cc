"""Writes the report as one page. Python decides what it holds; the scripts in assets/ draw it."""

from otel_evals.reports.html.page import render, render_report, render_runs

__all__ = ["render", "render_report", "render_runs"]
