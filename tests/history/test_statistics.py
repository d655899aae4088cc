import itertools
import random
from fractions import Fraction
from math import comb, prod

import pytest

from otel_evals.history.statistics import ALPHA, fall_test, interval, significant


@pytest.mark.parametrize(
    ("passes", "runs", "expected"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718)), (0, 0, (0, 1))],
)
def test_wilson_intervals(passes, runs, expected):
    assert interval(passes, runs) == pytest.approx(expected, abs=1e-4)


def test_an_interval_holds_the_rate_and_stays_in_range():
    for runs in range(1, 60):
        for passes in range(runs + 1):
            low, high = interval(passes, runs)
            assert 0 <= low <= passes / runs <= high <= 1


def test_p_values_equal_the_exact_fractions():
    chance = random.Random(1)
    for _ in range(300):
        before, after = chance.randint(0, 60), chance.randint(0, 60)
        was, now = chance.randint(0, before), chance.randint(0, after)
        ways = sum(comb(after, k) * comb(before, was + now - k) for k in range(now + 1))
        exact = Fraction(ways, comb(before + after, was + now))
        assert fall_test(was, before, now, after).p_value == pytest.approx(float(exact), rel=1e-9)


def test_huge_counts_neither_overflow_nor_flag_noise():
    assert significant([fall_test(9000, 10_000, 8980, 10_000), fall_test(9000, 10_000, 5000, 10_000)]) == {1}


def test_cases_that_cannot_be_flagged_cost_no_power():
    assert significant([fall_test(4, 4, 4, 4)] * 200 + [fall_test(4, 4, 0, 4)]) == {200}


def test_a_fall_that_stands_out_alone_is_noise_among_many_noisy_cases():
    fall = fall_test(36, 40, 28, 40)
    assert significant([fall]) == {0}
    assert significant([fall, *[fall_test(30, 40, 30, 40)] * 29]) == set()


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.9, 0.4), (0.99, 0.6)])
def test_the_exact_chance_of_a_false_alarm_is_within_the_bound(rates):
    runs = 8

    def outcomes(rate):
        chances = [comb(runs, k) * rate**k * (1 - rate) ** (runs - k) for k in range(runs + 1)]
        pairs = itertools.product(range(runs + 1), repeat=2)
        return [(fall_test(was, runs, now, runs), chances[was] * chances[now]) for was, now in pairs]

    alarms = sum(
        prod(chance for _, chance in suite)
        for suite in itertools.product(*map(outcomes, rates))
        if significant([test for test, _ in suite])
    )
    assert 0 < alarms <= ALPHA
