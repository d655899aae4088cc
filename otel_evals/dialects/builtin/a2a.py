"""Reads the spans of the A2A SDK, with which an agent calls one on another service."""

from otel_evals.dialects.spec import Dialect, Marker

DIALECT = Dialect(
    name="A2A",
    signs=("",),
    markers=(Marker("other", span="a2a.client.*.send_message*", calls_an_agent=True),),
)
