"""The `python` rule of every-rule.yaml."""


def every_step_has_a_result(run):
    return all(step.result is not None for step in run.steps)
