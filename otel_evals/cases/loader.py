"""Loads case files, and refuses a bad one with its file and line."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from otel_evals import yaml_source
from otel_evals.cases.case import Case
from otel_evals.cases.entries import read_check
from otel_evals.cases.fingerprint import fingerprint
from otel_evals.cases.keys import (
    SECTIONS,
    CaseKeys,
    SharedKeys,
    english_keys,
    items_of,
    with_aliases,
)
from otel_evals.cases.rows import Entries, with_dataset
from otel_evals.errors import CaseError, suggestion
from otel_evals.rules.base import CaseContext
from otel_evals.rules.registry import RULES
from otel_evals.rules.values import nfc
from otel_evals.yaml_source import YamlNode, convert_struct
from otel_evals.yaml_source.converter import file_fields

_INLINE = "<cases>"
_SUITE_KEYS = ("cases", "defaults", "prices")


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    """Returns the cases of a file, or of every .yaml and .yml file under a folder. Raises CaseError."""
    if not os.fspath(path):
        raise CaseError("the path of the cases is empty")
    files = case_files(path)
    return _distinct((case for file in files for case in _cases_in(file)), str(path))


def _cases_in(file: Path) -> list[Case]:
    """Refuses a file with no case, since one that was emptied by accident would shrink the gate."""
    cases = list(_file_cases(yaml_source.load(file), file.parent))
    if not cases:
        raise CaseError(f"{file}: no cases were found. Write one, or remove the file")
    return cases


def parse_cases(source: str | Mapping[str, Any], folder: str | os.PathLike[str] = ".") -> list[Case]:
    """Returns the cases of YAML text, or of a mapping of the same shape. Paths in them start at `folder`."""
    if isinstance(source, str):
        documents = yaml_source.parse(source, _INLINE)
    else:
        documents = [yaml_source.from_data(source, _INLINE)]
    return _distinct(_file_cases(documents, Path(folder)), _INLINE)


def case_files(path: str | os.PathLike[str]) -> list[Path]:
    """Returns the file itself, or the case files under a folder."""
    return _files_under(Path(path)) if os.path.isdir(path) else [Path(path)]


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
            here, there = (YamlNode(None, one.file or _INLINE, one.line) for one in (case, first))
            raise here.error(f"there is already a case named {case.name!r}, at {there.place}")
    if not by_name:
        raise CaseError(f"{source}: no cases were found")
    return list(by_name.values())


def _file_cases(documents: list[YamlNode], folder: Path) -> Iterator[Case]:
    folder = folder.absolute()
    for document in documents:
        keys = english_keys(document, "a case file", "`case: NAME` and its rules, or `cases:` and a list")
        if "cases" not in keys and "defaults" not in keys:
            yield _case(document, {}, folder, also=("cases", "defaults"))
            continue
        for key, node in keys.items():
            if key not in _SUITE_KEYS:
                raise node.error(f"{key!r} cannot stand beside `cases` or `defaults`: move it under one")
        if "cases" not in keys:
            raise document.error("`defaults` needs `cases` beside it, in the same document")
        defaults = _defaults(keys.get("defaults"))
        if "prices" in keys:
            if "prices" in defaults:
                raise keys["prices"].error("prices is given twice: here, and under defaults")
            defaults["prices"] = keys["prices"]
        for node in items_of(keys["cases"]):
            yield _case(node, defaults, folder)


def _refuse_strangers(keys: dict[str, YamlNode], valid: list[str], what: str) -> None:
    for key, node in keys.items():
        if key in RULES:
            raise node.error(f"the rule {key!r} must be an item of a section, such as `trajectory:`")
        if key not in valid:
            raise node.error(f"unknown key {key!r} in {what}. {suggestion(key, with_aliases(valid))}")


def _defaults(node: YamlNode | None) -> dict[str, YamlNode]:
    if node is None or node.value is None:
        return {}
    keys = english_keys(node, "defaults", "`trajectory:` and its rules")
    _refuse_strangers(keys, [*file_fields(SharedKeys), *SECTIONS], "defaults")
    convert_struct(node.holding(keys), SharedKeys, "defaults", also=list(SECTIONS))
    return keys


def _case(node: YamlNode, defaults: dict[str, YamlNode], folder: Path, also: tuple[str, ...] = ()) -> Case:
    own = english_keys(node, "a case", "`case: NAME` and its rules")
    _refuse_strangers(own, [*file_fields(CaseKeys), *SECTIONS, *also], "a case")
    keys = node.holding({key: item for key, item in (defaults | own).items() if key not in SECTIONS})
    entries = [
        (entry, SECTIONS[key])
        for key, section in (*defaults.items(), *own.items())
        if key in SECTIONS
        for entry in items_of(section)
    ]
    if "dataset" in keys.value:
        return with_dataset(keys, entries, folder, _build)
    return _build(keys, entries, folder, None)


def _build(node: YamlNode, entries: Entries, folder: Path, row: Mapping[str, Any] | None) -> Case:
    """Returns the case that has the keys of `node` and these rules."""
    keys = convert_struct(node, CaseKeys, "a case")
    context = CaseContext(
        folder=folder,
        input="\n".join(keys.input) if keys.input else None,
        language=keys.language,
        judge_model=keys.judge_model,
        prices=keys.prices,
        row=row,
    )
    checks = tuple(read_check(entry, severity, context) for entry, severity in entries)
    if not checks:
        raise node.error(f"the case {keys.case!r} has no rules. Put some under {', '.join(SECTIONS)}")
    return Case(
        name=nfc(keys.case),
        checks=checks,
        inputs=keys.input or (),
        match=keys.match,
        min_pass_rate=keys.min_pass_rate,
        allow_error=keys.allow_error,
        tags=keys.tags,
        holdout=keys.holdout,
        file=None if node.source == _INLINE else node.source,
        line=node.value["case"].line,
        fingerprint=fingerprint(keys, checks) if row is None else "",
        prices=keys.prices,
        workspace=keys.workspace and folder / keys.workspace,
    )
