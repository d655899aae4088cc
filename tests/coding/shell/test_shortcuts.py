"""The quick ways to read a script agree with the grammar."""

import random
from fnmatch import fnmatchcase

from otel_evals.coding.edits.file_commands import changes_of
from otel_evals.coding.shell import parser
from otel_evals.coding.shell.commands import ScriptText
from otel_evals.coding.shell.plain import split_plain
from otel_evals.coding.shell.screening import cannot_name, cannot_run, only_looks
from otel_evals.coding.test_runs.runners import purpose_of

PROGRAMS = [
    *("cat", "ls", "rg", "sed -n", "sed", "sort", "find .", "echo", "cd", "git status", "git", "git add"),
    *("gh pr view", "gh pr", "pytest", "rm", "tee", "bash -c", "sh", "xargs", "timeout 5", "A=1 env", "$X"),
    *("set -e", "py", "A=src; cat", "A=-i; sed -n", "A='x -i'; sed -n", "for A in a -delete; do find ."),
    *("for A in a \\\n b; do cat $A; done; ls", "for A in a; do rm $A; done; ls", "A=rm; $A"),
    *("Remove-Item", "powershell -c del", "/bin/zsh", "publish", 'A="$B/c"; sed -n', "git show-ref"),
]
WORDS = [
    *("a.py", "src", "-i", "'-i'", "-o", "-delete", "-exec", "push", "pu'sh'", "pu\\sh", "p{u,x}sh"),
    *("'a b'", '"a; rm b"', "'$(rm a)'", '"$(rm a)"', "`rm a`", "$A", '"a\\"b"', '"a$"', "a#b", "# rm a"),
    *("> b.py", ">>b.py", "2>&1", "2>/dev/null", "> /dev/null.py", "&> c", "< a", "<(rm a)", "'git push'"),
    *("<<'E'\nrm x\nE\nls", "'<<E'", "\"$(cat <<'E'\nit's\nE\n)\"", "checkout", "''", "é"),
    *("<<'E'\n$X `b`\nE\nls", "<<E\n$($X)\nE\nls", "a.{py,c}", "a'.'py"),
]
JOINS = [" && ", " || ", " | ", "; ", "\n", " &&\n", "|", " & "]


def scripts(count):
    rng = random.Random(7)
    for _ in range(count):
        commands = [
            " ".join([rng.choice(PROGRAMS), *rng.choices(WORDS, k=rng.randint(0, 2))])
            for _ in range(rng.randint(1, 3))
        ]
        yield commands[0] + "".join(rng.choice(JOINS) + command for command in commands[1:])


def read(text):
    return parser.read_script.__wrapped__((ScriptText(text),))


def described(script):
    """The `cat` inside a commit message is the one command that the quick way leaves out."""
    return script.complete, [
        (list(each.words), each.folder, list(each.overwrites), list(each.appends), each in script.proved)
        for each in script.commands
        if list(each.words) != ["cat"]
    ]


def test_a_plain_script_is_read_as_the_grammar_reads_it(monkeypatch):
    quick = {text: described(read(text)) for text in scripts(3000) if split_plain(text, "document")}
    monkeypatch.setattr(parser, "split_plain", lambda *_: None)
    assert len(quick) > 500
    for text, expected in quick.items():
        # The grammar takes a few plain scripts for broken ones.
        assert described(script := read(text)) == expected or not script.parsed, text


def test_a_script_that_only_looks_neither_edits_nor_tests():
    looking = list(filter(only_looks, scripts(4000)))
    assert len(looking) > 300
    for text in looking:
        for command in read(text).commands:
            assert (changes_of(command), purpose_of(command), command.opaque) == ([], "other", False), text


def test_a_command_that_is_ruled_out_is_not_in_the_script():
    for glob in ("git push*", "python*", "rm [ab]*", "cat src*", "*add*"):
        ruled_out = [text for text in scripts(1500) if cannot_run(text, (glob,))]
        assert ruled_out or glob == "python*"
        for text in ruled_out:
            for command in read(text).commands:
                assert not command.opaque, text
                assert not any(fnmatchcase(spelling, glob) for spelling in command.spellings), text


def test_a_name_that_is_ruled_out_is_in_no_word():
    ruled_out = [text for text in scripts(1500) if cannot_name(text, ["a.py"])]
    assert len(ruled_out) > 300
    for text in ruled_out:
        assert not any("a.py" in word for command in read(text).commands for word in command.words), text
