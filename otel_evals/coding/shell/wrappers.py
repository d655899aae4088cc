"""Finds the command inside a wrapper, which is a command that only runs another."""

import re
from collections.abc import Callable, Sequence

from otel_evals.coding.shell.commands import (
    UNKNOWN,
    after_options,
    has_option,
    option_value,
    program_of,
)
from otel_evals.coding.shell.powershell import counterpart, from_powershell

_NODE = "-p --package -w --workspace --filter -F -C --dir --cwd --prefix"
_UV = """--with --with-requirements --with-editable --python -p --project --directory --extra --group
    --only-group --no-group --package --env-file --from --index --index-url --cache-dir"""
_CONDA = "-n --name -p --prefix --cwd -e --environment"
_CONTAINER = """-e --env --env-file -v --volume -w --workdir -u --user --name --network --platform -p --mount
    --entrypoint -f --file --project-name --profile -m --memory --cpus"""

# The wrapper's words: its options that take a value, and how many operands precede the command.
_TABLE: dict[str, tuple[str, int]] = {
    "env": ("-u --unset -C --chdir", 0),
    "sudo": ("-u --user -g --group -D --chdir", 0),
    "doas": ("-u", 0),
    "time": ("-f --format -o --output", 0),
    "timeout": ("-s --signal -k --kill-after", 1),
    "gtimeout": ("-s --signal -k --kill-after", 1),
    "nice": ("-n", 0),
    "ionice": ("-c -n", 0),
    "taskset": ("", 1),
    "flock": ("-w", 1),
    "stdbuf": ("-i -o -e", 0),
    "xvfb-run": ("-s --server-args -n --server-num -e -f", 0),
    "watch": ("-n --interval", 0),
    "dotenv": ("-e -f", 0),
    "strace": ("-e -o", 0),
    "xcrun": ("--sdk", 0),
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "setsid", "unbuffer", "chronic"), ("", 0)),
    **dict.fromkeys(("caffeinate", "valgrind", "cross-env", "corepack", "winpty", "rtk"), ("", 0)),
    **dict.fromkeys(("npx", "pnpx", "bunx", "npm exec", "npm x", "bun x"), (_NODE, 0)),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"), (_NODE, 0)),
    **dict.fromkeys(("nyc", "c8"), ("-r --reporter --include --exclude", 0)),
    **dict.fromkeys(("uv run", "uvx", "uv tool run"), (_UV, 0)),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "rye run", "hatch run"), ("-C -p -e", 0)),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run", "pixi run"), (_CONDA, 0)),
    **dict.fromkeys(("bundle exec", "composer exec", "rbenv exec", "pyenv exec", "asdf exec"), ("", 0)),
    **dict.fromkeys(("devbox run", "opam exec", "dotenvx run", "volta run"), ("-f --node", 0)),
    **dict.fromkeys(("doppler run", "op run", "infisical run"), ("-p -c --project --config --env", 0)),
    **dict.fromkeys(("sail", "fvm", "ddev exec", "go tool"), ("", 0)),
    **dict.fromkeys(("rustup run", "direnv exec", "nvm exec"), ("", 1)),
    **dict.fromkeys(("docker exec", "docker run", "podman exec", "podman run"), (_CONTAINER, 1)),
    **dict.fromkeys(("docker compose exec", "docker compose run"), (_CONTAINER, 1)),
    **dict.fromkeys(("docker-compose exec", "docker-compose run"), (_CONTAINER, 1)),
    "fnm exec": ("--using", 0),
    "pipx run": ("--spec --python", 0),
    "coverage run": ("--source --rcfile --include --omit --data-file --context", 0),
}
_WRAPPERS = {
    tuple(name.split()): (frozenset(valued.split()), skip) for name, (valued, skip) in _TABLE.items()
}
_VALUED = {name[0]: valued for name, (valued, _) in _WRAPPERS.items()}
# The command follows a separator.
_SEPARATED = {("mise", "x"), ("nix", "develop"), ("nix", "shell"), ("devenv", "shell"), ("flox", "activate")}
_GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree")
_XARGS_OPTIONS = ("-I", "-n", "-P", "-L", "-d", "-a", "-s", "-E")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# `eval "$(pyenv init -)"` only sets variables.
_ACTIVATION = (
    rf"{UNKNOWN}\$\(\S*(?:ssh-agent| (?:init|env|hook|activate|shellenv|shell\.\w+|shell hook|export)\b)"
)
SHELLS = frozenset(("bash", "sh", "zsh", "dash", "ksh", "ash", "fish"))
TAKING_SCRIPTS = SHELLS | {"eval", "trap", "su", "script", "nix-shell", "cmd", "powershell", "pwsh"}
"""The programs for which `inline_script` may find one."""


def unwrapped(words: Sequence[str], piped_paths: str = UNKNOWN) -> Sequence[str] | None:
    """Returns the command inside the outermost wrapper, or None if there is no wrapper."""
    program, rest = program_of(words), words[1:]
    if program in _IRREGULAR:
        return _IRREGULAR[program](rest) or _after_options_of(program, rest)
    if program == "xargs":
        return _with_paths(rest, piped_paths)
    if program in SHELLS:
        return rest if program_of(rest) in ("mvnw", "gradlew") else None
    if program == "command" and has_option(rest[:1], "vV"):
        return None
    # `TOOL exec ... -- COMMAND` is how mise, kubectl, aws-vault and many others run a command.
    if (program, *rest[:1]) in _SEPARATED or ("exec" in rest[:1] and program not in _VALUED):
        at = next((at for at, word in enumerate(rest) if word in ("--", "-c", "--command")), len(rest))
        return rest[at + 1 :] or None
    return _after_options_of(program, rest) or counterpart(words)


def _after_options_of(program: str, rest: Sequence[str]) -> Sequence[str] | None:
    """Returns the command inside one of the wrappers in the table."""
    if program not in _VALUED:
        return None
    name: tuple[str, ...] = (program,)
    while name not in _WRAPPERS:
        rest = after_options(rest, _VALUED[program])
        if not rest or len(name) == 3:
            return None
        name, rest = (*name, rest[0]), rest[1:]
    valued, skip = _WRAPPERS[name]
    rest = after_options(after_options(rest, valued)[skip:])
    return (
        rest[next((at for at, word in enumerate(rest) if not _ASSIGNMENT.match(word)), len(rest)) :] or None
    )


def folder_option(words: Sequence[str], inner: Sequence[str]) -> str | None:
    """Returns the folder in which a wrapper starts the command inside it."""
    own = words[1 : len(words) - len(inner) + 1]
    return option_value(own, "-C", "--chdir", "--directory", "--cwd", "--dir")


def inline_script(words: Sequence[str]) -> str | None:
    """Returns the text that `bash -lc TEXT` and its kind hand to a shell."""
    program, rest = program_of(words), words[1:]
    if program == "eval":
        return "" if re.match(_ACTIVATION, "".join(rest[:1])) else " ".join(rest)
    if program == "trap":
        return next(iter(after_options(rest)), None)
    if program in SHELLS or program in ("su", "script"):
        at = next((at for at, word in enumerate(rest) if has_option([word], "c", "--command")), None)
        return None if at is None else next(iter(after_options(rest[at + 1 :])), "")
    if program == "nix-shell":
        return option_value(rest, "--run", "--command")
    if program in ("cmd", "powershell", "pwsh"):
        at = next((at for at, word in enumerate(rest) if word.lower() in ("/c", "-c", "-command")), None)
        if at is not None:
            return " ".join(rest[at + 1 :]) if program == "cmd" else from_powershell(" ".join(rest[at + 1 :]))
    return None


def found_paths(words: Sequence[str]) -> str:
    """Returns what a `find` command finds, as a glob."""
    root = words[1] if len(words) > 1 and words[1][:1] not in "-(!" else "."
    names = [
        words[at + 1]
        for at in range(1, len(words) - 1)
        if words[at] in ("-name", "-iname", "-path") and words[at - 1] not in ("!", "-not")
    ]
    return f"{root}/**/{names[-1] if names else '*'}"


def found_commands(words: Sequence[str]) -> list[list[str]]:
    """Returns the commands that `find -exec` runs."""
    commands: list[list[str]] = []
    paths, inside = found_paths(words), False
    for word in words:
        if inside and word not in (";", "+", "-exec", "-execdir"):
            commands[-1].append(word.replace("{}", paths))
        elif inside := word in ("-exec", "-execdir"):
            commands.append([])
    return commands


def _module(arguments: Sequence[str]) -> Sequence[str] | None:
    """Returns the module's command: `pytest` for `python -m pytest`."""
    remaining = iter(arguments)
    for argument in remaining:
        if argument in ("-W", "-X"):
            next(remaining, None)
        elif argument.startswith("-m"):
            return [*filter(None, [argument[2:]]), *remaining] or None
        elif argument in ("-c", "-") or not argument.startswith("-"):
            break
    return None


def _with_paths(arguments: Sequence[str], paths: str) -> Sequence[str] | None:
    inner = after_options(arguments, _XARGS_OPTIONS)
    mark = option_value(arguments[: len(arguments) - len(inner)], "-I") or "{}"
    if any(mark in word for word in inner):
        return [word.replace(mark, paths) for word in inner]
    return [*inner, paths] if inner else None


def _go_run(arguments: Sequence[str]) -> Sequence[str] | None:
    """Returns the tool's command: `gotestsum` for `go run gotest.tools/gotestsum@latest`."""
    if "run" in arguments[:1] and "@" in "".join(arguments[1:2]):
        return [arguments[1].partition("@")[0].rpartition("/")[2], *arguments[2:]]
    return None


def _git(arguments: Sequence[str]) -> Sequence[str] | None:
    inner = after_options(arguments, _GIT_OPTIONS)
    return ["git", *inner] if 0 < len(inner) < len(arguments) else None


def _fd(arguments: Sequence[str]) -> Sequence[str] | None:
    at = next((at for at, word in enumerate(arguments) if word in ("-x", "-X", "--exec")), len(arguments))
    extension = option_value(arguments[:at], "-e")
    return _with_paths(arguments[at + 1 :], f"**/*.{extension}" if extension else "**/*")


_IRREGULAR: dict[str, Callable[[Sequence[str]], Sequence[str] | None]] = {
    "python": _module,
    "go": _go_run,
    "git": _git,
    "fd": _fd,
    "fdfind": _fd,
    "script": lambda rest: None if has_option(rest, "c", "--command") else after_options(rest)[1:],
    **dict.fromkeys(("pnpm", "yarn"), lambda rest: rest if "node" in rest[:1] else None),
}
