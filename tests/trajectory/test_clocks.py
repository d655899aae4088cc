"""A span with no times, or one that starts before its parent, proves no order."""

from msgspec.structs import replace

from support.spans import MS, agent, ask, chat, run, text, tool, verdict

AGENT = agent("a", None, 0, 100)
BEFORE = "before: [verify, refund]"
ELSEWHERE = {"resource": {"service.name": "other"}}


def untimed(span):
    return replace(span, start=0, end=0)


def test_a_skewed_or_untimed_call_is_not_ordered_against_its_siblings():
    refund = tool("t", "a", 10, 20, "refund")
    for verify in (
        tool("v", "a", -900, -890, "verify", **ELSEWHERE),
        untimed(tool("v", "a", 1, 2, "verify")),
    ):
        found = run(AGENT, refund, verify)
        assert (verdict(BEFORE, found), verdict("calls: verify", found)) == ("inconclusive", "pass")


def test_starting_a_millisecond_early_or_after_the_parent_has_ended_is_normal():
    found = run(AGENT, tool("v", "a", -0.9, 5, "verify"), tool("t", "a", 150, 160, "refund"))
    assert verdict(BEFORE, found) == "pass"


def test_the_replies_that_asked_for_the_calls_settle_their_order():
    def ordered(first, second, damage):
        return run(
            AGENT,
            chat("m1", "a", 1, 2, [ask(first, "c1")]),
            tool("t1", "a", 3, 4, first, "c1"),
            chat("m2", "a", 5, 6, [ask(second, "c2")]),
            damage(tool("t2", "a", -900, -899, second, "c2", **ELSEWHERE)),
            chat("m3", "a", 9, 10, [text("bye")]),
        )

    for damage in (untimed, lambda span: span):
        assert verdict(BEFORE, ordered("verify", "refund", damage)) == "pass"
        assert verdict(BEFORE, ordered("refund", "verify", damage)) == "fail"


def test_a_remote_agent_with_a_slow_clock_keeps_its_own_order_and_its_place():
    found = run(
        AGENT,
        tool("v", "a", 1, 2, "verify"),
        tool("d", "a", 10, 50, "delegate"),
        agent("b", "d", -900, -870, "billing", **ELSEWHERE),
        tool("t1", "b", -895, -890, "quote", **ELSEWHERE),
        tool("t2", "b", -885, -880, "refund", **ELSEWHERE),
    )
    assert verdict("order: [verify, quote, refund]", found) == "pass"
    assert found.end - found.start == 100 * MS
