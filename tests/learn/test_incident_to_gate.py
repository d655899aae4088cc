import re
import shlex
import shutil

from support.process import FIXTURES, ROOT, otel_evals

STEP = re.compile(r"```sh\notel-evals (.+?)(?: > (\S+))?\n```\n(?:\n```(?:text|yaml)\n((?s:.*?))```)?")


def test_the_docs_page_runs_as_printed(tmp_path):
    folder = shutil.copytree(FIXTURES / "producers" / "pydantic-ai", tmp_path / "work")
    page = (ROOT / "docs" / "regressions.md").read_text(encoding="utf-8")
    codes = []
    for command, target, printed in STEP.findall(page):
        done = otel_evals(*shlex.split(command), cwd=folder, env={"COLUMNS": "0"})
        codes.append((command.split()[0], done.returncode))
        if target:
            (folder / target).write_text(done.stdout, encoding="utf-8")
        if printed:
            assert done.stdout == printed
    assert codes == [("learn", 0), ("audit", 0), ("check", 0), ("check", 1), ("compare", 1)]
    assert "Broke\n  ✗ fix-import" in done.stdout
