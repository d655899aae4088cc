"""Spans and log records as they were sent, with no opinion on what they mean."""
