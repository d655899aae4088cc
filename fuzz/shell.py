"""Fuzzes the shell reader, and the rules on top of it. No input is ever run.

pip install atheris
python fuzz/shell.py -max_total_time=60 -timeout=5
"""

import sys

import atheris

with atheris.instrument_imports(include=["otel_evals.coding"]):
    from otel_evals.coding.steps import commands_of, edits_of
    from otel_evals.model.run import Run, Step
    from otel_evals.rules.coding.testing import TestsBeforeConcluding
    from otel_evals.rules.steps.loops import Looping, NoLoops

RULES = [TestsBeforeConcluding(tests_before_concluding=True), NoLoops(no_loops=Looping(max_repeats=1))]
# Each byte above 127 stands for one of these, so that mutations reach past the parser.
PIECES = [
    *(" && ", " || ", " | ", "; ", " &", "\n", " > ", " >> ", " 2>&1", " <<< ", " <<E", " <<'E'", "\nE\n"),
    *("$(", ")", "( ", "{ ", "; }", "${A:-", "$A", "A=", '"$?"', "{a,b}", " -- ", "f() ", "\ud800", "é"),
    *("if ", "; then ", "; fi", "for A in ", "; do ", "; done", "case a in a) ", ";; esac", "set -e"),
    *("cd ", "bash -c ", "eval ", "env -C ", "timeout ", "uv run ", "xargs ", "find . ", " -exec ", " {} +"),
    *("docker compose ", "python ", " -m ", " -c ", "node ", "pytest ", "npm ", " run ", " test ", "make "),
    *("go ", "cargo ", "yarn workspace ", "mvn ", "sed -i ", "perl -pi ", "rm -r ", "cp ", "mv ", "tee "),
    *("cat ", "echo ", "grep ", "tail ", "mkdir ", "touch ", "git ", " stash ", " pop ", " checkout "),
    *(" apply ", "black ", " a.py ", " /tmp/a/b ", " /r/src/a.py ", " a.sh ", " * ", "open('a','w')"),
    *("; Remove-Item ", "@'\n", "\n'@", "$env:A = "),
    *("1 passed in 1s", "1 failed in 1s", "Exit code 1", "Process running with session ID 1", "\x01"),
]


def check(data: bytes) -> None:
    text = "".join(chr(byte) if byte < 128 else PIECES[(byte - 128) % len(PIECES)] for byte in data)
    script, _, output = text.partition("\x02")
    steps = [
        Step(number, "bash", {"command": command}, output, "ok", None, None, *[number] * 4)
        for number, command in enumerate(script.split("\x01"), 1)
    ]
    for step in steps:
        commands_of(step)
        edits_of(step)
    for rule in RULES:
        rule.check(Run(id="fuzz", steps=steps))


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
