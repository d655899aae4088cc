"""Tells which commands run tests, or may."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import dropwhile, pairwise
from posixpath import basename
from typing import Literal

from otel_evals.coding.edits.file_commands import WRITERS
from otel_evals.coding.edits.inline_programs import INTERPRETERS
from otel_evals.coding.shell.commands import (
    INCIDENTAL,
    LOOKERS,
    UNKNOWN,
    VIEWERS,
    Script,
    ShellCommand,
    after_options,
    has_option,
    operands,
    option_value,
    program_of,
)
from otel_evals.coding.shell.wrappers import SHELLS, inline_script

Purpose = Literal["tests", "script", "task", "unknown", "other"]
"""Only the output of a script, a task or an unknown program can show that it ran tests. The rest run none."""

# A runner's words, and the arguments with which it lists, compiles or sets up instead of running.
RUNNERS = {
    # Python
    **dict.fromkeys(
        ("pytest", "py.test"),
        "--collect-only --co --collectonly --fixtures --fixtures-per-test --markers --setup-plan"
        " --setup-only --cache-show -V",
    ),
    **dict.fromkeys(("unittest", "doctest", "nose", "nose2", "nosetests", "green", "ward"), "--collect-only"),
    **dict.fromkeys(("trial", "twisted.trial", "behave", "robot", "stestr run"), "--dry-run --dryrun"),
    **dict.fromkeys(("manage.py test", "django-admin test", "django test", "setup.py test"), ""),
    **dict.fromkeys(("hatch test", "rye test", "spin test", "dev.py test", "test.regrtest"), ""),
    "tox": "-l -a --listenvs --listenvs-all --notest --showconfig --devenv list config devenv",
    "nox": "-l --list --list-sessions --install-only",
    # JavaScript
    "jest": "--listTests --showConfig --init --clearCache -v",
    "vitest": "list init bench -v",
    "mocha": "--dry-run --list-reporters init -V",
    **dict.fromkeys(("ava", "jasmine", "tap", "tape", "uvu", "qunit", "_mocha", "vscode-test"), "init"),
    **dict.fromkeys(("karma start", "cypress run", "wdio run", "cucumber-js", "web-test-runner"), ""),
    **dict.fromkeys(("ng test", "react-scripts test", "craco test", "ember test", "hardhat test"), ""),
    "vue-cli-service test:unit": "",
    "playwright test": "--list",
    "bun test": "",
    "deno test": "--no-run",
    # Go
    "go test": "-list -c -n",
    "gotestsum": "tool",
    "ginkgo": "build bootstrap generate outline version --dry-run",
    # Rust
    **dict.fromkeys(("cargo test", "cargo t", "cross test", "cargo miri test"), "--no-run --list"),
    **dict.fromkeys(("cargo hack test", "cargo xtask test"), "--no-run --list"),
    **dict.fromkeys(("cargo nextest run", "cargo nextest r", "cargo insta test"), "--no-run"),
    **dict.fromkeys(("cargo tarpaulin", "cargo llvm-cov", "wasm-pack test"), "--no-run report clean"),
    # JVM: Maven, Gradle and sbt are below
    **dict.fromkeys(("lein test", "mill test", "scala-cli test", "defects4j test", "kaocha"), ""),
    **dict.fromkeys(
        ("bazel test", "bazelisk test", "bazel coverage", "buck2 test", "pants test"), "--nobuild"
    ),
    # .NET
    **dict.fromkeys(("dotnet test", "dotnet vstest", "vstest.console", "nunit3-console"), "--list-tests -t"),
    # Ruby
    "rspec": "--dry-run --init -v",
    **dict.fromkeys(("cucumber", "parallel_rspec", "parallel_test"), "--dry-run --init"),
    # PHP
    **dict.fromkeys(
        ("phpunit", "simple-phpunit", "pest", "paratest"), "--list-tests --list-suites --list-groups"
    ),
    **dict.fromkeys(("artisan test", "codecept run", "phpspec run", "behat"), "--list-tests --dry-run"),
    # Swift, Dart
    "swift test": "list -l --list-tests",
    **dict.fromkeys(("dart test", "flutter test", "fastlane scan"), ""),
    # C, C++
    "ctest": "-N --show-only --print-labels",
    "meson test": "--list",
    # Others
    **dict.fromkeys(
        ("zig test", "zig build test", "stack test", "cabal test", "dune test"), "--no-run-tests"
    ),
    **dict.fromkeys(("dune runtest", "rebar3 eunit", "rebar3 ct", "gleam test", "forge test"), ""),
    **dict.fromkeys(("terraform test", "tofu test", "helm unittest", "dbt test", "R CMD check"), ""),
    **dict.fromkeys(("nimble test", "lake test", "dub test"), ""),
    **dict.fromkeys(("bats", "prove", "busted", "shellspec", "crystal spec", "Invoke-Pester"), "--count"),
}
# Task runners, and their options that take a value.
TASK_RUNNERS = {
    "npm": "--prefix -w --workspace -C",
    "pnpm": "--filter -F -C --dir",
    "yarn": "--cwd",
    "bun": "--filter -F --cwd",
    "deno": "--config -c",
    **dict.fromkeys(("turbo", "nx", "lerna", "moon", "rush", "grunt", "gulp"), "--filter -F --scope -p"),
    **dict.fromkeys(("make", "gmake", "ninja"), "-C -f --directory --file -I -o"),
    **dict.fromkeys(("just", "task", "mise", "mage", "xmake"), "-f --justfile -d --dir -C --cd -E"),
    **dict.fromkeys(("poe", "invoke", "inv", "pdm"), "-c"),
    **dict.fromkeys(
        ("rake", "rails", "composer", "mix", "ant", "fastlane"), "-f -d --working-dir -buildfile"
    ),
}
_RUNNERS = {tuple(name.split()): frozenset(idle.split()) for name, idle in RUNNERS.items()}
_RUNNING_PROGRAMS = {name[0] for name in _RUNNERS}
_LEADING_OPTIONS = ("-C", "--manifest-path", "--config", "--color", "-Z", "--package-path", "--cwd")
_HELP = frozenset(("--help", "-h", "-help", "--version"))
_DRY = ("--dry-run", "--dry", "--just-print", "--list", "--show", "--summary", "--tasks")
_SEVERAL_TASKS = ("make", "gmake", "ninja", "just", "task", "rake", "ant", "turbo", "invoke", "inv", "mage")
_CHECK_IS_TESTS = ("make", "gmake", "ninja")
_LINKING_WORDS = ("run", "run-script", "r", "task", "recursive", "workspaces", "foreach", "do")
_TEST_WORDS = frozenset(("test", "tests", "spec", "specs", "e2e", "unittest", "unittests", "runtests"))
_RUNNER_WORDS = frozenset(("pytest", "jest", "vitest", "mocha", "rspec", "phpunit"))
# In a task's name, these say that it prepares, inspects or leaves the tests alone.
_OTHER_WORDS = frozenset(
    """build compile lint fmt format typecheck types type tsc clean setup install deps list gen generate
    prepare seed docs doc fixtures data classes jar assemble mypy flake8 ruff style black server deploy
    publish dev start serve""".split()  # noqa: SIM905
)
# `test-db-up` and `test:db:reset` only serve the tests, but `test-migrate` may be tests.
_CHORES = frozenset("up down stop reset create drop migrate seed deploy teardown report".split())  # noqa: SIM905
_MAVEN_PHASES = ("test", "verify", "package", "install", "deploy", "integration-test", "surefire:test")
_MAVEN_SKIPS = r"(?:-D)?(?:skipTests|maven\.test\.skip(?:\.exec)?)(?:=true)?"
_GRADLE_TASK = r"(?:.*:)?(?:check|build|test|allTests|connectedCheck|(?!compile|assemble|clean)[a-z]\w*Test)"
_SBT_TASK = r"(?:^|[ ;/:+])test(?:Only|Quick)?(?:$|[ ;])"
_SUITE_SCRIPT = (
    r"(?:run[-_]?)(?:all[-_]?|unit[-_]?)?tests?(?:\.\w+)?|tests?\.(?:sh|bash|ps1)|(?:unit[-_]?)?tests"
)
_TEST_FILE = r"_(?:test|spec)\.rb$|(?:^|/)test/(?:\w+/)*test_(?!helper)\w+\.rb$|(?:^|/)t/.*\.t$"
_TEST_BINARY = r"(?:unit[-_]?)?tests?(?:[-_][\w-]+)?|[\w-]+[-_.](?:unit)?tests?"
_CALLS_RUNNER = r"\b(?:pytest\.main|unittest\.main|(?:sympy|numpy|scipy|pandas|astropy)\.(?:doc)?test)\("
# Interpreters whose tests are started by an expression or an alias.
_STARTS_TESTS = {
    **dict.fromkeys(
        ("R", "Rscript"), r"\b(?:devtools::(?:test|check)|test_(?:dir|file|local|check))\(|testthat\.R$"
    ),
    "julia": r"\bPkg\.test\(|runtests\.jl$",
    **dict.fromkeys(("clojure", "clj"), r"^-[MX](?::[\w-]+)*:test(?::|$)"),
    "mill": r"\.test(?:Only)?$",
    "stack": r"^--test$",
}
# Programs and subcommands that show text which was written elsewhere, such as the log of a CI job.
_FETCHERS = frozenset(
    """gh glab curl wget http journalctl tmux screen zcat gunzip unzip tar strings base64 pbpaste
    type xxd zstdcat xzcat bzcat sqlite3 psql mysql redis-cli Invoke-WebRequest Invoke-RestMethod""".split()  # noqa: SIM905
)
_FETCHING_WORDS = frozenset(
    ("log", "logs", "show", "view", "get", "trace", "list", "search", "read", "cat", "tail", "download")
)
# With one of these, a runner's name is a package's or a process's.
_ONLY_NAMING = frozenset(
    "install uninstall i add remove update upgrade info why ls pkill pgrep killall man type command".split()  # noqa: SIM905
)
_READS_TEXT = r"\bopen\(|read_text|readFile|urlopen|requests\.|fetch\("
_STARTS_PROGRAMS = r"subprocess|system\(|spawn|exec|pytest|unittest|test\("
_LOG_FILE = r"\.(?:log|out|output|txt|xml|tap)$"
_JUNIT = r"org\.junit\.runner\.JUnitCore|junit-platform-console|ConsoleLauncher|org\.testng\.TestNG"


@lru_cache(maxsize=256)  # A run's last steps are read more than once.
@lru_cache(maxsize=1024)  # A run's last commands are asked about more than once.
def purpose_of(command: ShellCommand) -> Purpose:
    """Returns what the command's words say about whether it runs tests."""
    program, words = command.program, command.words
    if program == "git":
        # These start the project's hooks.
        return "unknown" if words[1:2] in (["commit"], ["push"]) else "other"
    if not program or program in LOOKERS or not _HELP.isdisjoint(words):
        return "other"
    if (runs := _listed_runner(program, words[1:])) is not None:
        return "tests" if runs else "other"
    purpose = _unlisted_purpose(program, words)
    return "other" if purpose in ("script", "unknown") and _only_fetches(command) else purpose


def _unlisted_purpose(program: str, words: Sequence[str]) -> Purpose:
    arguments = words[1:]
    if program in TASK_RUNNERS:
        return _task_purpose(program, arguments)
    if (runs := _build_tool(program, arguments)) is not None:
        return "tests" if runs else "unknown"
    if program in INTERPRETERS or program in SHELLS:
        return _interpreted(program, arguments)
    if "/" in words[0].replace("\\", "/") and not words[0].startswith(("/usr/", "/bin/")):
        return _script_purpose(words[0].replace("\\", "/"), arguments)
    if program in INCIDENTAL or program in WRITERS:
        return "other"
    # `hatch run test` and `pixi run test`, once unwrapped. The shell's own `test` takes other arguments.
    if _is_test_task(program) and (program != "test" or not arguments):
        return "tests"
    # A tool that the tables lack, as in `lando test`, or a project that is its own runner.
    names_tests = "test" in arguments[:2] or (program == "dotnet" and "run" in arguments[:1])
    return "script" if names_tests else "unknown"


def likeliest_launcher(purposes: Mapping[ShellCommand, Purpose]) -> ShellCommand | None:
    """Returns the command that ran the tests, should the output of these commands show any."""
    scripts = [command for command, purpose in purposes.items() if purpose in ("script", "task")]
    unknown = [command for command, purpose in purposes.items() if purpose == "unknown"]
    if len(scripts) + len(unknown) > 1:
        named = [each for each in unknown if each.program != "git" and any(map(_is_test_task, each.words))]
        scripts = scripts or named
    # Among programs that say nothing, the first is safe: any edit after it makes the tests stale.
    return scripts[-1] if scripts else next(iter(unknown), None)


def may_wrap_tests(command: ShellCommand) -> bool:
    """Returns whether an unknown program's arguments hold a test command, as in `withenv ci pytest -q`."""
    words = command.words
    if command.program in INTERPRETERS or command.program == "git" or not _ONLY_NAMING.isdisjoint(words):
        return False
    inner = (ShellCommand(words[at:], program_of(words[at:])) for at in range(1, min(len(words), 8)))
    known = (each for each in inner if each.program in _RUNNING_PROGRAMS or each.program in TASK_RUNNERS)
    return any(purpose_of(each) == "tests" for each in known)


def shows_other_text(script: Script) -> bool:
    """Returns whether the script fetches text, or shows a log that it did not write."""
    if len(script.commands) == 1:
        return False
    written = {basename(path) for each in script.commands for path in (*each.overwrites, *each.appends)}
    written.update(basename(word) for each in script.commands if each.program == "tee" for word in each.words)
    for command in script.commands:
        if command.program in VIEWERS:
            if any(re.search(_LOG_FILE, word) and basename(word) not in written for word in command.words):
                return True
        elif not _FETCHING_WORDS.isdisjoint(command.words) and command.program in _FETCHERS | {"docker"}:
            return True
    return False


def _only_fetches(command: ShellCommand) -> bool:
    """Returns whether the command only shows text, as `docker logs` does, or a program that prints a file."""
    if command.program in INTERPRETERS:
        source = option_value(command.words, "-c", "-e") or command.stdin or ""
        return re.search(_READS_TEXT, source) is not None and re.search(_STARTS_PROGRAMS, source) is None
    leading = " ".join(command.words[1:4]).split()[:4]
    return command.program in _FETCHERS or (not _FETCHING_WORDS.isdisjoint(leading) and "test" not in leading)


def script_path(words: Sequence[str]) -> str | None:
    """Returns the file that the command runs, by itself or through an interpreter."""
    program = program_of(words)
    if program in INTERPRETERS or program in SHELLS or program in ("source", "."):
        named = after_options(words[1:], ("-W", "-X", "-r", "--require", "--import", "-I", "-o", "-d"))
        named = named[1:] if named and named[0] == "run" else named
        inline = not {"-n" if program in SHELLS else "-e", "-c", "--check", "--eval"}.isdisjoint(words[1:2])
        if program in SHELLS and named:  # `-c` may stand among other options, as in `bash -lc`.
            inline = inline or inline_script(words[: -len(named)]) is not None
        return named[0] if named and named[0] != "-" and not inline else None
    return words[0] if words and "/" in words[0] else None


def _listed_runner(program: str, arguments: Sequence[str]) -> bool | None:
    """Returns whether a command in the table runs tests, or None if it is not in the table."""
    if program not in _RUNNING_PROGRAMS:
        return None
    name: tuple[str, ...] = (program,)
    rest = [word for word in arguments if word[:1] != "+"]  # cargo +nightly
    while name not in _RUNNERS:
        rest = list(after_options(rest, _LEADING_OPTIONS))
        if not rest or len(name) == 3:
            return None
        name, rest = (*name, rest[0]), rest[1:]
    options = {word.partition("=")[0] for word in rest if word.startswith("-")}
    if not _RUNNERS[name].isdisjoint({*options, *rest[:1]}):
        return False
    if program in ("tox", "nox") and (chosen := option_value(rest, "-e", "-s", "--session", "--sessions")):
        return any(_OTHER_WORDS.isdisjoint(_words_of(each)) for each in chosen.split(","))
    # `go test -run '^$'` is the usual way to compile tests without running them.
    return program != "go" or option_value(rest, "-run") != "^$"


def _task_purpose(program: str, arguments: Sequence[str]) -> Purpose:
    """Returns the purpose of a task runner's command, such as `npm run X` or `make X`."""
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    named = [word for word in operands(own, TASK_RUNNERS[program].split()) if "=" not in word]
    named = named[2:] if named[:1] == ["workspace"] else named
    explicit = bool(named) and named[0] in _LINKING_WORDS
    named = list(dropwhile(_LINKING_WORDS.__contains__, named))
    if has_option(own, "n" if program in _SEVERAL_TASKS else "", *_DRY):
        return "other"
    if not named:
        return "unknown"
    passed_on = arguments[arguments.index(named[0]) + 1 :]
    if (runs := _listed_runner(named[0], passed_on)) is not None:
        return "tests" if runs else "other"
    if (
        named[0] in TASK_RUNNERS
        and named[0] != program
        and program in ("pnpm", "yarn", "bun")
        and not explicit
    ):
        return _task_purpose(named[0], passed_on)
    tasks = named if program in _SEVERAL_TASKS or (program == "mix" and explicit) else named[:1]
    if program == "nx":
        tasks = _listed_after(own, "-t", "--target", "--targets") or tasks
    return _purpose_of_tasks(program, tasks, arguments, explicit=explicit)


def _purpose_of_tasks(program: str, tasks: list[str], arguments: Sequence[str], *, explicit: bool) -> Purpose:
    aliases = ("check",) if program in _CHECK_IS_TESTS else ("t",) if program in ("npm", "pnpm") else ()
    if any(_is_test_task(task) or task in aliases for task in tasks):
        options = {word.partition("=")[0] for word in arguments}
        return "tests" if options.isdisjoint(("--listTests", "--collect-only", "--list")) else "other"
    if "/" in tasks[0] or tasks[0].endswith((".ts", ".js")):
        return "script"
    is_task = explicit or program in _SEVERAL_TASKS or tasks[0] in ("check", "verify", "validate")
    return (
        "task" if is_task and any(_OTHER_WORDS.isdisjoint(_words_of(task)) for task in tasks) else "unknown"
    )


def _listed_after(arguments: Sequence[str], *names: str) -> list[str]:
    """Returns all the values of an option, as in `-t a b`, `-t a,b` or `-t=a -t b`."""
    values, inside = [], False
    for argument in arguments:
        if argument.startswith("-"):
            name, _, value = argument.partition("=")
            inside = name in names
        else:
            value = argument
        if inside and value:
            values += value.split(",")
    return values


@lru_cache(maxsize=64)  # Each question about a task splits its name again.
def _words_of(name: str) -> list[str]:
    return re.findall(r"e2e|[A-Z]?[a-z]+8?", name)


def _is_test_task(name: str) -> bool:
    words = [word.lower() for word in _words_of(name)]
    if "/" in name or UNKNOWN in name or (_TEST_WORDS | _RUNNER_WORDS).isdisjoint(words):
        return False
    if words[-1] in _CHORES and "and" not in words:
        return False
    # `build-and-test` does both, `build-tests` only builds, `test:server` tests the server.
    others = _OTHER_WORDS.intersection(words)
    if words[0] in _TEST_WORDS:
        others -= {"server", "data", "dev", "doc", "docs"}
    return not others or "and" in words


def _build_tool(program: str, arguments: Sequence[str]) -> bool | None:
    """Returns whether a build tool's command runs tests, or None if the program is no such tool."""
    if program in ("mvn", "mvnw", "mvnd"):
        goals = operands(arguments, ("-pl", "--projects", "-f", "-P", "-rf", "-s"))
        skips = any(re.fullmatch(_MAVEN_SKIPS, word) for word in arguments)
        return not skips and any(goal in _MAVEN_PHASES for goal in goals)
    if program in ("gradle", "gradlew"):
        return _gradle_tests(arguments)
    if program in ("sbt", "sbtn"):
        return any(re.search(_SBT_TASK, word) for word in arguments)
    if program == "xcodebuild":
        return "test" in arguments or "test-without-building" in arguments
    if program == "cmake":
        return not {"test", "check", "RUN_TESTS"}.isdisjoint(_listed_after(arguments, "--target", "-t"))
    if program in _STARTS_TESTS:
        return any(re.search(_STARTS_TESTS[program], word) for word in arguments) or None
    if program == "java" and any(re.search(_JUNIT, word) for word in arguments[:9]):
        return True
    return None


def _gradle_tests(arguments: Sequence[str]) -> bool:
    tasks = operands(arguments, ("-x", "--exclude-task", "-p", "--tests", "--task"))
    excluded = [task for flag, task in pairwise(arguments) if flag in ("-x", "--exclude-task")]
    skips = any(task.rpartition(":")[2] in ("test", "check") for task in excluded)
    if skips or has_option(arguments, "", "-m", "--dry-run"):
        tasks = [task for task in tasks if task.endswith("Test") and "-x" in arguments]
    return any(re.fullmatch(_GRADLE_TASK, task) for task in tasks)


def _interpreted(program: str, arguments: Sequence[str]) -> Purpose:
    if program in ("node", "tsx") and "--test" in arguments:
        return "tests"
    if program == "node" and (task := option_value(arguments, "--run")):
        return "tests" if _is_test_task(task) else "task"
    if program == "python" and re.search(_CALLS_RUNNER, option_value(arguments, "-c") or ""):
        return "tests"
    path = script_path([program, *arguments])
    if path is None:
        return "script" if program in INTERPRETERS else "other"
    if re.search(_TEST_FILE, path):
        return "tests"
    return _script_purpose(path, arguments[arguments.index(path) + 1 :])


def _script_purpose(path: str, arguments: Sequence[str]) -> Purpose:
    folder, _, name = path.rpartition("/")
    if (runs := _listed_runner(name.removesuffix(".js").removesuffix(".mjs"), arguments)) is not None:
        return "tests" if runs else "other"
    if "--gtest_list_tests" in arguments or "--list-tests" in arguments or "--list" in arguments:
        return "other"
    in_tools = folder.rpartition("/")[2] in ("bin", "script", "scripts", "tools")
    if re.fullmatch(_SUITE_SCRIPT, name) or (in_tools and name in ("test", "doctest", "test.py")):
        return "tests"
    if re.fullmatch(_TEST_BINARY, name) and (folder not in (".", "/tmp") or name.endswith("tests")):
        return "tests"
    if any(word.startswith("--gtest_") for word in arguments):
        return "tests"
    # In `deploy.sh test`, it names an environment.
    if "test" in arguments[:1] and _CHORES.isdisjoint(_words_of(name)):
        return "tests"
    return "task" if name.endswith(".sh") and _OTHER_WORDS.isdisjoint(_words_of(name)) else "script"
