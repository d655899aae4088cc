"""Turns agents' own session files and lists of chat messages into GenAI spans, one module a format."""
