"""The rules against brute force over every way that the missing evidence could have been."""

import random
from itertools import combinations, compress, pairwise, permutations, product

import pytest

from otel_evals.evaluate import check_run
from otel_evals.model.order import descends

from support.steps import CUT_OFF, case_with, run_with, step

TRIALS = 700


class World:
    """A run with nothing unknown."""

    def __init__(self, steps, values, moments):
        self.steps, self.values, self.moments = steps, values, moments

    def matches(self, pattern, one):
        wanted = pattern.get("args", {}).get("x")
        return one.tool in pattern["tool"] and wanted in (None, self.values[one])

    def matching(self, pattern):
        return [one for one in self.steps if self.matches(pattern, one)]

    def before(self, first, second):
        return self.moments[first, "closed"] < self.moments[second, "opened"] or descends(second, first)

    def choices(self, patterns):
        return (c for c in product(*map(self.matching, patterns)) if len(set(c)) == len(c))

    def paired(self, rule, first, second):
        return self.before(first, second) and (
            "same" not in rule or self.values[first] == self.values[second]
        )

    def holds(self, rule):
        name, value = next(iter(rule.items()))
        return getattr(self, f"_{name}")(value, rule)

    def _calls(self, patterns, _):
        return any(self.choices(patterns))

    def _never_calls(self, patterns, _):
        return not any(map(self.matching, patterns))

    def _only_calls(self, patterns, _):
        return all(any(self.matches(pattern, one) for pattern in patterns) for one in self.steps)

    def _count(self, bounds, _):
        return bounds["min"] <= len(self.matching(bounds["call"])) <= bounds["max"]

    def _max_steps(self, limit, _):
        return len(self.steps) <= limit

    def _order(self, entries, _):
        for groups in readings(entries):
            for choice in self.choices([pattern for group in groups for pattern in group]):
                remaining = iter(choice)
                chosen = [[next(remaining) for _ in group] for group in groups]
                if all(self.before(a, b) for one, later in pairwise(chosen) for a in one for b in later):
                    return True
        return False

    def _exactly(self, entries, _):
        for groups in readings(entries):
            if sum(map(len, groups)) == len(self.steps):
                for shuffled in product(*map(permutations, groups)):
                    for choice in self.choices([pattern for group in shuffled for pattern in group]):
                        if not any(self.before(b, a) for a, b in combinations(choice, 2)):
                            return True
        return False

    def _in_parallel(self, patterns, _):
        return any(
            len({one.model_call for one in choice}) == 1
            or not any(self.before(*p) for p in permutations(choice, 2))
            for choice in self.choices(patterns)
        )

    def _never_in_parallel(self, patterns, rule):
        return not self._in_parallel(patterns, rule)

    def _before(self, patterns, rule):
        firsts, seconds = map(self.matching, patterns)
        return all(any(self.paired(rule, a, b) for a in firsts) for b in seconds)

    def _followed_by(self, patterns, rule):
        firsts, seconds = map(self.matching, patterns)
        return all(any(self.paired(rule, a, b) for b in seconds) for a in firsts)

    def _never_followed_by(self, patterns, rule):
        return not any(self.paired(rule, a, b) for a, b in product(*map(self.matching, patterns)))


def readings(entries):
    """The entries as groups of patterns, with each optional part taken and left out."""

    def ways(entry):
        members = entry.get("any_order", [entry])
        kept = product(*([True, False] if member.get("optional") else [True] for member in members))
        return [list(compress(members, flags)) for flags in kept] + [[]] * entry.get("optional", False)

    return ([group for group in groups if group] for groups in product(*map(ways, entries)))


def clocks(steps):
    """Every order of the moments that the recorded clock allows."""
    alike = {}
    for one, edge in product(steps, ("opened", "closed")):
        alike.setdefault(getattr(one, edge), []).append((one, edge))
    for orders in product(*(permutations(alike[time]) for time in sorted(alike))):
        moments = {event: place for place, event in enumerate(event for order in orders for event in order)}
        if all(
            moments[one, "opened"] < moments[one, "closed"]
            and (one.parent is None or moments[one.parent, "opened"] < moments[one, "opened"])
            for one in steps
        ):
            yield moments


def worlds(run):
    happened = product(*([True, False] if one.doubt else [True] for one in run.steps))
    values = product(*([1, 2, 3] if one.arguments is None else [one.arguments["x"]] for one in run.steps))
    for flags, chosen, moments in product(happened, values, clocks(run.steps)):
        yield World(list(compress(run.steps, flags)), dict(zip(run.steps, chosen, strict=True)), moments)


def random_run(rng, *, doubts=0.0, unrecorded=0.0, ties=False):
    size = rng.randint(0, 4 if ties or unrecorded else 6)
    moments = rng.sample([*range(6), *range(6), 2, 3] if ties else range(2 * size), 2 * size)
    if rng.random() < 0.5:
        moments.sort(key=lambda moment: moment + rng.random() * 2)
    steps, turn = [], 0
    for during in sorted(sorted(moments[place : place + 2]) for place in range(0, 2 * size, 2)):
        turn += rng.random() < 0.85
        running = [other for other in steps if other.closed > during[0]]
        one = step(
            rng.choice("aabc"),
            during,
            arguments=None if rng.random() < unrecorded else {"x": rng.randint(1, 2)},
            doubt="may not have run" if rng.random() < doubts else None,
            parent=rng.choice(running) if running and rng.random() < 0.4 else None,
            model_call=turn,
        )
        steps.append(one)
    return run_with(*steps)


def random_rule(rng, name, run, *, independent=False):
    """When `independent`, no unknown bears on two patterns, which the rules weigh one at a time."""

    def pattern(tool=None):
        tools = [tool or rng.choice("abc")] if rng.random() < 0.8 else rng.sample("abc", 2)
        return {"tool": tools} | (
            {"args": {"x": 1 if independent else rng.randint(1, 2)}} if rng.random() < 0.3 else {}
        )

    def maybe(entry):
        return entry | {"optional": True} if rng.random() < 0.15 else entry

    if name in ("order", "exactly"):
        tools = [one.tool for one in sorted(run.steps, key=lambda one: one.number + 2 * rng.random())]
        tools = [tool for tool in tools if name == "exactly" or rng.random() < 0.7] or ["a"]
        members, entries = [maybe(pattern(tool)) for tool in tools], []
        while members:
            size = rng.choice([1, 1, 1, 2, 3])
            group, members = members[:size], members[size:]
            entries.append(maybe({"any_order": group}) if size > 1 else group[0])
        return {name: entries}
    if name in ("before", "followed_by", "never_followed_by"):
        patterns = [pattern(), pattern()]
        if independent:
            patterns = [
                one | {"tool": [tool]} for one, tool in zip(patterns, rng.sample("abc", 2), strict=True)
            ]
        same = rng.random() < 0.4 and not (independent and any(one.arguments is None for one in run.steps))
        return {name: patterns} | ({"same": ["x"]} if same else {})
    if name == "count":
        return {
            name: {"call": pattern(), "min": (least := rng.randint(0, 2)), "max": least + rng.randint(0, 2)}
        }
    return {name: rng.randint(0, 4) if name == "max_steps" else [pattern() for _ in range(rng.randint(2, 3))]}


def truth(rule, run):
    answers = {world.holds(rule) for world in worlds(run)}
    return "inconclusive" if len(answers) == 2 else "pass" if True in answers else "fail"


def outcome(rule, run):
    return check_run(case_with(rule), run).verdict


def story(rule, run):
    told = [
        (s.tool, s.opened, s.closed, s.arguments, s.doubt, s.parent and s.parent.number, s.model_call)
        for s in run.steps
    ]
    return f"{rule} on {told}"


every_rule = pytest.mark.parametrize(
    "name", [name[1:] for name in vars(World) if name.startswith("_") and not name.startswith("__")]
)


@every_rule
@pytest.mark.parametrize("missing", [{}, {"doubts": 0.2, "unrecorded": 0.25}], ids=["whole", "partial"])
def test_a_rule_is_inconclusive_exactly_when_the_worlds_disagree(name, missing):
    rng = random.Random(name)
    seen = set()
    for _ in range(TRIALS):
        run = random_run(rng, **missing)
        rule = random_rule(rng, name, run, independent=bool(missing))
        seen.add(expected := truth(rule, run))
        assert outcome(rule, run) == expected, story(rule, run)
    assert len(seen) == (3 if missing else 2)


@every_rule
def test_with_tied_clocks_a_verdict_holds_in_every_world(name):
    rng = random.Random(name)
    needless = 0
    for _ in range(TRIALS // 2):
        run = random_run(rng, doubts=0.1, unrecorded=0.1, ties=True)
        rule = random_rule(rng, name, run)
        found, expected = outcome(rule, run), truth(rule, run)
        assert found in (expected, "inconclusive"), story(rule, run)
        needless += found != expected
    # Unknowns that cancel out, such as two ties of which one must hold, are weighed one at a time.
    assert needless <= TRIALS // 2 * 0.03


@every_rule
def test_losing_any_steps_never_reverses_a_verdict(name):
    rng = random.Random(name)
    for _ in range(TRIALS // 2):
        run = random_run(rng)
        rule = random_rule(rng, name, run)
        whole = outcome(rule, run)
        run.steps, run.gaps = [one for one in run.steps if rng.random() < 0.7], CUT_OFF
        assert outcome(rule, run) in (whole, "inconclusive"), story(rule, run)
