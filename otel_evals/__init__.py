"""Check the path an AI agent took, from its OpenTelemetry traces."""
