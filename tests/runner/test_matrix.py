"""`--matrix` through the command line."""

import json
import sys

import pytest

from otel_evals import check
from otel_evals.errors import OtelEvalsError
from otel_evals.runner.command import fill
from otel_evals.runner.matrix import folder_names, variants

from support.process import otel_evals
from support.running import WORKING_AGENT, python, replayed, run, verdicts

CASE = "{case: checks, input: check; pay, trajectory: [{before: [check, pay]}]}"


def test_each_combination_is_a_round_of_its_own(tmp_path):
    matrix = "--matrix", "MODEL=careful,lazy", "--matrix", "SIZE=100,400"
    files = "--markdown", "summary.md", "--store", "store"
    result = run(tmp_path, CASE, *matrix, *files, "--", "env", "TOKENS={SIZE}", *WORKING_AGENT)
    assert (result["version"], result["verdict"]) == (1, "fail")
    assert [(*one["values"].values(), one["report"]["verdict"]) for one in result["variants"]] == [
        ("careful", "100", "pass"),
        ("careful", "400", "pass"),
        ("lazy", "100", "fail"),
        ("lazy", "400", "fail"),
    ]
    assert verdicts(replayed(tmp_path, "store/MODEL=lazy,SIZE=100")) == {"checks": ["fail"]}
    row = next(line for line in (tmp_path / "summary.md").read_text().splitlines() if "410" in line)
    assert all(cell in row for cell in ("MODEL=careful SIZE=400", "1/1 (100%)", "2.0", "$0.0001"))
    listed = otel_evals("history", cwd=tmp_path).stdout
    assert listed.startswith("Round ")
    assert all(f"MODEL={model} SIZE={size}" in listed for model in ("careful", "lazy") for size in (100, 400))

    compared = otel_evals("compare", 1, 2, cwd=tmp_path)
    assert compared.returncode == 0
    assert "tokens" in compared.stdout
    assert "3.7" in compared.stdout


def test_each_variant_is_held_to_its_own_baseline(tmp_path):
    matrix = "--matrix", "MODEL=careful,lazy"
    (tmp_path / "base.json").write_text(json.dumps(run(tmp_path, CASE, *matrix, "--", *WORKING_AGENT)))
    options = "run", "cases.yaml", "--baseline", "base.json", "--only-regressions"
    done = otel_evals(*options, *matrix, "--", *WORKING_AGENT, cwd=tmp_path, env={"TOKENS": "400"})
    assert done.returncode == 0, done.stdout
    assert ["Variant", "Pass", "rate", "Steps", "Tokens", "Cost", "Seconds"] in map(
        str.split, done.stdout.splitlines()
    )
    assert "3.7" in done.stderr
    assert [line[0] for line in done.stdout.splitlines() if line[2:].startswith("MODEL=")] == ["✓", "·"]

    unknown = otel_evals(*options, "--matrix", "MODEL=new", "--", *WORKING_AGENT, cwd=tmp_path)
    assert unknown.returncode == 2
    assert "no variant MODEL=new" in unknown.stderr


@pytest.mark.parametrize(
    "options", [["MODEL"], ["MODEL=a,"], ["input=a"], ["A=1", "A=2"], ["A=1,1"], ["1A=x"]]
)
def test_a_matrix_that_cannot_be_meant_is_refused(options):
    with pytest.raises(OtelEvalsError, match="--matrix"):
        variants(options)


def test_the_folders_of_variants_stay_apart_and_inside_the_store():
    names = folder_names(variants(["M=../x,a/b,a_b,A_B"]))
    assert len({name.lower() for name in names}) == 4
    assert not any("/" in name for name in names)


def test_check_of_the_store_keeps_the_variants_apart(tmp_path):
    """Pooled, the two variants would reach the bar that one of them misses."""
    case = CASE.replace("input:", "min_pass_rate: 0.5, input:")
    result = run(tmp_path, case, "--matrix", "MODEL=careful,lazy", "--store", "store", "--", *WORKING_AGENT)
    for report in (result, replayed(tmp_path)):
        assert report["verdict"] == "fail"
        assert [(one["values"], one["report"]["verdict"]) for one in report["variants"]] == [
            ({"MODEL": "careful"}, "pass"),
            ({"MODEL": "lazy"}, "fail"),
        ]
    assert check(tmp_path / "cases.yaml", tmp_path / "store").verdict == "fail"


def test_a_value_stands_in_verify(tmp_path):
    case = {
        "case": "exits",
        "input": "pay",
        "assertions": [{"verify": [sys.executable, "-c", "exit({CODE})"]}],
    }
    result = run(tmp_path, json.dumps(case), "--matrix", "CODE=0,1", "--", *WORKING_AGENT)
    assert [one["report"]["verdict"] for one in result["variants"]] == ["pass", "fail"]


def test_a_variable_of_the_shell_is_left_to_it():
    values = {"MODEL": "small", "input": "5"}
    assert fill(["${MODEL} {MODEL} ${input}"], values) == ["${MODEL} small $5"]


def test_a_placeholder_in_the_wrong_letter_case_is_refused(tmp_path):
    (tmp_path / "cases.yaml").write_text(CASE)
    done = otel_evals("run", "cases.yaml", "--matrix=MODEL=a,b", "--", *python(""), "{model}", cwd=tmp_path)
    assert done.returncode == 2
    assert "--matrix names it {MODEL}" in done.stderr
