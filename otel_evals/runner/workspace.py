"""Makes and removes the copy of a workspace in which an attempt runs."""

import ctypes
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from otel_evals.errors import OtelEvalsError

GIT_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
"""Inside a git hook these are set, and would point git in the copy at the original repository."""

_FICLONE = 0x40049409


class WorkspaceCopy:
    """Copies `original` to a temporary folder, without the paths in `left_out`.

    The copy lies outside the project, so that git and other tools that search parent folders cannot
    find the original. Copying ends early, and incomplete, once `stopped` returns true.
    """

    def __init__(
        self, original: Path, left_out: Collection[Path] = (), stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self.original = original.resolve()
        self._holder = Path(tempfile.mkdtemp(prefix="otel-evals-")).resolve()
        self.folder = self._holder / (self.original.name or "workspace")
        self._left_out = {str(path.resolve()) for path in (*left_out, self._holder.parent)}
        # With this, `git worktree remove` or `repair` in the copy would reach the original's worktrees.
        self._left_out.add(str(self.original / ".git" / "worktrees"))
        self._stopped = stopped
        self._can_clone = True
        try:
            self._copy_folder(str(self.original), str(self.folder))
            self._detach_repository()
        except (OSError, subprocess.CalledProcessError) as error:
            self.remove()
            reason = error if isinstance(error, OSError) else error.stderr.decode(errors="replace").strip()
            raise OtelEvalsError(f"cannot copy the workspace {original}: {reason}") from error

    def remove(self) -> None:
        """Removes the copy, and follows no symbolic link while it does."""
        # Go's module cache, for one, is read-only. TemporaryDirectory would mend that too, but
        # before Python 3.11.8 it also changes the mode of a link's target.
        for parent, folders, _ in os.walk(self._holder):
            for path in (os.path.join(parent, name) for name in folders):
                with suppress(OSError):
                    if not os.path.islink(path):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(self._holder, ignore_errors=True)

    def _copy_folder(self, source: str, target: str) -> None:
        os.mkdir(target)
        with os.scandir(source) as entries:
            for entry in entries:
                if entry.path in self._left_out or self._stopped():
                    continue
                copy = os.path.join(target, entry.name)
                if entry.is_symlink():
                    os.symlink(self._link_target(entry.path, copy), copy, entry.is_dir())
                elif entry.is_dir():
                    self._copy_folder(entry.path, copy)
                elif entry.name == ".git" and source != str(self.original) and _names_a_worktree(entry.path):
                    continue  # Git in that folder would write to the original's repository.
                elif entry.is_file():  # Sockets and pipes have no content to copy.
                    self._copy_file(entry.path, copy)
        shutil.copystat(source, target)

    def _copy_file(self, source: str, target: str) -> None:
        """Copies a file. A clone shares its blocks until either is written; a hard link shares the write."""
        # A failed clone leaves a file, and ext4 flushes one that is overwritten, which is many times slower.
        self._can_clone = self._can_clone and _clone(source, target)
        if not self._can_clone:
            shutil.copyfile(source, target)
        shutil.copystat(source, target)

    def _link_target(self, link: str, copy: str) -> str:
        """Returns a target that stays in the copy if the link's own stays in the original."""
        written = os.readlink(link)
        named = Path(os.path.normpath(os.path.join(os.path.dirname(link), written)))
        if not os.path.isabs(written) and named.is_relative_to(self.original):
            return os.path.relpath(named, os.path.dirname(link)) if ".." in written else written
        real = Path(os.path.realpath(link))
        if real.is_relative_to(self.original):
            return os.path.relpath(self.folder / real.relative_to(self.original), os.path.dirname(copy))
        return str(named)

    def _detach_repository(self) -> None:
        """Gives a git worktree or submodule its own repository, as its `.git` file names the original."""
        pointer, clone = self.folder / ".git", self._holder / ".clone"
        if not pointer.is_file():
            return
        environment = {key: value for key, value in os.environ.items() if key not in GIT_LOCATION_VARIABLES}

        def git(*arguments: str | Path) -> None:
            subprocess.run(["git", *arguments], env=environment, capture_output=True, check=True)

        git("clone", "--no-checkout", "--no-hardlinks", "--", self.original, clone)
        pointer.unlink()
        (clone / ".git").rename(pointer)
        git("-C", self.folder, "remote", "remove", "origin")
        git("-C", self.folder, "reset")


def _names_a_worktree(pointer: str) -> bool:
    """Says whether a `.git` file has a full path, as a worktree's has. A submodule's stays in the copy."""
    return os.path.isfile(pointer) and os.path.isabs(Path(pointer).read_bytes().removeprefix(b"gitdir: "))


def _clone(source: str, target: str) -> bool:
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), open(source, "rb", 0) as old, open(target, "wb", 0) as new:
            fcntl.ioctl(new, _FICLONE, old.fileno())
            return True
    return False
