import re
from typing import Annotated, Any, Literal

import pytest
from msgspec import Meta, Struct

from otel_evals.errors import CaseError
from otel_evals.yaml_source import convert, parse


class Limits(Struct):
    most: Annotated[int, Meta(ge=1)]
    least: int = 0
    _hidden: str = ""

    def __post_init__(self):
        if self.least > self.most:
            raise ValueError("least is above most")


def converted(text, wanted):
    return convert(parse(f"\nx: {text}", "f.yaml")[0].value["x"], wanted, "x")


@pytest.mark.parametrize(
    ("text", "wanted", "value"),
    [
        ("1.10", str, "1.10"),
        ("yes", bool, True),
        ("yes", bool | str, "yes"),
        ("Yes", Literal[True] | Limits, True),
        ("{most: 2.0}", bool | Limits, Limits(2)),
        ("a", tuple[str, ...], ("a",)),
        ("a", str | tuple[str, ...], "a"),
        ("[a, 1]", str | tuple[str, ...], ("a", "1")),
        ("{a: [NO, 1]}", str | dict[str, Any], {"a": ["NO", 1]}),
        ("[1, ~]", tuple[float | None, float | None], (1.0, None)),
        ("a+", re.Pattern[str], re.compile("a+")),
    ],
)
def test_the_type_directs_the_reading(text, wanted, value):
    assert repr(converted(text, wanted)) == repr(value)


@pytest.mark.parametrize(
    ("text", "wanted", "message"),
    [
        ("true", int, "2: x must be a whole number, not true"),
        ("'3'", int, '2: x must be a whole number, not "3"'),
        ("", str, "2: x has no value"),
        ("[a]", str, "2: x must be text, not [a]. Text that starts with [ or {"),
        ("maybe", Literal["a", "b"], "2: x must be a or b, not maybe"),
        ("[1]", tuple[int, int], "2: x must be a list of 2 items, but it has 1"),
        ("3", bool | Limits, "2: x must be true or false or a mapping of most, least, not 3"),
        ("\n  most: 0", Limits, "3: most must be at least 1, not 0"),
        ("\n  mots: 1", Limits, "3: unknown key 'mots' in x. Did you mean 'most'?"),
        ("{most: 1, _hidden: a}", Limits, "2: unknown key '_hidden' in x. Choose from: most, least"),
        ("{}", Limits, "2: x needs the key 'most'"),
        ("{most: 1, least: 2}", Limits, "2: least is above most"),
        ("(", re.Pattern[str], "2: x is not a valid regular expression"),
        ("'[[:alpha:]]'", re.Pattern[str], "2: x has a class such as [[:digit:]]"),
        (r'"\bword\b"', re.Pattern[str], "2: x holds a backspace"),
        ("''", re.Pattern[str], "2: x must not be empty"),
        ("10_000", int, "2: x must be a whole number, not 10_000. Write numbers as JSON does"),
    ],
)
def test_refusals_name_the_line(text, wanted, message):
    with pytest.raises(CaseError, match=re.escape(f"f.yaml:{message}")):
        converted(text, wanted)
