"""Which runs are far from their like."""

from otel_evals.scan.outliers import outliers
from otel_evals.scan.scanner import Scanner

from support.steps import conversation, run_with


def taking(steps, name="usual", agent="main", **fields):
    return Scanner().scan(run_with(*(f"tool_{n}" for n in range(steps)), id=name, agent=agent, **fields))


USUAL = [taking(3 + n % 3, input_tokens=5000) for n in range(30)]


def test_far_more_steps_or_tokens():
    found = outliers(
        [*USUAL, taking(60, "long"), taking(4, "costly", input_tokens=90_000), taking(15, "busy")]
    )
    assert found == {
        "long": "it took 60 steps, where the median of 33 runs like it is 4",
        "costly": "it took 90,000 tokens, where the median of 31 runs like it is 5,000",
    }


def test_a_run_is_compared_only_with_enough_of_its_like():
    assert not outliers([*USUAL[:10], taking(60)])
    assert not outliers([*USUAL, taking(60, agent="researcher"), taking(60, label="migration")])


def test_tasks_of_very_different_sizes_and_long_conversations_are_none():
    assert not outliers([taking(2 ** (n % 8)) for n in range(40)])
    turns = [("More", [f"tool_{n}_{k}" for k in range(4)], "Done") for n in range(20)]
    assert not outliers([*USUAL, Scanner().scan(conversation(*turns, agent="main"))])
