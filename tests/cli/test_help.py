"""`--help` and the manual agree."""

import re
from importlib import import_module

import click
import pytest

from support.process import ROOT, otel_evals

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


@pytest.fixture(scope="module")
def first_screen():
    return otel_evals("--help", cwd=ROOT).stdout


@pytest.fixture(scope="module")
def commands(first_screen):
    names = re.findall(r"^  (\w+)  ", first_screen.partition("Commands:")[2], re.MULTILINE)
    assert "check" in names
    return {name: import_module(f"otel_evals.cli.{name}").command for name in names}


def options_of(command):
    return [one for one in command.params if isinstance(one, click.Option)]


def flags_of(command):
    return {flag for option in options_of(command) for flag in option.opts if flag.startswith("--")}


def test_every_command_and_flag_stands_in_the_manual(commands):
    page = (ROOT / "docs/reference/cli.md").read_text(encoding="utf-8")
    assert [name for name in commands if not re.search(f"`{name}[ `]", page)] == []
    flags = {flag for command in commands.values() for flag in flags_of(command)}
    assert flags - set(re.findall(FLAG, MANUAL)) == set()


def test_examples_use_flags_that_exist(commands, first_screen):
    text = "\n".join([MANUAL, first_screen, *(command.help for command in commands.values())])
    examples = re.findall(rf"otel-evals ({'|'.join(commands)}) ([^`|\n]*)", text)
    assert examples
    for name, rest in examples:
        assert set(re.findall(FLAG, rest.partition(" -- ")[0])) <= {"--help", *flags_of(commands[name])}, rest


def test_every_option_is_described_with_its_default(commands):
    for name, command in commands.items():
        for option in options_of(command):
            assert option.help, (name, option.name)
            if option.default and not option.is_flag and isinstance(option.default, str | int | float):
                assert option.show_default, (name, option.name)


def test_the_first_screen_leads_to_a_gate(first_screen, tmp_path):
    typed = re.findall(r"^ +otel-evals ([^#\n]+)", first_screen, re.MULTILINE)
    assert [otel_evals(*line.split(), cwd=tmp_path).returncode for line in typed] == [0, 0, 0, 1]
