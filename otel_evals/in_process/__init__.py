"""Collects an agent's spans inside its own process.

A package named `capture` would hide the public function `otel_evals.capture`.
"""
