"""Reads AutoGen's spans, which hold no content and include no model calls."""

from otel_evals.dialects.spec import Dialect, content_setting

_CLIENT = "instrument the model client too, with content capture on, since AutoGen has no such setting"

DIALECT = Dialect(
    name="AutoGen",
    scopes=("autogen",),
    settings={**content_setting(_CLIENT), "model_calls": _CLIENT, "tokens": _CLIENT},
)
