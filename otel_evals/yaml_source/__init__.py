"""Reads YAML files as typed values, with a file and a line in every refusal. It knows no rule or case."""

from otel_evals.yaml_source.converter import COMMENT_MAY_FOLLOW, checked_by, convert, convert_struct
from otel_evals.yaml_source.nodes import YamlNode, from_data, load, one_line, parse

__all__ = [
    "COMMENT_MAY_FOLLOW",
    "YamlNode",
    "checked_by",
    "convert",
    "convert_struct",
    "from_data",
    "load",
    "one_line",
    "parse",
]
