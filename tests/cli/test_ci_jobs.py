"""The jobs in docs/guides/ci.md."""

import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from otel_evals.cli import run

from support.process import ROOT

JOBS = dict(
    re.findall(r"```yaml\n# (\S+)\n(.*?)```", (ROOT / "docs/guides/ci.md").read_text(encoding="utf-8"), re.S)
)
GITHUB, GITLAB = JOBS[".github/workflows/evals.yml"], JOBS[".gitlab-ci.yml"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_github_job_passes_actionlint(tmp_path):
    done = subprocess.run(["actionlint", "-"], input=GITHUB, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_jobs_use_options_that_exist():
    steps = [step.get("run", "") for step in yaml.safe_load(GITHUB)["jobs"]["evals"]["steps"]]
    lines = [*steps, *yaml.safe_load(GITLAB)["agent-evals"]["script"]]
    commands = [shlex.split(line) for line in lines if line.startswith("otel-evals run ")]
    assert len(commands) == 2
    known = {name for parameter in run.command.params for name in parameter.opts}
    for words in commands:
        assert {word for word in words[: words.index("--")] if word.startswith("-")} <= known
