"""Parses shell scripts and unwraps the commands in them. Nothing is ever run."""
