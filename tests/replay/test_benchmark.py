import os
import subprocess
import sys

import pytest
import yaml

from otel_evals.rules.registry import RULES

from support.process import ROOT

BENCHMARKS = ROOT / "benchmarks"


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="the benchmark needs a POSIX system")
def test_the_benchmark_runs_and_finds_the_verdicts_it_expects():
    sizes = ["--runs", "10", "--steps", "6", "--repeats", "1"]
    command = [sys.executable, BENCHMARKS / "run.py", *sizes, "--only", "long-run", "live"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" times |") == 3


def test_the_long_run_is_checked_against_every_rule_that_needs_no_model():
    case = yaml.safe_load((BENCHMARKS / "every-rule.yaml").read_bytes())
    used = {
        key for section in ("trajectory", "assertions", "proxy") for rule in case[section] for key in rule
    }
    assert set(RULES) - used == {"rubric"}
