"""Finds the plain-text results that an SDK's limit on the length of attributes cut short.

Such a cut leaves no mark in plain text. It does in JSON, and all that it cuts has the same length.
"""

from collections.abc import Iterable

from otel_evals.dialects.values import Partial, is_cut_json
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call

_LOWEST_LIMIT = 100


def mark_cut_results(calls: list[Call], witnesses: Iterable[Node]) -> None:
    """Marks the longest results as partial if a witness has cut JSON of just their length."""
    longest = max([len(call.result) for call in calls if type(call.result) is str], default=0)
    if longest < _LOWEST_LIMIT:
        return
    texts = [
        one for node in witnesses for one in node.values.values() if type(one) is str and len(one) == longest
    ]
    if any(map(is_cut_json, texts)):
        for call in calls:
            if type(call.result) is str and len(call.result) == longest:
                call.result = Partial(call.result)
