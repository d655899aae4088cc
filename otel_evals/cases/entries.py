"""Reads the items of a section: each a rule with the keys beside it, and perhaps rules inside it."""

from typing import Literal

from msgspec.structs import asdict, replace

from otel_evals.cases.case import Check
from otel_evals.cases.keys import EntryKeys, english_keys, items_of, with_aliases
from otel_evals.errors import nearest, suggestion
from otel_evals.model.results import RuleInfo, Severity
from otel_evals.rules.base import CaseContext, Rule
from otel_evals.rules.custom import Python
from otel_evals.rules.entry import AnyOf, Entry
from otel_evals.rules.registry import RULES
from otel_evals.yaml_source import YamlNode, convert_struct, one_line
from otel_evals.yaml_source.converter import alternatives, as_boolean, file_fields

ENTRY_KEYS = (*file_fields(EntryKeys), "when")
"""The keys that may stand beside any rule."""
_SHAPE = "`no_loops: true` or `max_steps: 8`, with a space after the colon"


def read_check(node: YamlNode, severity: Severity, context: CaseContext) -> Check:
    """Returns one item of a section whose rules have this severity by default. Raises CaseError."""
    keys = english_keys(node, "a rule", _SHAPE)
    name = _rule_name(node, keys)
    entry, beside = _entry(node, keys, name, context)
    label = (isinstance(entry.rule, Python) and entry.rule.name) or name
    if label != name and label in RULES:
        raise keys["name"].error(f"{label!r} is the name of a built-in rule. Choose another")
    because = " ".join((beside.because or "").split()) or None
    info = RuleInfo(label, beside.severity or severity, entry.text, keys[name].line, because)
    return Check(**asdict(entry), info=info)


def _entry(
    node: YamlNode, keys: dict[str, YamlNode], name: str, context: CaseContext
) -> tuple[Entry, EntryKeys]:
    rule = _rule(node.holding(keys), name, context)
    beside = convert_struct(node.holding(keys), EntryKeys, name, also=list(keys))
    if "among" in keys and not rule.reads_steps:
        raise keys["among"].error(f"among chooses steps, and {name} reads none")
    when = _condition(keys["when"], context) if "when" in keys else ()
    entry = Entry(rule=rule, text=entry_text(node), among=beside.among, when=when, turn=beside.turn)
    return entry, beside


def entry_text(node: YamlNode) -> str:
    """Returns an entry in one line of YAML, with its rule first."""
    keys = english_keys(node, "a rule", _SHAPE)
    name = _rule_name(node, keys)
    shown = {key: keys[key] for key in (name, *keys) if key not in ("severity", "because")}
    return one_line(node.holding(shown).plain())[1:-1]


def as_template(info: RuleInfo, node: YamlNode) -> RuleInfo:
    """Returns what reports say of an entry for all rows of a dataset: its words with their placeholders."""
    because = english_keys(node, "a rule", _SHAPE).get("because")
    written = " ".join(str(because.plain()).split()) if because and info.because else None
    return replace(info, text=entry_text(node), because=written)


def _rule(node: YamlNode, name: str, context: CaseContext) -> Rule:
    kind, keys = RULES[name], node.value
    _refuse_false(name, kind, keys[name])
    if name == "require" and "same" in keys:
        raise keys["same"].error("same goes inside a pattern of `given`: {tool: NAME, same: [id]}")
    if kind is Python:
        keys[name].require_written("the function")
    if kind is AnyOf:
        # Its value is read here, since only this layer knows the names of all rules.
        if strangers := [key for key in keys if key not in (name, *ENTRY_KEYS)]:
            raise keys[strangers[0]].error(
                f"unknown key {strangers[0]!r} beside any_of. Is it indented enough?"
            )
        return _any_of(keys[name], context)
    rule = convert_struct(node, kind, f"the rule {name}", also=ENTRY_KEYS)
    try:
        return rule.in_case(context)
    except ValueError as error:
        raise keys[name].error(str(error)) from error


def _any_of(node: YamlNode, context: CaseContext) -> AnyOf:
    if not isinstance(node.value, list) or not node.value:
        raise node.error("any_of must be a list of rules, each with its own dash")
    return AnyOf(tuple(_inner_entries(item, "any_of", context) for item in node.value))


def _condition(node: YamlNode, context: CaseContext) -> tuple[Entry, ...]:
    if isinstance(node.value, str):
        advice = (
            "For one on the run, write {require: ...}. For one on each step, write `not (A) or B` in require"
        )
        raise node.error(f"when takes a rule, such as {{calls: [refund]}}, and not an expression. {advice}")
    return _inner_entries(node, "when", replace(context, in_condition=True))


def _inner_entries(node: YamlNode, place: str, context: CaseContext) -> tuple[Entry, ...]:
    """Returns a rule inside another, or a list of them that must all pass."""
    entries = []
    for item in items_of(node):
        keys = english_keys(item, f"a rule in {place}", "`calls: [send_email]`")
        if "severity" in keys:
            raise keys["severity"].error(f"severity goes beside {place}, and not inside it")
        entries.append(_entry(item, keys, _rule_name(item, keys), context)[0])
    if not entries:
        raise node.error(f"{place} holds no rule here. Is the next line indented?")
    return tuple(entries)


def _rule_name(node: YamlNode, keys: dict[str, YamlNode]) -> str:
    names = [key for key in keys if key in RULES]
    if len(names) > 1:
        raise keys[names[1]].error(f"{names[0]} and {names[1]} are two rules: start each with its own dash")
    if names:
        return names[0]
    for key, item in keys.items():
        if key not in (*ENTRY_KEYS, "every", "given"):
            raise item.error(f"unknown rule {key!r}. {_nearest_rules(key)}")
    if "every" in keys or "given" in keys:
        raise node.error("`every` and `given` need `require: EXPRESSION` beside them, with no dash before it")
    raise node.error(f"this item names no rule. {', '.join(ENTRY_KEYS)} go beside a rule, with no dash")


def _nearest_rules(name: str) -> str:
    if likely := suggestion(name, with_aliases(list(RULES)), choices=False):
        return likely
    three = nearest(name, RULES, count=3, likeness=0)
    return f"The nearest are {', '.join(three)}. The manual lists them all, in docs/reference"


def _refuse_false(name: str, kind: type[Rule], node: YamlNode) -> None:
    """Refuses `no_loops: false`, which readers take for "off" or for "must loop"."""
    choices = alternatives(file_fields(kind)[name].type)
    if as_boolean(node) is False and any(
        choice.kind is bool or (choice.kind is Literal and choice.arguments == (True,)) for choice in choices
    ):
        raise node.error(f"`{name}: false` would check nothing. Remove the rule, or give it `severity: warn`")
