"""Defines the keys of a case file, apart from those of each rule."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from otel_evals.cases.case import Match
from otel_evals.model.globs import expand_braces
from otel_evals.model.results import Severity
from otel_evals.rules.base import JudgeSettings, Options, Price
from otel_evals.rules.entry import TurnChoice
from otel_evals.rules.patterns import Pattern
from otel_evals.rules.values import Name
from otel_evals.yaml_source import COMMENT_MAY_FOLLOW, YamlNode

SECTIONS: dict[str, Severity] = {
    "contract": "block",
    "assertions": "block",
    "trajectory": "block",
    "proxy": "warn",
    "judge": "review",
}
"""Each with the severity that its rules have unless they say otherwise."""

ALIASES = {
    "caso": "case",
    "entrada": "input",
    "contrato": "contract",
    "assertiva": "assertions",
    "trajetoria": "trajectory",
    "juiz": "judge",
    "saida_e_diff_valido": "output_is_diff",
    "arquivos_tocados_max": "max_files_touched",
    "contem_arquivo": "touches_file",
    "nao_contem": "not_contains",
    "nao_altera": "leaves_unchanged",
    "chamou_ferramenta": "calls",
    "passos_max": "max_steps",
    "rodou_teste_antes_de_concluir": "tests_before_concluding",
    "linhas_alteradas": "lines_changed",
}


class SharedKeys(Options, frozen=True, kw_only=True):
    """What every case of the file inherits. Its rules come first, and a case's other keys override."""

    description: Annotated[str, COMMENT_MAY_FOLLOW] | None = None
    """For people: it changes nothing."""
    input: tuple[str, ...] | None = None
    """The user's message, or a list of one a turn. An unlabelled run that holds them belongs here."""
    dataset: Path | None = None
    """A .csv or .jsonl file. Each row is an input of the case, and fills in its {{column}} placeholders."""
    workspace: Path | None = None
    """A folder. Under `run`, each attempt starts in a fresh copy of it."""
    match: Match | Literal["all"] | None = None
    """Further runs that belong to the case. `all` makes it a policy for every run."""
    tags: tuple[Name, ...] = ()
    """For choosing cases with --tag."""
    holdout: bool = False
    """A held-out case is left out unless asked for, and is reported apart."""
    min_pass_rate: Annotated[float, Meta(ge=0, le=1)] = 1.0
    """The share of its runs that must pass."""
    allow_error: bool = False
    """A run whose agent ended in an error is judged by its rules, and does not fail for that alone."""
    language: Literal["en", "pt"] = "en"
    """The language of the answers, for `readability`."""
    judge_model: JudgeSettings | None = None
    """The model that answers `rubric` rules."""
    prices: dict[str, Price] | None = None
    """For `max_cost`: dollars for a million tokens, by the name or glob of a model."""

    def __post_init__(self) -> None:
        if self.input is not None and not (self.input and all(map(str.strip, self.input))):
            raise ValueError("input must not be empty")
        for name in self.prices or ():
            expand_braces(name)


class CaseKeys(SharedKeys, frozen=True, kw_only=True):
    """One case: which runs belong to it, and the rules that they must keep."""

    case: Name
    """Its name. A run labelled with it as test.case.name belongs here."""


class EntryKeys(Options, frozen=True, kw_only=True):
    """What may stand beside a rule, apart from `when`, which holds rules itself."""

    severity: Severity | None = None
    """Only `block` decides a run. The section sets the default."""
    among: Pattern | None = None
    """The rule sees only the steps that match."""
    turn: TurnChoice | None = None
    """The rule, and its `when`, sees this turn alone, or must hold in each."""
    because: Annotated[str, COMMENT_MAY_FOLLOW] | None = None
    """Why the rule is there. It is shown with a failure."""


def with_aliases(names: list[str]) -> list[str]:
    """Returns the names, and then the Portuguese ones that stand for any of them."""
    return [*names, *(alias for alias, name in ALIASES.items() if name in names)]


def english_keys(node: YamlNode, what: str, shape: str) -> dict[str, YamlNode]:
    """Returns a mapping's entries under their English names."""
    node.require_written(what)
    if not isinstance(node.value, dict):
        raise node.error(f"{what} must be a mapping, such as {shape}")
    keys: dict[str, YamlNode] = {}
    for key, item in node.value.items():
        name: str = ALIASES.get(key) or key
        if name in keys:
            raise item.error(f"the key {name!r} is given twice, in English and in Portuguese")
        keys[name] = item
    return keys


def items_of(node: YamlNode) -> list[YamlNode]:
    """Returns the items of a list. One item needs no dash, and an empty value has none."""
    return node.value if isinstance(node.value, list) else [] if node.value is None else [node]
