"""Defines the options that decide how telemetry is read."""

from msgspec import Struct

from otel_evals.dialects.spec import Dialect
from otel_evals.model.redaction import MASK_SECRETS, Redaction

EACH_TRACE = "trace"
"""The value of `group_by` that keeps every trace apart."""


class Reading(Struct, frozen=True, kw_only=True):
    group_by: str | None = None
    """An attribute of a span or a resource. Traces that share its value are one run."""
    conventions: tuple[Dialect, ...] = ()
    """The user's own conventions, which are tried before the built-in ones."""
    redaction: Redaction = MASK_SECRETS
    """Decides whether a run may be named after an attribute's value, which every report would print."""


BY_DEFAULT = Reading()
