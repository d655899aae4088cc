"""Follows the README and the guides as a reader would: saves their files, and types their commands."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.backends import FakeJaeger, trace_at
from support.process import ROOT, environment

PAGES = ["README.md", *(f"docs/guides/{name}.md" for name in ("support-agent", "coding-agent", "production"))]
FAILED = 1

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")


def as_pattern(shown):
    """A line that is only an ellipsis stands for any lines."""
    return "".join(r"(?:.*\n)*?" if line == "…" else re.escape(line) + r"\n" for line in shown.splitlines())


def type_in(command, folder, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = environment(PATH=path, no_proxy="127.0.0.1", **variables)
    return subprocess.run(
        command, shell=True, cwd=folder, env=variables, capture_output=True, encoding="utf-8", timeout=120
    )


@pytest.mark.parametrize("page", PAGES)
def test_each_command_prints_what_the_page_shows(page, tmp_path):
    text = (ROOT / page).read_text(encoding="utf-8")
    for name in ("examples", "fixtures") if "guides" in page else ():
        (tmp_path / name).symlink_to(ROOT / name)
    for name, content in re.findall(r"^```yaml\n(?=# (\S+)\n)(.*?)^```", text, re.DOTALL | re.MULTILINE):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    sessions = "".join(re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions, re.MULTILINE)
    assert len(steps) >= 3
    with FakeJaeger() as jaeger:
        jaeger.add(trace_at(time.time() - 600))
        for command, shown in steps:
            done = type_in(command.replace("http://localhost:16686", jaeger.url), tmp_path)
            assert done.returncode <= FAILED, done.stderr
            assert re.fullmatch(as_pattern(shown), done.stdout), f"$ {command}\n{done.stdout}{done.stderr}"
