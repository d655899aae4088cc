import json
import re
import shlex

import yaml
from jsonschema import validate

from support.process import ROOT, otel_evals


def test_the_printed_commands_work(tmp_path):
    done = otel_evals("init", "my evals", cwd=tmp_path)
    commands = [shlex.split(line)[1:] for line in done.stdout.splitlines() if line.startswith("  otel-evals")]
    assert [otel_evals(*command, cwd=tmp_path).returncode for command in commands] == [0, 0, 1, 0]
    case = (tmp_path / "my evals/cases/refund.yaml").read_text()
    schema = tmp_path / "my evals/cases" / case.splitlines()[0].partition("$schema=")[2]
    validate(yaml.safe_load(case), json.loads(schema.read_bytes()))


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/refund.yaml").write_text("mine")
    done = otel_evals("init", cwd=tmp_path)
    assert done.returncode == 0
    assert "Kept " in done.stdout
    assert (tmp_path / "cases/refund.yaml").read_text() == "mine"
    assert (tmp_path / "traces/good.jsonl").exists()


def test_the_manual_shows_what_the_starter_prints(tmp_path):
    otel_evals("init", cwd=tmp_path)
    manual = (ROOT / "docs/reference/cli.md").read_text(encoding="utf-8")
    examples = re.findall(r"```console\n\$ otel-evals (.*?)\n(.*?)```", manual, re.S)
    assert examples
    for command, printed in examples:
        assert otel_evals(*command.split(), cwd=tmp_path, env={"COLUMNS": "100"}).stdout == printed
