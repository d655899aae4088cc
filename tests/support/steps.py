"""Runs written directly as steps, for what no tidy trace shows: tied clocks, doubt, values cut short."""

from otel_evals.cases import parse_cases
from otel_evals.evaluate import check_run
from otel_evals.model.redaction import MASK_SECRETS, NO_CONTENT
from otel_evals.model.run import Gap, Run, Step, Turn

CUT_OFF = (Gap("no_end", "its end was never seen"),)


def step(tool, during=None, **fields):
    """`during` is (opened, closed). Without it, `run_with` puts the step after the one before."""
    opened, closed = during or (None, None)
    usual = {"arguments": {}, "result": "ok", "status": "ok", "agent": "main", "span_id": None}
    return Step(number=0, tool=tool, start=opened, end=closed, opened=opened, closed=closed, **usual | fields)


def run_with(*steps, **fields):
    steps = [step(one) if isinstance(one, str) else one for one in steps]
    for number, one in enumerate(steps, 1):
        one.number, one.span_id = number, f"{number:016x}"
        if one.opened is None:
            one.start = one.opened = 10 * number
            one.end = one.closed = 10 * number + 5
    return Run(**{"id": "run", "steps": steps} | fields)


def case_with(rule, folder="."):
    """A case of one rule, given as a mapping or as YAML."""
    if isinstance(rule, str):
        return parse_cases(f"case: c\ntrajectory:\n- {{{rule}}}", folder)[0]
    return parse_cases({"case": "c", "trajectory": [rule]}, folder)[0]


def checked(rule, run, content=True):
    return check_run(case_with(rule), run, MASK_SECRETS if content else NO_CONTENT).checks[0]


def conversation(*turns, **fields):
    """Each turn is (the user's message, its steps, the answer)."""
    steps = []
    for number, (_, own, _) in enumerate(turns, 1):
        for one in own:
            steps.append(step(one) if isinstance(one, str) else one)
            steps[-1].turn = number
    listed = [Turn(number, said, answer) for number, (said, _, answer) in enumerate(turns, 1)]
    return run_with(*steps, **{"input": turns[0][0], "output": turns[-1][2], "conversation": listed} | fields)
