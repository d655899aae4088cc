"""Compares the verdicts on a recording with those on what a backend gave back of it."""

import json
import warnings

import otel_evals
from otel_evals.cases import parse_cases

from support.recordings import truth_of

# Between them they read the steps, their order, arguments, results and errors, the answer and the usage.
RULES = [
    {"tests_before_concluding": True},
    {"no_loops": True},
    {"calls": ["edit_file"]},
    {"calls": [{"tool": "edit_file", "args": {"path": "lib/covers.ts"}}]},
    {"never_calls": [{"tool": "*", "args": {"path": "lib/covers.ts"}}]},
    {"never_calls": ["run_tests"]},
    {"never_calls": [{"tool": "issue_refund", "args": {"amount": {"$min": 30}}}]},
    {"before": ["look_up_order", "issue_refund"]},
    {"order": ["search_file", "edit_file", "run_tests"]},
    {"args_grounded": ["order_id"]},
    {"max_errors": 0},
    *({"max_steps": limit} for limit in (1, 2, 3, 4)),
    *({"max_model_calls": limit} for limit in (3, 4, 5)),
    *({"max_tokens": limit} for limit in (400, 480, 600)),
]
ASSERTIONS = [{"contains": "covers"}, {"not_contains": "covers"}, {"not_contains": "refund"}]
(CASE,) = parse_cases({"case": "all", "assertions": ASSERTIONS, "trajectory": RULES})


def traces_of(path):
    """Returns the recording's requests of traces. No backend gives log records back."""
    return [one for one in map(json.loads, path.read_bytes().splitlines()) if "resourceSpans" in one]


def _outcomes(traces, recording):
    options = truth_of(recording).get("options")
    with warnings.catch_warnings(action="ignore"):
        runs = otel_evals.read_runs(traces, group_by=options[1] if options else None)
    report = otel_evals.check([CASE], runs, case="all")
    return [[check.outcome for check in run.checks] for run in report.cases[0].runs], report.losses


def changes(recording, folder):
    """Returns (rule, outcome before, outcome after) for each outcome that differs."""
    (before, _), (after, losses) = _outcomes(recording, recording), _outcomes(folder, recording)
    if len(before) != len(after):
        is_undecided = losses or all("inconclusive" in run for run in after)
        return [("runs", len(before), "inconclusive" if is_undecided else len(after))]
    return [
        (rule, old, new)
        for runs in zip(before, after, strict=True)
        for rule, old, new in zip([*ASSERTIONS, *RULES], *runs, strict=True)
        if old != new
    ]
