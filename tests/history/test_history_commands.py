import msgspec
import pytest

from otel_evals.history import DEFAULT_PATH, record_round

from support.process import otel_evals, otel_evals_json
from support.rounds import case, report


@pytest.fixture
def record(tmp_path):
    return lambda *cases, label=None: record_round(report(*cases), tmp_path / DEFAULT_PATH, label=label)


def test_with_no_history_nothing_is_listed_or_created(tmp_path):
    assert otel_evals_json("history", cwd=tmp_path)["rounds"] == []
    assert otel_evals("compare", cwd=tmp_path).returncode == 2
    assert not list(tmp_path.iterdir())


def test_history_lists_rounds_and_a_trend(tmp_path, record):
    record(case("refund", 2, words=[10, 20]), label="v1")
    record(case("refund", 1, 1, fingerprint="new"), label="v2\x1b[2J")
    rounds = otel_evals_json("history", cwd=tmp_path)["rounds"]
    assert [(one["id"], one["verdict"], one["models"]) for one in rounds] == [
        (1, "pass", ["model"]),
        (2, "fail", ["model"]),
    ]
    assert "\x1b" not in otel_evals("history", cwd=tmp_path).stdout
    _, first, second = otel_evals("history", "refund", cwd=tmp_path).stdout.splitlines()
    assert first.endswith("words 15")
    assert second.endswith("case edited, fails calls")
    mistyped = otel_evals("history", "refnud", cwd=tmp_path)
    assert (mistyped.returncode, "The nearest is refund" in mistyped.stderr) == (2, True)


def test_compare_takes_the_last_two_rounds_labels_ids_and_reports(tmp_path, record):
    record(case("a", 1), case("b", 0, 1), label="old")
    record(case("a", 0, 1), case("b", 1))
    (tmp_path / "saved.json").write_bytes(msgspec.json.encode(report(case("a", 0, 1), case("b", 0, 1))))
    latest = otel_evals("compare", cwd=tmp_path)
    assert latest.returncode == 1
    assert "Broke\n  ✗ a" in latest.stdout
    assert "Fixed\n  ✓ b" in latest.stdout
    named = otel_evals_json("compare", "old", "2", cwd=tmp_path)
    assert [(one["case"], one["change"]) for one in named["cases"]] == [("a", "broke"), ("b", "fixed")]
    assert otel_evals("compare", "saved.json", cwd=tmp_path).returncode == 0
    assert "no round has" in otel_evals("compare", "nope", cwd=tmp_path).stderr


def test_review_stores_decisions_and_scores_each_judge_by_them(tmp_path, record):
    record(case("a", 4, words=[1, 1, 1, 500], judge="small"))
    done = otel_evals("review", cwd=tmp_path, input="\ufeffpass\r\n\r\nF\nf\nskip\np\n")
    assert done.stdout.splitlines()[-3:] == [
        "small agreed with you on 2/3 (21–94%): it passed 1 that you failed, and failed 0 that you passed",
        "You upheld 0/1 of the warnings",
        "1 item left to review",
    ]
    record(case("a", 4, judge="big"))
    state = otel_evals_json("review", cwd=tmp_path)
    assert [(one["judge"], one["decided"]) for one in state["agreement"]] == [
        ("big", 3),
        ("small", 3),
        (None, 1),
    ]
    assert [(item["run"], item["judge"]) for item in state["items"]] == [("a-3", "big")]


def test_a_wrong_answer_stops_a_script_and_keeps_what_was_decided(tmp_path, record):
    record(case("a", 3, judge="j"))
    assert otel_evals("review", cwd=tmp_path, input="pass\nmaybe\npass\n").returncode == 2
    assert len(otel_evals_json("review", cwd=tmp_path)["items"]) == 2
    assert "j agreed with you on 0/1" in otel_evals("review", "--redo", cwd=tmp_path, input="fail\n").stdout
