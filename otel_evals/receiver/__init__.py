"""Receives OTLP over HTTP and gRPC, and writes it to a store."""
