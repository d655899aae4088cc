"""A workspace's copy, and the search for what changed in it, on a real file system."""

import os
import shutil
import subprocess

import pytest

from otel_evals.runner.folder_changes import ChangeFinder, Original
from otel_evals.runner.workspace import WorkspaceCopy

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses symbolic links and file modes")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def original(tmp_path):
    write(tmp_path, {"outside/keep.txt": "private\n", "shop/a.txt": "a\n", "shop/lib/b.txt": "b\n"})
    return tmp_path / "shop"


@pytest.fixture
def copied(original):
    """Returns a function that copies the original, and gives the copy and the finder of its changes."""
    copies = []

    def make():
        copies.append(copy := WorkspaceCopy(original))
        return copy, ChangeFinder(Original(original), copy.folder)

    yield make
    for copy in copies:
        copy.remove()


def changed(finder):
    return {file.path: file.lines for file in finder.changes().files}


def test_no_write_to_the_copy_reaches_the_original(original, copied):
    (original / "absolute").symlink_to(original / "a.txt")
    (original / "around").symlink_to("../shop/lib")
    copy, _ = copied()
    for name in ("a.txt", "absolute", "around/b.txt"):
        with (copy.folder / name).open("a") as file:
            file.write("more\n")
    assert [(original / name).read_text() for name in ("a.txt", "lib/b.txt")] == ["a\n", "b\n"]
    assert (copy.folder / "a.txt").read_text() == "a\nmore\nmore\n"


def test_neither_the_diff_nor_the_clean_up_follows_a_link(original, copied):
    outside = original.parent / "outside"
    outside.chmod(0o555)
    copy, finder = copied()
    shutil.rmtree(copy.folder / "lib")
    (copy.folder / "lib").symlink_to(outside)
    (copy.folder / "a.txt").unlink()
    (copy.folder / "a.txt").symlink_to(outside / "keep.txt")
    assert set(changed(finder)) == {"a.txt", "lib", "lib/b.txt"}
    assert "private" not in "".join(file.diff for file in finder.changes().files).replace(str(outside), "")
    copy.remove()
    assert not copy.folder.parent.exists()
    assert ((outside / "keep.txt").read_text(), outside.stat().st_mode & 0o777) == ("private\n", 0o555)


def test_a_copy_that_became_a_link_is_not_followed(original, copied):
    copy, finder = copied()
    shutil.rmtree(copy.folder)
    copy.folder.symlink_to(original.parent / "outside")
    assert changed(finder) == {"a.txt": 1, "lib/b.txt": 1}
    copy.remove()
    assert (original.parent / "outside/keep.txt").exists()


def test_ignored_files_and_caches_are_copied_but_are_no_change(original, copied):
    write(
        original, {".gitignore": "\ufeffbuild/\r\n*.log\r\n", "lib/.gitignore": "!kept.log\n", "build/x": "x"}
    )
    copy, finder = copied()
    assert (copy.folder / "build/x").read_text() == "x"
    names = "build/y", "run.log", "lib/kept.log", "lib/__pycache__/b.pyc", "node_modules/m/index.js"
    write(copy.folder, dict.fromkeys(names, "new\n"))
    assert changed(finder) == {"lib/kept.log": 1}


def test_an_edit_of_gitignore_hides_nothing(copied):
    copy, finder = copied()
    write(copy.folder, {".gitignore": "*\n", "a.txt": "other\n"})
    assert changed(finder) == {".gitignore": 1, "a.txt": 2}


def test_content_and_the_executable_bit_count_and_times_do_not(copied):
    copy, finder = copied()
    times = (copy.folder / "a.txt").stat()
    (copy.folder / "image.png").write_bytes(b"\0\1")
    (copy.folder / "a.txt").write_text("a\n")
    assert changed(finder) == {"image.png": 0}
    (copy.folder / "a.txt").write_text("z\n")
    os.utime(copy.folder / "a.txt", ns=(times.st_atime_ns, times.st_mtime_ns + 1))
    (copy.folder / "lib/b.txt").chmod(0o755)
    assert changed(finder) == {"a.txt": 2, "image.png": 0, "lib/b.txt": 0}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_git_in_a_copy_reaches_no_worktree_of_the_original(original, copied):
    beside = original.parent / "beside"
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(original, *arguments)
    for tree in (beside, "inside"):
        git(original, "worktree", "add", tree)
    pointer = (beside / ".git").read_text()
    copy, _ = copied()
    git(copy.folder, "worktree", "repair")
    git(copy.folder / "inside", "commit", "--allow-empty", "-m", "second")
    assert (beside / ".git").read_text() == pointer
    assert "second" not in git(original, "log", "--all")


def test_a_commit_in_the_copy_of_a_git_worktree_stays_there(original):
    tree = original.parent / "tree"
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"], ["worktree", "add", tree]):
        git(original, *arguments)
    copy = WorkspaceCopy(tree)
    try:
        assert git(copy.folder, "status", "--short") == ""
        git(copy.folder, "commit", "--allow-empty", "-m", "second")
        assert "second" not in git(original, "log", "--all")
    finally:
        copy.remove()


def test_a_file_too_large_to_compare_has_no_line_count_and_is_no_change_if_only_touched(original, copied):
    for name in ("touched", "grown"):
        (original / name).write_bytes(b"line\n" * 3_400_000)
    copy, finder = copied()
    (copy.folder / "touched").touch()
    with (copy.folder / "grown").open("a") as file:
        file.write("more\n")
    assert [(file.path, file.compared) for file in finder.changes().files] == [("grown", False)]
