"""Measures how often a baseline flags an unchanged suite, and which falls it catches."""

import argparse
import random
from collections.abc import Callable, Sequence
from functools import cache

from otel_evals.history.statistics import fall_test, significant

CASES = 30
RUNS = (1, 3, 5, 10, 20, 40, 100)
SUITES: dict[str, Callable[[random.Random], float]] = {
    "Every case passes 50%": lambda _: 0.5,
    "Every case passes 90%": lambda _: 0.9,
    "Rates spread from 50% to 100%": lambda chance: chance.uniform(0.5, 1),
}
FALLS = ((1.0, 0.0), (1.0, 0.5), (0.9, 0.375), (0.9, 0.6), (0.9, 0.75))
OTHERS = {"always pass": 1.0, "pass 90%": 0.9}

_test = cache(fall_test)


def flagged(rates: Sequence[tuple[float, float]], runs: int, chance: random.Random) -> set[int]:
    """The cases flagged in one simulated pair of rounds, given each case's true rate before and after."""

    def passes(rate: float) -> int:
        return sum(chance.random() < rate for _ in range(runs))

    return significant([_test(passes(before), runs, passes(after), runs) for before, after in rates])


def false_alarms(rate: Callable[[random.Random], float], runs: int, trials: int) -> float:
    chance = random.Random(runs)
    suites = ([(rate(chance),) * 2 for _ in range(CASES)] for _ in range(trials))
    return sum(bool(flagged(suite, runs, chance)) for suite in suites) / trials


def power(fall: tuple[float, float], others: float, runs: int, trials: int) -> float:
    chance = random.Random(runs)
    suite = [fall, *[(others, others)] * (CASES - 1)]
    return sum(0 in flagged(suite, runs, chance) for _ in range(trials)) / trials


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |")


def heading(title: str) -> None:
    row(title, *RUNS)
    row(*["---"] * (len(RUNS) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    trials = parser.parse_args().trials
    heading("Unchanged suite, by runs a case")
    for name, rate in SUITES.items():
        row(name, *(f"{false_alarms(rate, runs, trials):.1%}" for runs in RUNS))
    for name, others in OTHERS.items():
        print()
        heading(f"The other {CASES - 1} {name}")
        for fall in FALLS:
            caught = (f"{power(fall, others, runs, trials):.0%}" for runs in RUNS)
            row(f"{fall[0] * 100:g}% falls to {fall[1] * 100:g}%", *caught)


if __name__ == "__main__":
    main()
