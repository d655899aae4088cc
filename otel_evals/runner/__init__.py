"""Starts an agent's command for each attempt, and stores the telemetry that it sends."""
