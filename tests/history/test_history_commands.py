import msgspec
import pytest
from msgspec.structs import replace

from otel_evals.history import DEFAULT_PATH, record_round
from otel_evals.telemetry.losses import Loss

from support.process import otel_evals, otel_evals_json
from support.rounds import case, report
from support.traces import request, spans, write_traces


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
    assert [(one["case"], one["fingerprint"]) for one in rounds[1]["cases"]] == [("refund", "new")]
    assert rounds[0]["cases"][0]["rules"][1]["figure"]["mean"] == 15
    assert "\x1b" not in otel_evals("history", cwd=tmp_path).stdout
    _, first, second = otel_evals("history", "refund", cwd=tmp_path).stdout.splitlines()
    assert first.endswith("words: 15")
    assert second.endswith("case edited, rule calls failed 1 run")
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


def test_the_latest_round_is_not_compared_with_itself_by_accident(tmp_path, record):
    record(case("a", 1), label="main")
    record(case("a", 0, 1), label="main")
    done = otel_evals("compare", "main", cwd=tmp_path)
    assert (done.returncode, "round 2 (main) is the latest" in done.stderr) == (2, True)


def test_the_drift_tolerance_can_be_set(tmp_path):
    (tmp_path / "c.yaml").write_text("case: c\nproxy: [words: [0, 99]]\n")
    for words in (10, 11):
        write_traces(tmp_path / f"{words}.jsonl", request(spans([], output="word " * words)))
    (tmp_path / "a.json").write_text(
        otel_evals("check", "c.yaml", "10.jsonl", "--format", "json", cwd=tmp_path).stdout
    )
    tight = ("--drift-tolerance", "0.05")
    done = otel_evals("check", "c.yaml", "11.jsonl", "--baseline", "a.json", *tight, cwd=tmp_path)
    assert (done.returncode, "drifted from 10 to 11" in done.stderr) == (0, True)
    moved = ["moved" in otel_evals("compare", *flags, cwd=tmp_path).stdout for flags in ((), tight)]
    assert moved == [False, True]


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


def test_a_round_that_lost_evidence_says_so_in_the_list_and_in_a_comparison(tmp_path):
    lossy = replace(report(case("a", 1)), losses=[Loss("torn_record", "t.jsonl, line 2", "it is cut")])
    for one in (report(case("a", 1)), lossy):
        record_round(one, tmp_path / DEFAULT_PATH, label=None)
    assert otel_evals("history", cwd=tmp_path).stdout.endswith("t.jsonl, line 2\n")
    done = otel_evals("compare", cwd=tmp_path)
    assert (done.returncode, "the later round lost evidence: t.jsonl" in done.stdout) == (3, True)
