"""Case files to validated cases."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from otel_evals import yaml_source
from otel_evals.cases.case import Case, Check
from otel_evals.cases.fingerprint import fingerprint
from otel_evals.cases.keys import ALIASES, SECTIONS, CaseKeys, EntryKeys, SharedKeys, with_aliases
from otel_evals.errors import CaseError, nearest, suggestion
from otel_evals.model.results import RuleInfo, Severity
from otel_evals.rules.base import CaseContext, Rule
from otel_evals.rules.registry import RULES
from otel_evals.rules.values import nfc
from otel_evals.yaml_source import Node, convert_struct, one_line
from otel_evals.yaml_source.converter import alternatives, as_boolean, file_fields

_INLINE = "<cases>"
_ENTRY_KEYS = tuple(file_fields(EntryKeys))


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases of a file, or of every .yaml and .yml file under a folder. Raises CaseError."""
    if not os.fspath(path):
        raise CaseError("the path of the cases is empty")
    files = _files_under(Path(path)) if os.path.isdir(path) else [Path(path)]
    return _distinct((case for file in files for case in _cases_in(file)), str(path))


def _cases_in(file: Path) -> list[Case]:
    """Refuses a file with no case, since one that was emptied by accident would shrink the gate."""
    cases = list(_file_cases(yaml_source.load(file), file.parent))
    if not cases:
        raise CaseError(f"{file}: no cases were found. Write one, or remove the file")
    return cases


def parse_cases(source: str | Mapping[str, Any], folder: str | os.PathLike[str] = ".") -> list[Case]:
    """The cases of YAML text, or of a mapping of the same shape. Paths in them start at `folder`."""
    if isinstance(source, str):
        documents = yaml_source.parse(source, _INLINE)
    else:
        documents = [yaml_source.from_data(source, _INLINE)]
    return _distinct(_file_cases(documents, Path(folder)), _INLINE)


def _files_under(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise CaseError(f"{error.filename}: {error.strerror}")

    files = []
    # Hidden names are editors' locks, macOS's ._ files and folders such as .github.
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        visible = (Path(parent, name) for name in names if not name.startswith("."))
        files += [file for file in visible if file.suffix.lower() in (".yaml", ".yml")]
    return sorted(files)


def _distinct(cases: Iterable[Case], source: str) -> list[Case]:
    by_name: dict[str, Case] = {}
    for case in cases:
        first = by_name.setdefault(case.name, case)
        if first is not case:
            here, there = (Node(None, one.file or _INLINE, one.line) for one in (case, first))
            raise here.error(f"there is already a case named {case.name!r}, at {there.place}")
    if not by_name:
        raise CaseError(f"{source}: no cases were found")
    return list(by_name.values())


def _file_cases(documents: list[Node], folder: Path) -> Iterator[Case]:
    folder = folder.absolute()
    for document in documents:
        keys = _keys(document, "a case file", "`case: NAME` and its rules, or `cases:` and a list")
        if "cases" not in keys and "defaults" not in keys:
            yield _case(document, {}, folder, also=("cases", "defaults"))
            continue
        for key, node in keys.items():
            if key not in ("cases", "defaults"):
                raise node.error(f"{key!r} cannot stand beside `cases` or `defaults`: move it under one")
        if "cases" not in keys:
            raise document.error("`defaults` needs `cases` beside it, in the same document")
        defaults = _defaults(keys.get("defaults"))
        for node in _listed(keys["cases"]):
            yield _case(node, defaults, folder)


def _keys(node: Node, what: str, shape: str) -> dict[str, Node]:
    """A mapping's entries under their English names."""
    if not isinstance(node.value, dict):
        raise node.error(f"{what} must be a mapping, such as {shape}")
    keys: dict[str, Node] = {}
    for key, item in node.value.items():
        name: str = ALIASES.get(key) or key
        if name in keys:
            raise item.error(f"the key {name!r} is given twice, in English and in Portuguese")
        keys[name] = item
    return keys


def _listed(node: Node) -> list[Node]:
    return node.value if isinstance(node.value, list) else [] if node.value is None else [node]


def _refuse_strangers(keys: dict[str, Node], valid: list[str], what: str) -> None:
    for key, node in keys.items():
        if key in RULES:
            raise node.error(f"the rule {key!r} must be an item of a section, such as `trajectory:`")
        if key not in valid:
            raise node.error(f"unknown key {key!r} in {what}. {suggestion(key, with_aliases(valid))}")


def _defaults(node: Node | None) -> dict[str, Node]:
    if node is None or node.value is None:
        return {}
    keys = _keys(node, "defaults", "`trajectory:` and its rules")
    _refuse_strangers(keys, [*file_fields(SharedKeys), *SECTIONS], "defaults")
    convert_struct(node.holding(keys), SharedKeys, "defaults", also=list(SECTIONS))
    return keys


def _case(node: Node, defaults: dict[str, Node], folder: Path, also: tuple[str, ...] = ()) -> Case:
    own = _keys(node, "a case", "`case: NAME` and its rules")
    _refuse_strangers(own, [*file_fields(CaseKeys), *SECTIONS, *also], "a case")
    keys = convert_struct(node.holding(defaults | own), CaseKeys, "a case", also=list(SECTIONS))
    context = CaseContext(
        folder=folder, input=keys.input, language=keys.language, judge_model=keys.judge_model
    )
    checks = tuple(
        _check(entry, SECTIONS[key], context)
        for key, section in (*defaults.items(), *own.items())
        if key in SECTIONS
        for entry in _listed(section)
    )
    if not checks:
        raise node.error(f"the case {keys.case!r} has no rules. Put some under {', '.join(SECTIONS)}")
    return Case(
        name=nfc(keys.case),
        checks=checks,
        input=keys.input,
        match=keys.match,
        min_pass_rate=keys.min_pass_rate,
        allow_error=keys.allow_error,
        tags=keys.tags,
        holdout=keys.holdout,
        file=None if node.source == _INLINE else node.source,
        line=own["case"].line,
        fingerprint=fingerprint(keys, checks),
    )


def _check(node: Node, severity: Severity, context: CaseContext) -> Check:
    keys = _keys(node, "a rule", "`no_loops: true` or `max_steps: 8`, with a space after the colon")
    name = _rule_name(node, keys)
    kind = RULES[name]
    _refuse_false(name, kind, keys[name])
    rule = convert_struct(node.holding(keys), kind, f"the rule {name}", also=_ENTRY_KEYS)
    entry = convert_struct(node.holding(keys), EntryKeys, name, also=list(keys))
    if "among" in keys and not kind.reads_steps:
        raise keys["among"].error(f"among chooses steps, and {name} reads none")
    try:
        rule = rule.in_case(context)
    except ValueError as error:
        raise keys[name].error(str(error)) from error
    shown = {name: keys[name]} | {key: item for key, item in keys.items() if key != "severity"}
    text = one_line(node.holding(shown).plain())[1:-1]
    return Check(rule, RuleInfo(name, entry.severity or severity, text, keys[name].line), entry.among)


def _rule_name(node: Node, keys: dict[str, Node]) -> str:
    names = [key for key in keys if key in RULES]
    if len(names) > 1:
        raise keys[names[1]].error(f"{names[0]} and {names[1]} are two rules: start each with its own dash")
    if names:
        return names[0]
    for key, item in keys.items():
        if key not in _ENTRY_KEYS:
            raise item.error(f"unknown rule {key!r}. {_nearest_rules(key)}")
    raise node.error("this item names no rule. `severity` and `among` go beside a rule, with no dash")


def _nearest_rules(name: str) -> str:
    if likely := suggestion(name, with_aliases(list(RULES)), choices=False):
        return likely
    three = nearest(name, RULES, count=3, likeness=0)
    return f"The nearest are {', '.join(three)}. docs/rules.md and docs/answers.md list them all"


def _refuse_false(name: str, kind: type[Rule], node: Node) -> None:
    """Readers take `no_loops: false` for "off" or for "must loop". A rule's type may give it a meaning."""
    choices = alternatives(file_fields(kind)[name].type)
    if as_boolean(node) is False and any(
        choice.kind is bool or (choice.kind is Literal and choice.arguments == (True,)) for choice in choices
    ):
        raise node.error(f"`{name}: false` would check nothing. Remove the rule, or give it `severity: warn`")
