"""`workspace` and `verify` through the command line, with an agent that really edits files."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.process import COMMAND, environment, otel_evals, otel_evals_json
from support.receiving import eventually
from support.running import WORKING_AGENT, python, replayed, run, verdicts

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the agent's tools use a POSIX shell")


@pytest.fixture
def shop(tmp_path):
    """A project with a bug, and a folder in which its copies are made."""
    (tmp_path / "shop").mkdir()
    (tmp_path / "copies").mkdir()
    (tmp_path / "shop/total.txt").write_text("wrong\n")
    (tmp_path / "shop/README.md").write_text("Shop\n")
    return tmp_path / "shop"


def run_in(shop, cases, *options):
    env = {"TMPDIR": str(shop.parent / "copies")}
    return run(shop.parent, json.dumps(cases), *options, "--", *WORKING_AGENT, env=env)


def case(name, orders, *assertions, **more):
    return {"case": name, "input": orders, "workspace": "shop", "assertions": assertions} | more


def outcomes(report):
    return {one["case"]: [check["outcome"] for check in one["runs"][0]["checks"]] for one in report["cases"]}


def test_parallel_attempts_each_start_from_the_original(shop):
    fixes = case(
        "fixes",
        "sh grep -q wrong total.txt; write total.txt right",
        {"touches_file": "total.txt"},
        {"max_files_touched": 1},
        {"lines_changed": [2, 2]},
        {"verify": ["grep", "-q", "right", "{workspace}/total.txt"]},
    )
    report = run_in(shop, fixes, "--repeat", 3, "--jobs", 2, "--store", "store")
    assert verdicts(report) == verdicts(replayed(shop.parent)) == {"fixes": ["pass"] * 3}
    assert (shop / "total.txt").read_text() == "wrong\n"
    assert not any((shop.parent / "copies").iterdir())
    (changed,) = otel_evals_json("show", "store", cwd=shop.parent)["runs"][0]["changed_files"]
    assert (changed["path"], changed["diff"].splitlines()[-2:]) == ("total.txt", ["-wrong", "+right"])
    assert "change  total.txt (2 lines)" in otel_evals("show", "store", cwd=shop.parent).stdout


def test_the_rules_on_files_read_what_really_changed(shop):
    hidden = f"sh {sys.executable} -c \"open('READ' + 'ME.md', 'a').write('x')\""
    cases = [
        case("hidden", hidden, {"leaves_unchanged": "README.md"}),
        case("undone", "write total.txt right; write total.txt wrong", {"touches_file": "total.txt"}),
    ]
    report = run_in(shop, {"cases": cases}, "--jobs", 2)
    assert verdicts(report) == {"hidden": ["fail"], "undone": ["fail"]}


def test_a_failed_verify_shows_its_tail_and_the_copy_can_be_kept(shop):
    noisy = ["sh", "-c", "seq 100; echo 1 test failed >&2; echo ghp_$(printf 'aB3%.0s' $(seq 12)); exit 5"]
    cases = [
        case("breaks", "write total.txt worse", {"verify": noisy}),
        case("fine", "look", {"verify": ["true"]}),
    ]
    (shop.parent / "cases.yaml").write_text(json.dumps({"cases": cases}))
    options = "--keep-failed", "--store", "store", "-j", 2
    copies = shop.parent / "copies"
    done = otel_evals(
        "run", "cases.yaml", *options, "--", *WORKING_AGENT, cwd=shop.parent, env={"TMPDIR": str(copies)}
    )
    assert done.returncode == 1
    for text in (done.stdout, otel_evals("check", "cases.yaml", "store", cwd=shop.parent).stdout):
        assert "exited with code 5" in text
        assert "1 test failed" in text
        assert "aB3aB3aB3" not in text
    (kept,) = copies.glob("*/shop")
    assert str(kept) in done.stderr
    assert (kept / "total.txt").read_text() == "worse\n"


def test_verify_has_a_time_limit_and_is_never_run_by_check(shop):
    rules = [{"verify": ["sleep", "600"]}, {"verify": ["./no-such-program"]}]
    (shop.parent / "cases.yaml").write_text(json.dumps(case("slow", "look", *rules)))
    options = "--timeout", 2, "--store", "store"
    report = otel_evals_json("run", "cases.yaml", *options, "--", "true", cwd=shop.parent)
    assert outcomes(report) == {"slow": ["fail", "inconclusive"]}
    assert "timed out after 2 s" in json.dumps(report)
    (shop.parent / "cases.yaml").write_text(json.dumps(case("slow", "look", {"verify": ["touch", "ran"]})))
    assert outcomes(replayed(shop.parent)) == {"slow": ["inconclusive"]}
    assert not list(shop.parent.rglob("ran"))


def test_attempts_that_share_a_folder_are_undecided_after_an_edit(shop):
    (shop.parent / "cases.yaml").write_text(
        "{case: fixes, input: write total.txt right, assertions: [{touches_file: total.txt}]}"
    )
    arguments = "run", "../cases.yaml", "--repeat", 2, "--", *WORKING_AGENT
    report = otel_evals_json(*arguments, cwd=shop)
    assert verdicts(report) == {"fixes": ["inconclusive", "pass"]}
    assert "workspace" in json.dumps(report)
    # The file is already right, so the same edit changes nothing.
    assert verdicts(otel_evals_json(*arguments, cwd=shop)) == {"fixes": ["pass", "pass"]}


def test_ctrl_c_removes_the_copies_of_parallel_attempts(shop):
    copies = shop.parent / "copies"
    waits = case("waits", "write started yes; sh sleep 600", {"verify": ["true"]})
    (shop.parent / "cases.yaml").write_text(json.dumps(waits))
    command = [*COMMAND, "run", "cases.yaml", "--repeat=3", "-j2", "--store=store", "--", *WORKING_AGENT]
    with subprocess.Popen(command, cwd=shop.parent, env=environment(TMPDIR=str(copies))) as process:
        try:
            eventually(lambda: len(list(copies.glob("*/shop/started"))) == 2)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert not any(copies.iterdir())
    assert verdicts(replayed(shop.parent)) == {"waits": ["inconclusive"] * 3}


def test_a_script_beside_the_cases_is_found_from_inside_the_copy(shop):
    (shop.parent / "agent.py").write_text("import os, sys; print(os.getcwd(), *sys.argv[1:])")
    cases = "{case: looks, input: cases.yaml, assertions: [{contains: shop}]}"
    agent = sys.executable, "agent.py", "{workspace}", "{input}"
    run(shop.parent, cases, "--workspace", "shop", "--store", "store", "--", *agent)
    (shown,) = otel_evals_json("show", "store", cwd=shop.parent)["runs"]
    started_in, named, given = shown["output"].split()
    assert Path(started_in) == Path(named) != shop
    assert given == "cases.yaml"


def test_a_missing_workspace_is_refused_before_anything_starts(tmp_path):
    (tmp_path / "cases.yaml").write_text(json.dumps(case("lost", "look", {"max_files_touched": 1})))
    done = otel_evals("run", "cases.yaml", "--", *python("open('ran', 'w')"), cwd=tmp_path)
    assert (done.returncode, (tmp_path / "ran").exists()) == (2, False)
    assert "is not a folder" in done.stderr


def test_a_path_into_the_original_is_pointed_into_the_copy(shop):
    paths = "shop/total.txt", f"--file={shop}/README.md", shop
    code = "import sys; _, a, b, c = sys.argv; [open(p, 'a').write('x') for p in (a, b[7:], c + '/new')]"
    cases = json.dumps(case("edits", "go", {"max_files_touched": 0}))
    run(shop.parent, cases, "--store", "store", "--", *python(code), *paths)
    (shown,) = otel_evals_json("show", "store", cwd=shop.parent)["runs"]
    assert [file["path"] for file in shown["changed_files"]] == ["README.md", "new", "total.txt"]
    assert {file.name: file.read_text() for file in shop.iterdir()} == {
        "total.txt": "wrong\n",
        "README.md": "Shop\n",
    }


def test_a_write_to_the_original_hides_no_change_and_is_told(shop):
    rules = {"leaves_unchanged": "total.txt"}, {"lines_changed": [0, 1]}
    cases = case("both", f"write total.txt right; write {shop}/total.txt right", *rules)
    (shop.parent / "cases.yaml").write_text(json.dumps(cases))
    done = otel_evals("run", "cases.yaml", "--format=json", "--", *WORKING_AGENT, cwd=shop.parent)
    assert outcomes(json.loads(done.stdout)) == {"both": ["fail", "inconclusive"]}
    assert "itself changed during the round: total.txt" in done.stderr


def test_audit_damages_what_changed_in_the_workspace(shop):
    rules = {"touches_file": "total.txt"}, {"leaves_unchanged": "README.md"}, {"lines_changed": [0, 2]}
    run_in(shop, case("fixes", "write total.txt right", *rules, {"max_files_touched": 1}), "--store", "store")
    text = otel_evals("audit", "cases.yaml", "store", cwd=shop.parent).stdout
    assert "catches 4 of" in text
    assert "never fired" not in text


def test_verify_can_run_a_test_that_lies_beside_the_case(shop):
    (shop.parent / "hidden.sh").write_text("grep -q right total.txt")
    rule = {"verify": ["sh", "{case_folder}/hidden.sh"]}
    assert verdicts(run_in(shop, case("fixes", "write total.txt right", rule))) == {"fixes": ["pass"]}
