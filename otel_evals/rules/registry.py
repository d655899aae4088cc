"""The table of rules: each one's name in a case file, and its class."""

from otel_evals.rules import custom, entry
from otel_evals.rules.answer import proxies, references, structure, wording
from otel_evals.rules.base import Rule
from otel_evals.rules.coding import changes, testing, verify
from otel_evals.rules.judge import rubric
from otel_evals.rules.steps import budgets, calls, grounding, loops, pairs, require, sequence, spans

RULES: dict[str, type[Rule]] = {
    "calls": calls.Calls,
    "never_calls": calls.NeverCalls,
    "only_calls": calls.OnlyCalls,
    "count": calls.Count,
    "order": sequence.Order,
    "exactly": sequence.Exactly,
    "in_parallel": sequence.InParallel,
    "before": pairs.Before,
    "followed_by": pairs.FollowedBy,
    "never_followed_by": pairs.NeverFollowedBy,
    "require": require.Require,
    "args_grounded": grounding.ArgsGrounded,
    "any_of": entry.AnyOf,
    "max_steps": budgets.MaxSteps,
    "max_errors": budgets.MaxErrors,
    "max_model_calls": budgets.MaxModelCalls,
    "max_tokens": budgets.MaxTokens,
    "max_cost": budgets.MaxCost,
    "max_seconds": budgets.MaxSeconds,
    "no_loops": loops.NoLoops,
    "tests_before_concluding": testing.TestsBeforeConcluding,
    "tests_before": testing.TestsBefore,
    "spans": spans.Spans,
    "python": custom.Python,
    "verify": verify.Verify,
    "output_is_diff": changes.OutputIsDiff,
    "max_files_touched": changes.MaxFilesTouched,
    "touches_file": changes.TouchesFile,
    "leaves_unchanged": changes.LeavesUnchanged,
    "lines_changed": changes.LinesChanged,
    "output_is_json": structure.OutputIsJson,
    "json_schema": structure.JsonSchema,
    "references_exist": references.ReferencesExist,
    "contains": wording.Contains,
    "not_contains": wording.NotContains,
    "matches": wording.Matches,
    "not_matches": wording.NotMatches,
    "not_empty": wording.NotEmpty,
    "max_length": wording.MaxLength,
    "occurrences": wording.Occurrences,
    "steps": proxies.Steps,
    "words": proxies.Words,
    "readability": proxies.Readability,
    "sentence_length": proxies.SentenceLength,
    "repetition": proxies.Repetition,
    "rubric": rubric.Rubric,
}
