"""Writes results for people and programs, one module a report. Reports decide nothing."""
