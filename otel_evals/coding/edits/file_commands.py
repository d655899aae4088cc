"""Finds the files that a shell command changes."""

import posixpath
import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from otel_evals.coding.edits.changes import Action, FileChange
from otel_evals.coding.edits.diff import patch_changes
from otel_evals.coding.edits.editors import command_line_changes
from otel_evals.coding.edits.file_kinds import is_in_source_folder
from otel_evals.coding.edits.git import git_changes
from otel_evals.coding.edits.inline_programs import INTERPRETERS, program_changes
from otel_evals.coding.edits.packages import dependency_changes
from otel_evals.coding.edits.paths import resolved
from otel_evals.coding.shell.commands import (
    UNKNOWN,
    ScriptText,
    ShellCommand,
    after_options,
    has_option,
    operands,
    option_value,
)
from otel_evals.coding.shell.parser import read_script
from otel_evals.coding.shell.wrappers import SHELLS, found_paths
from otel_evals.model.lazy_regex import lazy_regex

Arguments = Sequence[str]

# Formatters and linters, each with the options that make it write. With none, it writes unless it checks.
_FORMATTERS = {
    **dict.fromkeys(("black", "isort", "rustfmt", "ruff format", "cargo fmt", "go fmt", "mix format"), ""),
    **dict.fromkeys(("dotnet format", "deno fmt", "dart format", "terraform fmt", "zig fmt"), ""),
    **dict.fromkeys(("swiftformat", "stylua", "pint", "phpcbf", "php-cs-fixer fix", "dprint fmt"), ""),
    **dict.fromkeys(("gofmt", "goimports", "gofumpt", "shfmt", "prettier"), "-w --write"),
    **dict.fromkeys(("clang-format", "autopep8", "yapf", "autoflake", "swift-format"), "-i --in-place"),
    **dict.fromkeys(("eslint", "oxlint", "stylelint", "ruff", "golangci-lint", "swiftlint"), "--fix"),
    **dict.fromkeys(("rubocop", "standardrb"), "-a -A --autocorrect --fix"),
    "biome": "--write --fix --apply",
    **dict.fromkeys(("cargo fix", "go fix", "pyupgrade"), ""),
    "cargo clippy": "--fix",
    "ktlint": "-F --format",
}
# These rewrite code for the compiler, and can change what it does.
_MIGRATORS = ("cargo fix", "go fix")
_FORMATTING_PROGRAMS = {name.split()[0] for name in _FORMATTERS}
_CHECKING = ("--check", "--check-only", "--diff", "--dry-run", "-check", "--verify-no-changes", "--lint")
# Commands whose last operand is a folder that they make.
_SCAFFOLDERS = r"(?:\S+ ){1,2}start(?:project|app) |cargo new |sphinx-(?:quickstart|build) |venv |virtualenv "
# Generators that write source files, whose names they choose.
_GENERATORS = lazy_regex(
    r"(?:rails|ng|nest|nx|ember) g(?:enerate)? |mix (?:phx|ecto)\.gen\.|(?:php )?artisan make:"
    r"|(?:\S+ ){1,2}makemigrations|alembic revision|dotnet ef migrations add"
)
_COMPILERS = ("go", "cc", "c++", "gcc", "g++", "clang", "clang++", "rustc", "swiftc")
_DEVICE = re.compile(r"/dev/|/proc/|(?i:nul)$")


def changes_of(command: ShellCommand) -> list[FileChange]:
    """Returns all that the command writes, if it runs and succeeds."""
    return redirected_changes(command) + own_changes(command)


def redirected_changes(command: ShellCommand) -> list[FileChange]:
    """Returns what the shell writes for the command, even if that then fails."""
    if not (command.overwrites or command.appends):
        return []
    content = None
    if command.program == "cat":
        content = command.stdin
    elif command.program in ("echo", "printf"):
        content = " ".join(operands(command.words[1:]))
    changes = [FileChange("write", path, content=content) for path in command.overwrites]
    changes += [FileChange("append", path) for path in command.appends]
    return _all_placed(changes, "")


def own_changes(command: ShellCommand) -> list[FileChange]:
    """Returns what the program itself writes."""
    program, arguments = command.program, command.words[1:]
    if "--help" in arguments or "--version" in arguments[-1:]:
        return []
    if program in WRITERS:
        changes = WRITERS[program](arguments, command.stdin)
    elif program in _COMPILERS and "-o" in arguments:
        changes = [FileChange("make", option_value(arguments, "-o") or "a.out")]
    elif program == "go" and "build" in arguments[:1]:
        changes = _built_by_go(arguments)
    elif re.match(_SCAFFOLDERS, start := " ".join([program, *arguments[:3]])):
        changes = [FileChange("make", path) for path in operands(arguments)[-1:]]
    elif _GENERATORS.match(start) and not has_option(arguments, "", "--pretend", *_CHECKING):
        changes = [FileChange("modify", sure=False)]
    else:
        changes = _formatted(program, arguments) or dependency_changes(program, arguments)
    if program in INTERPRETERS and not changes:
        source = option_value(arguments, "-c", "-e", "--eval", "-r", "eval")
        # What follows `python -` is the program's arguments.
        reads_stdin = list(after_options(arguments)[:1]) in ([], ["-"])
        changes = program_changes(source or (reads_stdin and command.stdin) or "")
    return _all_placed(changes, command.folder) if changes else changes


def script_changes(command: ShellCommand, path: str, source: str) -> list[FileChange]:
    """Returns what a command writes by running the script at `path`, whose text is known."""
    if command.program in SHELLS or path.endswith(".sh"):
        inner = read_script((ScriptText(source),), command.folder).commands
        return [change for each in inner for change in changes_of(each)]
    # Scripts that try things out write many files whose names they compute.
    return _all_placed([change for change in program_changes(source) if change.sure], command.folder)


def _all_placed(changes: list[FileChange], folder: str) -> list[FileChange]:
    return [_placed(change, folder) for change in changes if not _DEVICE.match(change.path or "")]


def _placed(change: FileChange, folder: str) -> FileChange:
    if change.path is None:
        return replace(change, folder=folder)
    path = resolved(folder, change.path)
    # Whatever an in-place editor is pointed at is source. `> $LOG` and `rm $FILE` could be anything.
    sure = change.sure and (UNKNOWN not in posixpath.basename(path) or change.action in ("modify", "format"))
    return replace(change, path=path, source=change.source and resolved(folder, change.source), sure=sure)


def _modified(paths: Arguments) -> list[FileChange]:
    return [FileChange("modify", path) for path in paths if path]


def _sed(arguments: Arguments, _: str | None) -> list[FileChange]:
    if not any(re.match(r"-[nErsuz]*[iI]|--in-place", argument) for argument in arguments):
        return []
    scripted = ("-e", "-f", "--expression", "--file", "-ne", "-Ee")
    # BSD sed takes the backup suffix as an argument of its own.
    named = [word for word in operands(arguments, scripted) if word not in ("", ".bak")]
    return _modified(named if any(word.partition("=")[0] in scripted for word in arguments) else named[1:])


def _perl(arguments: Arguments, _: str | None) -> list[FileChange]:
    if not any(re.match(r"-[0-9aplnw]*i", argument) for argument in arguments):
        return []
    scripted = {argument for argument in arguments if re.fullmatch(r"-[0-9aplnwi]*[eE]", argument)}
    return _modified(operands(arguments, scripted)[0 if scripted else 1 :])


def _awk(arguments: Arguments, _: str | None) -> list[FileChange]:
    if option_value(arguments, "-i") != "inplace":
        return []
    return _modified(operands(arguments, ("-i", "-v", "-F", "-f"))[0 if "-f" in arguments else 1 :])


def _yq(arguments: Arguments, _: str | None) -> list[FileChange]:
    return _modified(operands(arguments)[-1:]) if has_option(arguments, "i", "--inplace") else []


def _rewriter(*options: str) -> Callable[[Arguments, str | None], list[FileChange]]:
    """Returns the reader of a tool that, given one of these options, rewrites whatever files match."""
    return lambda arguments, _: [FileChange("modify")] if has_option(arguments, "", *options) else []


def _line_editor(arguments: Arguments, _: str | None) -> list[FileChange]:
    return _modified([name for name in operands(arguments, ("-c", "--cmd", "-u")) if name[:1] != "+"])


def _tee(arguments: Arguments, stdin: str | None) -> list[FileChange]:
    if has_option(arguments, "a", "--append"):
        return [FileChange("append", path) for path in operands(arguments)]
    return [FileChange("write", path, content=stdin) for path in operands(arguments)]


def _remove(arguments: Arguments, _: str | None) -> list[FileChange]:
    recursive = has_option(arguments, "rR", "--recursive")
    return [FileChange("remove", path, recursive) for path in operands(arguments)]


def _transfers(arguments: Arguments) -> list[tuple[str, str]]:
    paths = operands(arguments, ("-t", "-m", "-S", "--exclude", "--include"))
    folder = option_value(arguments, "-t", "--target-directory")
    if folder is None:
        if len(paths) < 2:
            return []
        *paths, target = paths
        is_file = "." in posixpath.basename(paths[0])[1:] and "." not in posixpath.basename(target)[1:]
        if len(paths) == 1 and not (target.endswith(("/", ".")) or (is_file and UNKNOWN not in target)):
            return [(paths[0], target)]
        folder = target
    return [(path, posixpath.join(folder, posixpath.basename(path.rstrip("/")))) for path in paths]


def _copy(arguments: Arguments, _: str | None) -> list[FileChange]:
    recursive = has_option(arguments, "rRa", "--recursive")
    return [FileChange("write", target, recursive, source=source) for source, target in _transfers(arguments)]


def _rsync(arguments: Arguments, stdin: str | None) -> list[FileChange]:
    if has_option(arguments, "n", "--dry-run"):
        return []
    return [change for change in _copy(arguments, stdin) if ":" not in (change.path or "")]


def _move(arguments: Arguments, _: str | None) -> list[FileChange]:
    return [
        change
        for source, target in _transfers(arguments)
        for change in (FileChange("write", target, source=source), FileChange("remove", source))
    ]


def _patch(arguments: Arguments, stdin: str | None) -> list[FileChange]:
    if "--dry-run" in arguments:
        return []
    named = operands(arguments, ("-i", "-p", "-d", "-o", "-r", "-F"))[:1]
    return _modified(named) or patch_changes(stdin or "") or [FileChange("modify")]


def _apply_patch(arguments: Arguments, stdin: str | None) -> list[FileChange]:
    return patch_changes(stdin or "\n".join(arguments)) or [FileChange("modify")]


def _git(arguments: Arguments, stdin: str | None) -> list[FileChange]:
    operation, rest = "".join(arguments[:1]), arguments[1:]
    if operation == "apply":
        looks = {"--check", "--stat", "--numstat", "--summary", "--cached"} & set(rest)
        return [] if looks and "--apply" not in rest else _apply_patch((), stdin)
    return _move(rest, None) if operation == "mv" else git_changes(operation, rest)


def _jujutsu(arguments: Arguments, _: str | None) -> list[FileChange]:
    if list(arguments[:1]) == ["restore"]:
        return _modified(operands(arguments[1:], ("-f", "--from", "-c", "--changes-in"))) or [
            FileChange("modify")
        ]
    may_move = "".join(arguments[:1]) in ("abandon", "undo", "edit", "rebase")
    return [FileChange("modify", sure=False)] if may_move else []


def _unpacked(folder: str | None) -> list[FileChange]:
    """Returns the change of an archive that is unpacked into source. Elsewhere it is more often just read."""
    return [FileChange("modify", folder, recursive=True)] if folder and is_in_source_folder(folder) else []


def _output_file(arguments: Arguments, *options: str) -> list[FileChange]:
    """Returns the file that one of these options names. A letter may follow others, as in `curl -sLo`."""
    path = option_value([re.sub(r"^-[A-Za-z]+(?=[oO]$)", "-", word) for word in arguments], *options)
    return [FileChange("write", path)] if path and path != "-" else []


def _formatted(program: str, arguments: Arguments) -> list[FileChange]:
    if program not in _FORMATTING_PROGRAMS:
        return []
    rest = after_options(arguments)
    name, rest = (
        (name, rest[1:]) if (name := " ".join([program, *rest[:1]])) in _FORMATTERS else (program, arguments)
    )
    if name not in _FORMATTERS or has_option(arguments, "", *_CHECKING):
        return []
    if _FORMATTERS[name] and not has_option(arguments, "", *_FORMATTERS[name].split()):
        return []
    files = [path for path in operands(rest, ("--config", "-c")) if re.search(r"\w\.[a-z]+$", path)]
    action: Action = "modify" if name in _MIGRATORS or (name == "gofmt" and "-r" in arguments) else "format"
    return [FileChange(action, path) for path in files] or [FileChange(action)]


def _built_by_go(arguments: Arguments) -> list[FileChange]:
    """Returns the program that is left behind: `app` for `go build ./cmd/app`."""
    packages = [word for word in operands(arguments[1:]) if word.startswith("./") and "..." not in word]
    return [
        FileChange("make", posixpath.basename(path.rstrip("/")).removesuffix(".go")) for path in packages[-1:]
    ]


WRITERS: dict[str, Callable[[Arguments, str | None], list[FileChange]]] = {
    **dict.fromkeys(("sed", "gsed"), _sed),
    **dict.fromkeys(("perl", "ruby"), _perl),
    **dict.fromkeys(("awk", "gawk"), _awk),
    **dict.fromkeys(("ed", "ex", "vi", "vim", "nvim", "nano", "sponge"), _line_editor),
    **dict.fromkeys(("rm", "unlink", "shred", "trash", "rimraf"), _remove),
    **dict.fromkeys(("cp", "install", "ln"), _copy),
    "mv": _move,
    **dict.fromkeys(("apply_patch", "applypatch"), _apply_patch),
    **dict.fromkeys(("ast-grep", "sg"), _rewriter("-U", "--update-all")),
    "2to3": _rewriter("-w", "--write"),
    "jscodeshift": lambda arguments, _: [] if has_option(arguments, "d", "--dry") else [FileChange("modify")],
    "comby": _rewriter("-i", "-in-place"),
    "rename": lambda arguments, _: [] if has_option(arguments, "n") else _modified(operands(arguments)[-1:]),
    "str_replace_editor": lambda arguments, _: command_line_changes(
        " ".join(["editor", *arguments]), "modify"
    ),
    "rsync": _rsync,
    "tee": _tee,
    "yq": _yq,
    "patch": _patch,
    "git": _git,
    "jj": _jujutsu,
    "unzip": lambda arguments, _: _unpacked(option_value(arguments, "-d")),
    "tar": lambda arguments, _: (
        _unpacked(option_value(arguments, "-C"))
        if re.match(r"-?[a-z]*x|--extract", "".join(arguments[:1]))
        else []
    ),
    "gh": lambda arguments, _: [FileChange("modify")] if list(arguments[:2]) == ["pr", "checkout"] else [],
    "sd": lambda arguments, _: [] if has_option(arguments, "p") else _modified(operands(arguments)[2:]),
    "truncate": lambda arguments, _: _modified(operands(arguments, ("-s", "-r"))),
    "touch": lambda arguments, _: [
        FileChange("touch", path) for path in operands(arguments, ("-d", "-t", "-r"))
    ],
    "mkdir": lambda arguments, _: [FileChange("make", path) for path in operands(arguments, ("-m",))],
    "dd": lambda arguments, _: _output_file(arguments, "of"),
    "curl": lambda arguments, _: _output_file(arguments, "-o", "--output"),
    "wget": lambda arguments, _: _output_file(arguments, "-O", "--output-document"),
    "sort": lambda arguments, _: _output_file(arguments, "-o", "--output"),
    "find": lambda arguments, _: (
        [FileChange("remove", found_paths(["find", *arguments]))] if "-delete" in arguments else []
    ),
}
