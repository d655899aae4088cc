import difflib
import os
import random
import shutil
import subprocess
import textwrap

import pytest

from otel_evals.coding.edits.diff import Diff, read_diff

HUNK = "@@ -1,2 +1,2 @@\n-old\n+new\n same\n"
X = f"--- a/x.py\n+++ b/x.py\n{HUNK}"
Y = f"diff --git a/y.py b/y.py\nindex 1a2b..3c4d 100644\n--- a/y.py\n+++ b/y.py\n{HUNK}"


@pytest.mark.parametrize(
    "text",
    [
        X,
        X.rstrip(),
        "\ufeff" + X,
        X.replace("\n", "\r\n"),
        f"Here is the fix:\n\n{X}\nWhat changed:\n- a name\n",
        f"{X}\n- renamed it\n  for clarity\n- nothing else\n\n---\nDone.",
        f"{X}Done.",
        f"```diff\n{X}```",
        f"~~~patch\n{X}\n~~~\n- one\n- two",
        f"```diff\n{X}",
        f"```python\nprint('--- x')\n```\n```\n{X}```\n```sh\n+++ pytest\n```",
        "1. Apply this:\n" + textwrap.indent(f"```diff\n{X}```\n", "   ") + "2. Run it.",
        f"Subject: [PATCH] Fix\n\n---\n x.py | 2 +-\n\n{X}-- \n2.43.0\n",
        f"Index: x.py\n=======\n--- x.py\t(revision 4)\n+++ x.py\t(working copy)\n{HUNK}",
        f"--- ./x.py 2026-01-02 10:00:00\n+++ ./x.py 2026-01-02 10:05:00\n{HUNK}",
        f"--- x.py.orig\n+++ x.py\n{HUNK}",
        f"diff -ru old/x.py new/x.py\n--- old/x.py\n+++ new/x.py\n{HUNK}",
        "--- a/x.py\n+++ b/x.py\n@@ -1,4 +1,4 @@ def f():\n a\n\n-old\n+new\n\n",
        "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file",
        "```diff\n--- a/x.py\n+++ b/x.py\n@@ -1,3 +1,3 @@\n ```\n-a\n+b\n ```\n```",
        "--- a/x.py\n+++ b/x.py\n@@ -1,2 +1,2 @@\n--- a comment\n+++ counter\n same\n",
        "--- a/x.py\n+++ b/x.py\n@@ -1,4 +1,4 @@\n --- a/z\n +++ b/z\n @@ -1 +1 @@\n--a\n+-b\n",
        "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a\x0cb\u2028c\n+d\n",
    ],
)
def test_one_change_however_it_is_presented(text):
    assert read_diff(text) == Diff(("x.py",), 2, None)


def test_several_fences_are_one_diff():
    text = f"First:\n```diff\n{X}```\nthen\n```diff\n{Y}```\nand again\n```diff\n{X}```"
    assert read_diff(text) == Diff(("x.py", "y.py"), 6, None)


@pytest.mark.parametrize(
    "text", ["", "I fixed it.", "---\ntitle: x\n---\n+++ y", "- a\n+ b", "Use diff --git a b"]
)
def test_prose_holds_no_diff(text):
    assert read_diff(text) is None


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (X.replace("1,2", "1,5"), "number of lines"),
        (X.replace("1,2", "1,5") + Y, "number of lines"),
        (f"```diff\n{X.replace('1,2', '1,3')}```", "number of lines"),
        (X + "+smuggled\n", "number of lines"),
        (X + " more\n\n-    removed\n", "number of lines"),
        (X.replace("-1,2 +1,2", "..."), "no line numbers"),
        (X.replace("1,2", "1," + "9" * 5000), "no line numbers"),
        ("--- a/x.py\n+++ b/x.py\n-a\n+b\n", "no hunk"),
        ("diff --git a/x.py b/x.py\n", "no hunk"),
        (f"{X}...\n{HUNK}", "name its file"),
    ],
    ids=range(10),
)
def test_a_malformed_diff_says_why_and_still_names_its_file(text, problem):
    diff = read_diff(text)
    assert problem in diff.problem
    assert diff.paths[0] == "x.py"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "options",
    [["diff"], ["diff", "--binary"], ["diff", "--no-prefix"], ["-c", "diff.mnemonicPrefix", "diff"]],
)
def test_what_git_writes(tmp_path, options):
    def git(*arguments):
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True).stdout.decode()

    before = {"ação.txt": "a\n", "two words.txt": "b\n", "gone": "c\n", "run.sh": "d\n", "logo.png": "\0a"}
    before |= {"old name": "moved\n", "a/b/deep": "e\n", "kept": "copied\n"}
    (tmp_path / "a/b").mkdir(parents=True)
    git("init")
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    git("add", ".")
    git("commit", "-m", "Before")
    after = {"ação.txt": "A\n", "two words.txt": "B", "logo.png": "\0b", "a/b/deep": "E\n", "is empty": ""}
    after |= {"copy": "copied\n", "b": "new\n"}
    for name, text in after.items():
        (tmp_path / name).write_text(text)
    git("rm", "gone")
    git("mv", "old name", "nôvo")
    git("add", ".")
    git("update-index", "--chmod=+x", "run.sh")
    diff = read_diff(git(*options, "--cached", "--find-copies-harder"))
    assert (set(diff.paths), diff.lines, diff.problem) == (
        {*after, "gone", "old name", "nôvo", "run.sh"},
        8,
        None,
    )


def test_agrees_with_difflib_on_lines_that_look_like_diff_syntax():
    chance = random.Random(6)
    pool = ["a\n", "b\n", "\n", "```\n", "- item\n", "+ more\n", "-- \n", "---\n", "@@ -1 +1 @@\n", "  x\n"]
    for _ in range(400):
        old, new = chance.choices(pool, k=12), [*chance.choices(pool, k=12), "end\n"]
        lines = list(difflib.unified_diff(old, new, "a/f", "b/f", n=chance.randrange(4)))
        changed = sum(line[0] in "+-" for line in lines[2:])
        assert read_diff(f"Fix:\n```diff\n{''.join(lines)}```\n- done") == Diff(("f",), changed, None)


def test_shuffled_diff_lines_never_crash():
    chance = random.Random(7)
    pool = [
        *(X + Y).splitlines(),
        "",
        "\\ x",
        'diff --git "a/\\',
        "Binary files a and b differ",
        "+++ ",
        "\ud800",
    ]
    pool += [
        "@@ -0,0 +0,0 @@",
        "new file mode 100644",
        "rename to ",
        '--- "a/\\777\ud800"',
        "GIT binary patch",
    ]
    for _ in range(3000):
        diff = read_diff("\n".join(chance.choices(pool, k=chance.randrange(12))))
        assert diff is None or all(diff.paths)
