"""A case with a `dataset`, through the command line."""

import json
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from otel_evals import Trajectory, load_cases

from support.process import otel_evals, otel_evals_json
from support.running import WORKING_AGENT, python, replayed, run, verdicts

CASE = """
case: pays
dataset: rows.csv
input: "pay {{asked}}"
trajectory:
  - calls: [{tool: pay, args: {value: "{{expected}}"}}]
"""


def rows(folder, *lines):
    (folder / "rows.csv").write_text("\n".join(["id,asked,expected", *lines]), encoding="utf-8")


def test_the_rows_share_one_pass_rate_and_reports_name_those_that_fail(tmp_path):
    rows(tmp_path, "first,10,10", "second,20,21", "third,30,30")
    files = "--junit", "junit.xml", "--markdown", "summary.md", "--html", "page.html"
    report = run(tmp_path, CASE, "--jobs", 2, "--store", "store", *files, "--", *WORKING_AGENT)
    assert verdicts(report) == verdicts(replayed(tmp_path)) == {"pays": ["fail", "pass", "pass"]}
    text = otel_evals("check", "cases.yaml", "store", cwd=tmp_path).stdout
    for shown in (text, (tmp_path / "junit.xml").read_text(), (tmp_path / "summary.md").read_text()):
        assert "rows.csv:3" in shown
        assert "rows.csv:2" not in shown

    (tmp_path / "cases.yaml").write_text(f"{CASE}min_pass_rate: 0.6\n")
    assert replayed(tmp_path)["verdict"] == "pass"
    rows(tmp_path, "first,10,10", "second,20,21", "third,30,30", "never run,40,40")
    assert replayed(tmp_path)["verdict"] == "inconclusive"


def test_a_baseline_compares_when_rows_are_added_or_reordered(tmp_path):
    def against_the_baseline(*lines):
        rows(tmp_path, *lines)
        report = run(
            tmp_path, CASE, "-j2", "--baseline=base.json", "--only-regressions", "--", *WORKING_AGENT
        )
        return report["verdict"], report["comparison"]["cases"][0]["change"]

    rows(tmp_path, "good,1,1", "known,2,3")
    (tmp_path / "base.json").write_text(json.dumps(run(tmp_path, CASE, "-j2", "--", *WORKING_AGENT)))
    assert against_the_baseline("new,4,4", "known,2,3", "good,1,1") == ("pass", "known_failure")
    assert against_the_baseline("new,4,5", "known,2,3") == ("fail", "broke")


def test_a_missing_column_is_refused_before_anything_starts(tmp_path):
    (tmp_path / "rows.csv").write_text("asked,expcted\n1,1\n")
    (tmp_path / "cases.yaml").write_text(CASE)
    done = otel_evals("run", "cases.yaml", "--", *python("open('ran', 'w')"), cwd=tmp_path)
    assert (done.returncode, (tmp_path / "ran").exists()) == (2, False)
    assert "cases.yaml:6" in done.stderr
    assert "no column 'expected'" in done.stderr
    assert "expcted" in done.stderr


def test_recorded_traces_find_their_rows_by_input(tmp_path):
    chats = [
        {"messages": [{"role": "user", "content": f"Say {word}"}, {"role": "assistant", "content": "yes"}]}
        for word in ("no", "yes")
    ]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    (tmp_path / "words.jsonl").write_text('{"word": "yes"}\n{"word": "no"}\n')
    (tmp_path / "cases.yaml").write_text(
        '{case: echoes, dataset: words.jsonl, input: "Say {{word}}", assertions: [{contains: "{{word}}"}]}'
    )
    (case,) = otel_evals_json("check", "cases.yaml", "chats.jsonl", cwd=tmp_path)["cases"]
    assert {one["row"]["place"]: one["verdict"] for one in case["runs"]} == {
        "words.jsonl:1": "pass",
        "words.jsonl:2": "fail",
    }


def test_added_rows_are_held_to_a_lower_bar_too(tmp_path):
    case = f"{CASE}min_pass_rate: 0.9\n"
    rows(tmp_path, "known,2,3")
    (tmp_path / "base.json").write_text(json.dumps(run(tmp_path, case, "--", *WORKING_AGENT)))
    rows(tmp_path, "known,2,3", "new,4,5")
    report = run(tmp_path, case, "-j2", "--baseline=base.json", "--only-regressions", "--", *WORKING_AGENT)
    assert report["verdict"] == "fail"
    assert report["comparison"]["cases"][0]["newly_failing"] == ["row rows.csv:3"]


@pytest.mark.parametrize(("rule", "distinct"), [("", 1), ("  - require: row.note != 'x'\n", 2)])
def test_a_row_is_known_by_the_cells_that_its_case_reads(tmp_path, rule, distinct):
    def key(note):
        (tmp_path / "rows.csv").write_text(f"asked,expected,note\n1,1,{note}\n")
        return load_cases(tmp_path / "cases.yaml")[0].rows[0].row.key

    (tmp_path / "cases.yaml").write_text(CASE + rule)
    assert len({key("draft"), key("reviewed")}) == distinct


def test_pass_hat_k_is_about_repeats_of_one_row(tmp_path):
    rows(tmp_path, "always,1,1", "never,2,3")
    report = run(tmp_path, CASE, "-j2", "--repeat=2", "--store=store", "--", *WORKING_AGENT)
    assert report["summary"]["pass_hat_k"] == {"1": 0.5, "2": 0.5}

    rows(tmp_path, "always,1,1", "absent,7,7")
    text = otel_evals("check", "cases.yaml", "store", cwd=tmp_path).stdout
    assert "no run has this row's input" in text
    assert "input is that of no row" in text


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on a variable's length is Linux's")
@pytest.mark.parametrize("asked", ["a\0b", "\ud800", "é" * 70_000], ids=["nul", "surrogate", "long"])
def test_an_input_that_no_command_can_be_given_is_refused_before_anything_starts(tmp_path, asked):
    (tmp_path / "rows.jsonl").write_text("\n".join(json.dumps({"asked": one}) for one in ("fine", asked)))
    (tmp_path / "cases.yaml").write_text(CASE.replace("csv", "jsonl").replace("{{expected}}", "1"))
    done = otel_evals("run", "cases.yaml", "--", *python("open('ran', 'w')"), cwd=tmp_path)
    assert (done.returncode, (tmp_path / "ran").exists()) == (2, False)
    assert "rows.jsonl:2" in done.stderr


def test_a_secret_in_a_cell_is_masked_wherever_a_rule_repeats_it(tmp_path):
    secret = "sk-ant-api03-" + "AbCdEfGh12" * 6
    rows(tmp_path, f"first,1,{secret}")
    case = CASE + '  - verify: ["./{{expected}}"]\n'
    report = run(tmp_path, case, "--store", "store", "--", *WORKING_AGENT)
    shown = otel_evals("show", "store", "--no-content", cwd=tmp_path).stdout
    for text in (json.dumps(report), shown):
        assert "sk-a****" in text
        assert secret[:20] not in text


def test_assert_case_holds_a_test_to_its_own_row(tmp_path):
    def assert_pays(asked):
        provider = TracerProvider()
        message = json.dumps([{"role": "user", "parts": [{"type": "text", "content": f"pay {asked}"}]}])
        agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": message}
        tool = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "pay",
            "gen_ai.tool.call.arguments": json.dumps({"value": asked}),
        }
        span = provider.get_tracer("test").start_as_current_span
        with Trajectory("test", tmp_path) as trajectory:
            trajectory.watch(provider)
            with span("agent", attributes=agent), span("pay", attributes=tool):
                pass
        return trajectory.assert_case("cases.yaml")

    rows(tmp_path, "first,10,10", "second,20,21")
    (tmp_path / "cases.yaml").write_text(CASE)
    assert assert_pays(10).verdict == "pass"
    with pytest.raises(AssertionError, match=r"rows\.csv:3"):
        assert_pays(20)
