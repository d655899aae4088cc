"""Recognises test commands, and reads their verdict from output and exit codes."""
