"""Reads status, scope and dropped counts from the tags in which Jaeger and Zipkin carry them."""

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.records import STATUS_ERROR, Span


def lift_special_tags(span: Span) -> Span:
    """Moves the special tags out of the span's attributes and into its fields."""
    tags = span.attributes
    old_scope = tags.pop("otel.library.name", None)
    span.scope = fields.text(tags.pop("otel.scope.name", old_scope), "the scope")
    span.dropped_attributes = fields.count(
        tags.pop("otel.dropped_attributes_count", None), "otel.dropped_attributes_count"
    )
    span.status = fields.status(tags.pop("otel.status_code", None))
    span.status_message = fields.text(tags.pop("otel.status_description", None), "the status description")
    error = tags.get("error")
    if error not in (None, False, "false"):
        span.status = STATUS_ERROR
        if error is True or error == "true":
            del tags["error"]
        elif isinstance(error, str) and not span.status_message:
            span.status_message = tags.pop("error")  # Zipkin's error tag holds the description.
    restore_description(span)
    return span


def restore_description(span: Span) -> None:
    """Takes a failure's description from `error.message`, where Jaeger puts one that came from Zipkin."""
    message = span.attributes.get("error.message")
    if span.status == STATUS_ERROR and not span.status_message and isinstance(message, str):
        span.status_message = message
