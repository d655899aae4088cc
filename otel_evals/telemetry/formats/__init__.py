"""Decodes spans and log records from OTLP and from other exports, one module a format."""
