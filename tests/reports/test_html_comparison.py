"""What the page says differs between a run and a passing one: all that does, and nothing else."""

import random

import pytest

from otel_evals.model.attempt import AttemptRecord, WorkspaceChanges
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.trajectory import build_runs

from support.pages import data_of, page_for
from support.recordings import batch_of, reading_of, recording
from support.steps import conversation, run_with, step

NO_DELETE = {"never_calls": ["delete"]}


def alignment(rule, runs, **options):
    """That of the worst run with the passing run that is most like it."""
    return data_of(page_for(rule, runs, **options))["cases"][0]["runs"][0]["alignments"][0]


def marked(rule, runs, **options):
    rows = (row for row in alignment(rule, runs, **options)["rows"] if isinstance(row, dict))
    return [row for row in rows if "differs" in row or not ("own" in row and "other" in row)]


def test_texts_that_the_page_cuts_at_other_lengths_are_still_equal():
    def reads():
        return [step("read", arguments={"n": n}, result=f"{n} {'text ' * 1200}") for n in range(18)]

    runs = [run_with(*reads(), *["test"] * (n != 7), id=f"r{n}") for n in range(30)]
    assert marked({"calls": ["test"]}, runs) == [{"tool": "test", "other": 19}]


@pytest.mark.parametrize("separator", ["\n", "; "])
def test_a_difference_in_the_middle_of_a_long_argument_is_cut_out(separator):
    def run(middle):
        script = separator.join([*["echo fine"] * 3_000, middle, *["echo fine"] * 3_000])
        return run_with(step("run", arguments={"script": script, "cwd": "."}), id=middle)

    rule = {"never_calls": [{"tool": "run", "args": {"script": {"$regex": "DROP TABLE"}}}]}
    (row,) = marked(rule, [run("DROP TABLE users"), run("SELECT * FROM users")])
    (change,) = row["changes"]
    assert (change["name"], change["own"], change["other"]) == ("args.script", "DROP TABLE", "SELECT * FROM")
    assert change["after"].startswith(" users")


@pytest.mark.parametrize("agent", ["codex", "claude-code", "gemini-cli", "opencode", "langgraph-otel"])
def test_a_real_run_that_skips_its_tests_lacks_just_that_step(agent):
    paths = [recording(f"{agent}/{name}") for name in ("good", "skips-tests")]
    runs = [run for path in paths for run in build_runs(batch_of(path), reading_of(path))]
    steps = [row for row in marked({"tests_before_concluding": True}, runs) if "kind" not in row]
    assert steps == [{"tool": runs[0].steps[-1].tool, "other": len(runs[0].steps)}]


def test_another_agent_is_a_difference():
    runs = [run_with(step("pay", agent=agent), id=agent) for agent in ("intern", "manager")]
    (row,) = marked({"never_calls": [{"tool": "pay", "agent": "intern"}]}, runs)
    assert (row["differs"], row["changes"][0]["own"]) == (["agent"], "intern")


def test_another_answer_is_a_difference_in_its_turn():
    runs = [
        conversation(("a", ["find"], "ok"), ("b", [], f"I am {word}."), id=word) for word in ("sorry", "done")
    ]
    (row,) = marked({"not_contains": "sorry"}, runs)
    assert (row["kind"], row["own"], row["changes"][0]["other"]) == ("answer", 2, "done")


def test_a_time_counts_only_in_a_result_that_a_check_points_at():
    def run(day):
        stamp = f"2027-01-{day}T10:00"
        return run_with(step("now", result=stamp), step("book", result=stamp), id=day)

    rule = {"never_calls": [{"tool": "book", "result": {"$regex": "-13T"}}]}
    assert [(row["tool"], row["differs"]) for row in marked(rule, [run("13"), run("14")])] == [
        ("book", ["result"])
    ]


def test_the_order_of_overlapping_calls_a_folders_name_and_what_is_unrecorded_are_no_difference():
    def run(name, first, second, *more, result):
        steps = step(first, (1, 5)), step(second, (2, 6)), step("ls", arguments={"in": name}, result=result)
        return run_with(*steps, *more, id=name, attempt=AttemptRecord(changes=WorkspaceChanges(name, ())))

    runs = [run("/tmp/one", "a", "b", "delete", result=None), run("/tmp/two", "b", "a", result="x")]
    assert marked(NO_DELETE, runs) == [{"tool": "delete", "own": 4}]


def test_steps_that_are_not_drawn_are_compared_too():
    def run(name, odd):
        return run_with(*(step("read", arguments={"n": odd if n == 450 else n}) for n in range(900)), id=name)

    bad, good = run("bad", "odd"), run("good", 450)
    bad.output, good.output = "sorry", "done"
    rows = alignment({"not_contains": "sorry"}, [bad, good])["rows"]
    assert [row["own"] for row in marked({"not_contains": "sorry"}, [bad, good])] == [451, 1]
    assert len(rows) < 20


def test_the_most_alike_passing_run_comes_first():
    paths = {"bad": "a b delete c", "far": "x y z", "near": "a b c", "between": "a c"}
    runs = [run_with(*tools.split(), id=name) for name, tools in paths.items()]
    alignments = data_of(page_for(NO_DELETE, runs))["cases"][0]["runs"][0]["alignments"]
    assert [one["other"] for one in alignments] == ["near", "between", "far"]


def test_secrets_stay_masked_and_withheld_content_is_not_compared():
    keys = [f"sk-ant-api03-{letter * 40}" for letter in "AB"]
    runs = [run_with(step("login", arguments={"key": key}), id=f"r{n}") for n, key in enumerate(keys)]
    runs[0] = run_with(*runs[0].steps, "delete", id="r0")
    assert [row["tool"] for row in marked(NO_DELETE, runs)] == ["login", "delete"]
    assert "A" * 20 not in page_for(NO_DELETE, runs)
    assert [row["tool"] for row in marked(NO_DELETE, runs, redaction=NO_CONTENT)] == ["delete"]


@pytest.mark.parametrize("seed", range(20))
def test_each_step_stands_once_and_in_order_and_pairs_differ_exactly_when_marked(seed):
    chance = random.Random(seed)
    own, other = ([(chance.choice("abc"), chance.randrange(3)) for _ in range(12)] for _ in "12")
    own.insert(chance.randrange(12), ("delete", 0))
    runs = [
        run_with(*(step(tool, arguments={"n": n}) for tool, n in calls), id=name)
        for name, calls in (("own", own), ("other", other))
    ]
    rows = [row for row in alignment(NO_DELETE, runs)["rows"] if "kind" not in row]
    for side, calls in (("own", own), ("other", other)):
        assert [row[side] for row in rows if side in row] == list(range(1, len(calls) + 1))
    for row in (row for row in rows if "own" in row and "other" in row):
        left, right = own[row["own"] - 1], other[row["other"] - 1]
        assert (left[0], left != right) == (right[0], "differs" in row)
