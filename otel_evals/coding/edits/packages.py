"""Recognises the package managers' commands that change a project's dependencies."""

from collections.abc import Sequence

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.shell.commands import operands

# These rewrite the manifest when given a package, and otherwise only install what it lists.
_GIVEN_A_PACKAGE = {
    **dict.fromkeys(("npm install", "npm i", "npm add", "npm uninstall", "npm remove"), "package.json"),
    **dict.fromkeys(("npm rm", "npm pkg set", "npm pkg delete"), "package.json"),
    **dict.fromkeys(("yarn add", "yarn remove", "pnpm add", "pnpm remove"), "package.json"),
    **dict.fromkeys(("pnpm install", "pnpm i", "bun add", "bun remove"), "package.json"),
    **dict.fromkeys(("uv add", "uv remove", "poetry add", "poetry remove", "pdm add"), "pyproject.toml"),
    **dict.fromkeys(("cargo add", "cargo remove"), "Cargo.toml"),
    **dict.fromkeys(("composer require", "composer remove"), "composer.json"),
    **dict.fromkeys(("bundle add", "bundle remove"), "Gemfile"),
    **dict.fromkeys(("dotnet add", "dotnet remove", "dotnet package add"), "*.csproj"),
    "go get": "go.mod",
}
# These move to other versions, of every package if none is given.
_UPGRADES = {
    **dict.fromkeys(("npm update", "npm upgrade", "npm audit fix"), "package-lock.json"),
    **dict.fromkeys(("yarn upgrade", "yarn up"), "yarn.lock"),
    **dict.fromkeys(("pnpm update", "pnpm up", "pnpm upgrade", "bun update"), "package.json"),
    "poetry update": "poetry.lock",
    "cargo update": "Cargo.lock",
    "composer update": "composer.lock",
    "bundle update": "Gemfile.lock",
    "mix deps.update": "mix.lock",
    "go mod edit": "go.mod",
}
_MANAGERS = {name.split()[0] for name in (*_GIVEN_A_PACKAGE, *_UPGRADES)}
_VALUED = (
    *("--prefix", "--filter", "-F", "--cwd", "-C", "--dir", "--workspace"),
    *("--registry", "--loglevel", "--reporter", "--cache", "--omit", "--include"),
)
_UNSAVED = frozenset(("-g", "--global", "--no-save", "--dry-run", "-json", "-print"))
_UV_UPGRADES = frozenset(("-U", "--upgrade", "-P", "--upgrade-package"))


def dependency_changes(program: str, arguments: Sequence[str]) -> list[FileChange]:
    """Returns the change to the manifest or lock file that the command makes."""
    if program not in _MANAGERS or not _UNSAVED.isdisjoint(arguments):
        return []
    # For pnpm, `-w` is the workspace's root and takes no value.
    named = operands(arguments, (*_VALUED, "-w") if program == "npm" else _VALUED)
    if program == "yarn" and named[:1] == ["workspace"]:
        named = named[2:]
    if program == "uv" and named[:1] in (["lock"], ["sync"]) and not _UV_UPGRADES.isdisjoint(arguments):
        return [FileChange("modify", "uv.lock")]
    for length in (1, 2):
        name = " ".join([program, *named[:length]])
        if path := _UPGRADES.get(name) or (named[length:] and _GIVEN_A_PACKAGE.get(name)):
            return [FileChange("modify", path)]
    return []
