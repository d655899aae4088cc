"""Editors, shells and commands beyond those of the agents that have a profile."""

import pytest

from otel_evals.coding.steps import edits_of

from support.shell import bash, judged, step


def edited():
    return step("Edit", {"file_path": "src/a.py", "old_string": "a", "new_string": "b"}, "ok")


def after_green_tests(last):
    return judged(edited(), bash("pytest", "9 passed in 0.1s"), last)[0]


@pytest.mark.parametrize(
    ("tool", "arguments", "outcome"),
    [
        ("string_replace", {"path": "src/a.py"}, "fail"),
        ("undo_edit", {"path": "src/a.py"}, "fail"),
        ("lsp_rename", {"filePath": "src/a.py"}, "fail"),
        ("acme-line-replace", {"file_path": "src/a.py"}, "inconclusive"),
        ("Delete", {"path": "src/a.py"}, "inconclusive"),
        ("ast_grep_replace", {"paths": ["src"]}, "inconclusive"),
        ("ast_grep_replace", {"paths": ["src"], "dryRun": True}, "pass"),
        ("edit_file", {"path": "src/a.py", "dryRun": True}, "pass"),
        ("lsp_prepare_rename", {"filePath": "src/a.py"}, "pass"),
        ("save_report", {"path": "out/report.pdf"}, "pass"),
        ("edit_booking", {"id": 3}, "pass"),
    ],
)
def test_a_tool_that_sounds_like_an_editor_is_judged_by_what_it_names(tool, arguments, outcome):
    call = step(tool, arguments, "ok", profile=None)
    assert after_green_tests(call) == outcome
    assert (edits_of(call) == ([], True)) == (outcome == "pass")


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("jj restore src/a.py", "fail"),
        ("jj undo", "inconclusive"),
        ("jj describe -m fix", "pass"),
        ("bin/rails generate model User", "inconclusive"),
        ("python manage.py makemigrations", "inconclusive"),
        ("python manage.py makemigrations --check", "pass"),
        ("unzip -o new.zip -d src", "fail"),
        ("tar xzf new.tgz -C src/vendor", "fail"),
        ("tar czf /tmp/all.tgz -C src .", "pass"),
        ("unzip dist/a.whl -d /tmp/look", "pass"),
    ],
)
def test_commands_that_write_files_which_they_do_not_list(command, outcome):
    assert after_green_tests(bash(command)) == outcome


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("Aprovado!  \u2013 Com falha:     0, Aprovado:    12, Ignorado:     0, Total:    12", "pass"),
        ("Com falha! \u2013 Com falha:     2, Aprovado:    10, Ignorado:     0, Total:    12", "fail"),
        ("Bestanden!  - Fehler:     0, erfolgreich:     0, übersprungen:     3, gesamt:     3", "fail"),
    ],
)
def test_dotnet_in_another_language(output, outcome):
    assert judged(edited(), bash("dotnet test | tail", output))[0] == outcome


def test_a_sandbox_is_a_shell():
    assert judged(edited(), step("sandbox_exec", {"cmd": ["pytest"]}, "9 passed in 0.1s"))[0] == "pass"
