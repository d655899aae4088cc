import pytest

from otel_evals.errors import CaseError
from otel_evals.rules.answer import prose

from support.answers import LOST, NEVER_RAN, answered, finding, outcome, rule, step


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("The cat sat. The dog ran", [3, 3]),
        ("it works. ship it!", [2, 2]),
        ("Dr. Silva paid $1,000.50 for v2.1. It works.", [6, 2]),
        ("Use a queue, e.g. Redis. Done?", [5, 1]),
        ("Add tests, docs, etc. and go. Add more, etc. Then stop.", [6, 3, 2]),
        ("J. R. Tolkien left the U.S. in May.", [8]),
        ('"Why?" she asked. "No." He left.', [3, 1, 2]),
        ("Wait... it failed. See No. 5.", [3, 3]),
        ("Edit lib/covers.ts now. See [the docs](https://example.com/a?b=c).", [3, 3]),
        ("A Sra. Lima pagou R$ 1.234,56 às 12:30. Dê-me um.", [8, 2]),
        ("# Summary\r\nTwo fixes:\r\n\r\n1. the import\r\n2. a long\r\n   line\r\n- done", [1, 2, 2, 3, 1]),
        ("Run this:\n```sh\nmake test. make all.\n```\nIt passes.", [2, 2]),
        ("**Done.** All good.", [1, 2]),
    ],
)
def test_sentences(text, lengths):
    assert [len(sentence) for sentence in prose.sentences(text)] == lengths


@pytest.mark.parametrize(
    ("language", "divided"),
    [
        (
            "en",
            "you a-bout man-y ta-ble fixed test-ed chang-es files cre-ate read-a-bil-i-ty don't 42",
        ),
        (
            "pt",
            "á-gua a-ção di-a sa-ú-de pa-ís pneu psi-co-lo-gi-a co-e-lho que-ro lin-guís-ti-ca",
        ),
    ],
)
def test_syllables(language, divided):
    counts = {word: prose.syllables(word.replace("-", ""), language) for word in divided.split()}
    assert counts == {word: word.count("-") + 1 for word in divided.split()}


@pytest.mark.parametrize(
    ("name", "answer", "language", "figure"),
    [
        ("words", "- Don't re-run it — ever.", "en", 4),
        ("sentence_length", "One two. One two three.", "en", 2.5),
        ("repetition", "We did it, we did it", "en", 0.25),
        ("repetition", "Yes", "en", 0),
        ("readability", "The cat sat on the mat.", "en", round(206.835 - 1.015 * 6 - 84.6, 1)),
        ("readability", "O gato bebe água.", "pt", round(248.835 - 1.015 * 4 - 84.6 * 7 / 4, 1)),
    ],
)
def test_figures_come_with_a_pass_too(name, answer, language, figure):
    found = finding({name: [0, None]}, answer, language=language)
    assert (found.outcome, found.figure) == ("pass", figure)


def test_a_warning_shows_the_figure_and_its_range():
    found = finding({"words": [10, 1200]}, "Too short.")
    assert (found.outcome, found.message) == ("fail", "the number of words is 2; expected 10 to 1,200")


@pytest.mark.parametrize("name", ["readability", "sentence_length"])
def test_no_prose_has_no_figure(name):
    found = finding({name: [None, 200]}, "```\ncode\n```")
    assert (found.outcome, found.figure) == ("fail", None)


@pytest.mark.parametrize(
    ("bounds", "more", "gaps", "expected"),
    [
        ([2, 2], [], [], "pass"),
        ([3, None], [], [], "fail"),
        ([2, None], [], [LOST], "pass"),
        ([None, 1], [], [LOST], "fail"),
        ([1, 9], [], [LOST], "inconclusive"),
        ([2, 3], [step("c", **NEVER_RAN)], [], "pass"),
        ([3, 3], [step("c", **NEVER_RAN)], [], "inconclusive"),
        ([4, 5], [step("c", **NEVER_RAN)], [], "fail"),
    ],
)
def test_steps(bounds, more, gaps, expected):
    assert outcome({"steps": bounds}, answered(None, step("a"), step("b"), *more, gaps=gaps)) == expected


@pytest.mark.parametrize(
    "entry",
    [
        {"words": 5},
        {"words": [3, 1]},
        {"steps": [None, -1]},
        {"repetition": [0, 20]},
    ],
)
def test_senseless_ranges_are_refused(entry):
    with pytest.raises(CaseError):
        rule(entry)


def test_a_range_open_on_both_sides_only_records_the_figure():
    found = finding({"words": [None, None]}, "Two words.")
    assert (found.outcome, found.figure) == ("pass", 2)
