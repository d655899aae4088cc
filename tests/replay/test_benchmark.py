import os
import subprocess
import sys

import pytest
import yaml

import otel_evals
from otel_evals.rules.registry import RULES

from support.process import ROOT

BENCHMARKS = ROOT / "benchmarks"
CONVERSATION = ROOT / "fixtures/conversations/pydantic-ai/good.jsonl"


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="the benchmark needs a POSIX system")
def test_the_benchmark_runs_and_finds_the_verdicts_it_expects():
    sizes = ["--runs", "10", "--steps", "6", "--repeats", "1"]
    command = [sys.executable, BENCHMARKS / "run.py", *sizes, "--only", "policy", "long-run", "live"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" times |") == 4


def test_the_long_run_is_checked_against_every_rule_that_needs_no_model():
    case = yaml.safe_load((BENCHMARKS / "every-rule.yaml").read_bytes())
    used = {
        key for section in ("trajectory", "assertions", "proxy") for rule in case[section] for key in rule
    }
    assert set(RULES) - used == {"rubric"}, "give each new rule a line in benchmarks/every-rule.yaml"


def test_copies_of_recordings_are_runs_of_their_own(tmp_path):
    recordings = [*sorted((ROOT / "fixtures/producers").glob("*code/red-tests.jsonl")), CONVERSATION]
    command = [sys.executable, BENCHMARKS / "make_copies.py", tmp_path / "copies.jsonl", "2", *recordings]
    subprocess.run(command, check=True)
    copies, originals = otel_evals.read_runs(tmp_path / "copies.jsonl"), otel_evals.read_runs(recordings)
    assert sorted(len(run.steps) for run in copies) == sorted(2 * [len(run.steps) for run in originals])
