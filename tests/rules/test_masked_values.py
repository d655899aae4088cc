"""A value that the producer masked or cut is no value, and decides only what it cannot change."""

import random

import pytest

from otel_evals.cases import parse_cases
from otel_evals.cases.binding import Binder
from otel_evals.rules.masked_values import fits_masked
from otel_evals.rules.values import fits

from support.spans import agent, answer, ask, chat, message, run, text, tool, verdict
from support.steps import checked, run_with

AGENT = agent("a", None, 0, 100)
ARGUMENTS, RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
MASKS = ["[REDACTED]", "__REDACTED__", "****", "[Scrubbed due to 'key']", "[REDACTED_EMAIL]", "<masked>"]


def calling(*arguments, result="ok", name="send"):
    spans = (
        tool(f"t{n}", "a", n + 1, n + 2, name, extra={ARGUMENTS: one, RESULT: result})
        for n, one in enumerate(arguments)
    )
    return run(AGENT, *spans)


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(
    ("args", "outcome"),
    [
        ("{to: {mail: a@b.c}}", "inconclusive"),
        ("{to: {mail: {$min: 5}}}", "inconclusive"),
        ("{$contains: a@b.c}", "inconclusive"),
        ("{to: {mail: {$regex: '(?i)redacted|scrubbed|masked'}}}", "inconclusive"),
        ("{to: {name: Ann}}", "fail"),
        ("{to: {mail: {$absent: false}}}", "fail"),
        ("{to: {name: Bob, mail: a@b.c}}", "pass"),
        ("{force: true}", "pass"),
    ],
)
def test_only_what_hangs_on_the_masked_part_is_undecided(mask, args, outcome):
    found = calling({"to": {"name": "Ann", "mail": mask}})
    assert verdict(f"never_calls: [{{tool: send, args: {args}}}]", found) == outcome


def random_value(rng, depth=2):
    if depth and (kind := rng.random()) < 0.6:
        inner = [random_value(rng, depth - 1) for _ in range(rng.randint(1, 3))]
        return inner if kind < 0.25 else dict(zip("xyz", inner, strict=False))
    return rng.choice(["ab", "abc", "cab", 1, 5])


def random_expectation(rng, value):
    if isinstance(value, dict) and rng.random() < 0.6:
        key = rng.choice("xyz")
        return {key: random_expectation(rng, value.get(key))}
    other = rng.choice([value, random_value(rng, 1)])
    operators = [{"$exact": other}, {"$in": [other, 1]}, {"$contains": random_value(rng, 1)}, {"$min": 2}]
    return rng.choice(
        [other, *operators, {"$glob": "a*"}, {"$glob": "*b"}, {"$regex": "bc"}, {"$regex": "b$"}]
    )


def damaged(rng, value):
    if rng.random() < 0.15:
        return "[REDACTED]"
    cut = rng.random() < 0.3
    if isinstance(value, list):
        kept = [damaged(rng, one) for one in value]
        return [*kept[:-1], "[…1 more items]"] if cut else kept
    if isinstance(value, dict):
        kept = [(key, damaged(rng, one)) for key, one in value.items()]
        return dict([*kept[:-1], ("__truncated", "1 more keys omitted")] if cut else kept)
    return value[:1] + "…[truncated]" if cut and isinstance(value, str) else value


def test_masking_never_turns_an_answer_round():
    rng, decided = random.Random(15), 0
    for _ in range(6000):
        value = random_value(rng)
        written, masked = random_expectation(rng, value), damaged(rng, value)
        found = fits_masked(written, masked)
        assert found in (None, fits(written, value)), (written, value, masked)
        decided += found is not None and masked != value
    assert decided > 500


def test_two_masks_do_not_show_a_repeat():
    same, masked = {"path": "a", "n": 1}, {"path": "[REDACTED]", "n": 1}
    assert verdict("no_loops: true", calling(same, same, same)) == "fail"
    assert verdict("no_loops: true", calling(masked, masked, masked)) == "inconclusive"
    assert verdict("no_loops: true", calling(same, masked, same)) == "inconclusive"
    assert verdict("no_loops: true", calling(same, same, same, result={"v": "****"})) == "inconclusive"
    assert verdict("no_loops: true", calling(*({**masked, "n": n} for n in range(3)))) == "pass"


def test_a_whole_copy_in_the_messages_is_read_instead():
    history = [
        message("user", text("hi")),
        message("assistant", ask("send", "c1", to="ann")),
        answer("c1", "sent"),
    ]
    found = run(
        AGENT,
        chat("m1", "a", 1, 2, [ask("send", "c1", to="[REDACTED]")]),
        tool(
            "t",
            "a",
            3,
            4,
            "send",
            "c1",
            {ARGUMENTS: {"to": "****", "via": "sms"}, RESULT: "se...[truncated]"},
        ),
        chat("m2", "a", 5, 6, [text("bye")], history),
    )
    (step,) = found.steps
    assert (step.arguments, step.result, step.masked) == ({"to": "ann", "via": "sms"}, "sent", False)


@pytest.mark.parametrize("command", ["[Scrubbed due to 'auth']", "make && …[truncated]"])
def test_a_masked_command_may_have_run_anything(command):
    found = calling({"command": command}, name="bash")
    assert verdict("never_calls: [{command: 'rm *'}]", found) == "inconclusive"


@pytest.mark.parametrize("reply", ["Your code is [REDACTED] now.", "Your code is…[truncated]"])
@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ("contains: code", "pass"),
        ("contains: '1234'", "inconclusive"),
        ("matches: '^[^0-9]*$'", "inconclusive"),
        ("not_contains: code", "fail"),
        ("not_matches: '[0-9]{4}|REDACTED|truncated'", "inconclusive"),
        ("max_length: 5", "fail"),
        ("max_length: 500", "inconclusive"),
        ("not_empty: true", "pass"),
    ],
)
def test_a_masked_answer_decides_only_what_its_visible_part_does(reply, rule, outcome):
    assert verdict(rule, run(AGENT, chat("m", "a", 1, 2, [text(reply)]))) == outcome


@pytest.mark.parametrize(
    ("rule", "output", "outcome"),
    [
        ({"not_matches": r"[^\x00-\x7f]"}, "Mail [REDACTED] now", "inconclusive"),
        ({"not_matches": "refund(?!.*sorry)"}, "The refund is [truncated]", "inconclusive"),
        ({"not_matches": r"\$\d+$"}, "[REDACTED] owes $5", "fail"),
        ({"matches": r"\bA104\b"}, "Order A104…[truncated]", "inconclusive"),
        ({"matches": r"^[^!]*$"}, "Hello [REDACTED].", "inconclusive"),
        ({"matches": r"Dear .* owe \$5"}, "Dear <PERSON>, you owe $5", "pass"),
    ],
)
def test_a_regular_expression_does_not_match_the_hole_itself(rule, output, outcome):
    assert checked(rule, run_with(output=output)).outcome == outcome


def test_an_operator_does_not_match_the_hole_itself():
    assert fits_masked({"$regex": r"[^\w@.]"}, "[REDACTED]@b.c") is None
    assert fits_masked({"$regex": r"[^\w@.]"}, "[REDACTED]@b.c; rm x") is True


def test_a_masked_attribute_may_be_the_one_that_is_counted():
    masked = run(AGENT, tool("t", "a", 1, 2, "send", extra={"db.table": "[REDACTED]"}))
    check = checked("spans: {attributes: {db.table: salaries}, max: 0}", masked)
    assert (check.outcome, "masked" in check.message) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("match", "said", "sure"),
    [
        ("{input: refund}", "[Scrubbed due to 'auth']", [False]),
        ("{input: refund}", "Hello, I would like…[truncated]", [False]),
        ("{input: refund}", "Where is the parcel of <PERSON>?", []),
        ("{attributes: {tier: gold}}", "Hello", [False]),
    ],
)
def test_a_mask_does_not_take_a_run_out_of_its_case(match, said, sure):
    masked = run(AGENT, tool("t", "a", 1, 2, "send", extra={"tier": "[REDACTED]"}))
    masked.input = said
    binder = Binder(parse_cases(f"case: c\nmatch: {match}\ntrajectory: [max_steps: 0]"))
    assert [surely for _, surely in binder.matched(masked)] == sure
