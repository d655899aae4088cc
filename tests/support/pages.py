"""Makes the report of some runs in this process, and reads the data that it embeds."""

import json
import re

from otel_evals.cases import parse_cases
from otel_evals.evaluate import Evaluator
from otel_evals.model.redaction import MASK_SECRETS
from otel_evals.reports.html import render_report


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def page_for(rules, runs, asked=None, redaction=MASK_SECRETS, **options):
    """The page of one case. `asked` collects the ids that are read again."""
    rules = rules if isinstance(rules, list) else [rules]
    evaluator = Evaluator(parse_cases({"case": "c", "trajectory": rules}, "."), redaction=redaction)

    def read_again(ids):
        if asked is not None:
            asked.append(set(ids))
        return (run for run in runs if run.id in ids)

    report = evaluator.report(map(evaluator.judge, runs))
    return render_report(report, read_again, **{"trends": {}, "redaction": evaluator.redaction} | options)
