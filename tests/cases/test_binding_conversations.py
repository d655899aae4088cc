import pytest

from otel_evals.cases import parse_cases
from otel_evals.cases.binding import Binder

from support.steps import conversation

INPUTS = {"opens": "Hi", "agrees": ["Hi", "Yes"], "declines": ["Hi", "No"], "asks": ["Where?", "Thanks"]}
CASES = parse_cases(
    {"cases": [{"case": k, "input": v, "contract": {"calls": "a"}} for k, v in INPUTS.items()]}
)


@pytest.mark.parametrize(
    ("messages", "names"),
    [
        (["Hi"], ["opens"]),
        (["Hi", "yes, please"], ["agrees"]),
        (["Hi", "No", "Bye"], ["declines"]),
        (["Hi", "Maybe"], ["opens"]),
        (["Where?"], ["asks"]),
        (["Where?", None], ["asks"]),
        (["Where?", "Maybe"], []),
    ],
)
def test_a_list_binds_the_run_whose_turns_hold_its_messages(messages, names):
    run = conversation(*((message, [], "Ok") for message in messages))
    assert [case.name for case in Binder(CASES).own(run)] == names


def test_a_list_of_one_means_what_the_text_does():
    text, listed = (
        parse_cases({"case": "c", "input": i, "contract": {"calls": "a"}})[0] for i in ("Hi", ["Hi"])
    )
    assert (text.inputs, text.fingerprint) == (listed.inputs, listed.fingerprint)
