"""The table of rules. A family is imported when a case first names one of its rules."""

from importlib import import_module

from otel_evals.rules.base import Rule

_FAMILIES = {
    "steps.calls": ("calls", "never_calls", "only_calls", "count"),
    "steps.sequence": ("order", "exactly", "in_parallel"),
    "steps.pairs": ("before", "followed_by", "never_followed_by"),
    "steps.budgets": ("max_steps", "max_errors", "max_model_calls", "max_tokens", "max_seconds"),
    "steps.loops": ("no_loops",),
    "coding.testing": ("tests_before_concluding",),
    "steps.spans": ("spans",),
    "custom": ("python",),
    "coding.changes": (
        "output_is_diff",
        "max_files_touched",
        "touches_file",
        "leaves_unchanged",
        "lines_changed",
    ),
    "answer.structure": ("output_is_json", "json_schema"),
    "answer.references": ("references_exist",),
    "answer.wording": (
        "contains",
        "not_contains",
        "matches",
        "not_matches",
        "not_empty",
        "max_length",
        "occurrences",
    ),
    "answer.proxies": ("steps", "words", "readability", "sentence_length", "repetition"),
    "judge.rubric": ("rubric",),
}
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in names}
RULE_NAMES = tuple(_FAMILY_OF)


def rule_type(name: str) -> type[Rule]:
    """The class of a rule: `never_calls` is `NeverCalls` in its family's module."""
    family = import_module(f"otel_evals.rules.{_FAMILY_OF[name]}")
    found: type[Rule] = getattr(family, name.title().replace("_", ""))
    return found
