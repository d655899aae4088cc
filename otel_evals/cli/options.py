"""Defines the options that several commands share. Each decorator hands the command one ready value."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from unicodedata import normalize

import click
from msgspec import Struct, field

from otel_evals.cases import Case, load_cases
from otel_evals.cli.moments import parse_moment
from otel_evals.cli.report_files import ReportPath, remove_reports
from otel_evals.dialects.custom import load_convention
from otel_evals.errors import OtelEvalsError, suggestion
from otel_evals.evaluate import Evaluator
from otel_evals.evaluate.run_filter import RunFilter
from otel_evals.history import DEFAULT_PATH
from otel_evals.history.baseline import load_baseline
from otel_evals.model.comparison import DRIFT_TOLERANCE
from otel_evals.model.globs import expand_braces
from otel_evals.model.redaction import MASK_SECRETS, NO_CONTENT, Redaction
from otel_evals.model.results import Report
from otel_evals.model.variants import MatrixReport
from otel_evals.reports.otlp_events import require_endpoint
from otel_evals.reports.registry import reporters_to
from otel_evals.trajectory.reading import Reading

_Callback = Callable[..., Any]
Decorator = Callable[[_Callback], _Callback]


def _bundle(name: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """Adds `options` to a command, and passes it what `build` makes of their values as `name`."""
    keys = inspect.signature(build).parameters

    def decorate(command: _Callback) -> _Callback:
        @functools.wraps(command)
        def bundled(*arguments: Any, **values: Any) -> Any:
            built = build(**{key: values.pop(key) for key in keys})
            return command(*arguments, **values, **{name: built})

        decorated: _Callback = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _format_option(formats: Sequence[str]) -> Decorator:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(formats),
        default="text",
        show_default=True,
        help="With json, nothing else goes to standard output.",
    )


format_option = _format_option(["text", "json"])
content_option: Decorator = click.option(
    "--no-content",
    "redaction",
    is_flag=True,
    callback=lambda _context, _option, given: NO_CONTENT if given else MASK_SECRETS,
    help="Keep prompts, arguments, results and answers out of every output.",
)
jobs_option: Decorator = click.option(
    "--jobs",
    "-j",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many worker processes to use. By default, it depends on the cores and the traces' size.",
)

case_option: Decorator = click.option(
    "--case", "only", metavar="NAME", help="Check every run against this case alone."
)
drift_option: Decorator = click.option(
    "--drift-tolerance",
    type=click.FloatRange(min=0),
    default=DRIFT_TOLERANCE,
    metavar="SHARE",
    show_default=True,
    help="Warn when the mean of a proxy or of the judge's score moves by more than this share.",
)


def _reading(group_by: str | None, conventions: Sequence[Path]) -> Reading:
    redaction = click.get_current_context().params.get("redaction", MASK_SECRETS)
    return Reading(
        group_by=group_by, conventions=tuple(map(load_convention, conventions)), redaction=redaction
    )


reading_options = _bundle(
    "reading",
    _reading,
    click.option(
        "--group-by",
        metavar="ATTRIBUTE",
        help="Join traces into runs by this attribute, not by conversation id. `trace` joins nothing.",
    ),
    click.option(
        "--convention",
        "conventions",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A YAML file that says which of your own spans are tools and agents. Repeatable.",
    ),
)


def _run_filter(since: datetime | None, until: datetime | None, where: Sequence[str]) -> RunFilter:
    if since and until and since >= until:
        raise click.UsageError("--since must be earlier than --until.")
    return RunFilter(since=since, until=until, where=tuple(map(_condition, where)))


def _condition(text: str) -> tuple[str, str]:
    key, equals, glob = normalize("NFC", text).partition("=")
    if not key.strip() or not equals or key.endswith("!"):
        raise click.UsageError(f"--where {text}: write KEY=GLOB, such as service.name=shop or model=gpt-4*.")
    try:
        expand_braces(glob)
    except ValueError as error:
        raise click.UsageError(f"--where {key}: the glob {error}.") from None
    return key.strip(), glob.strip()


filter_options = _bundle(
    "run_filter",
    _run_filter,
    click.option(
        "--since",
        type=parse_moment,
        metavar="TIME",
        help="Leave out runs that ended before TIME, such as 2026-09-21T14:00 (UTC) or 7d (ago).",
    ),
    click.option("--until", type=parse_moment, metavar="TIME", help="Leave out runs that began after TIME."),
    click.option(
        "--where",
        multiple=True,
        metavar="KEY=GLOB",
        help="Use only runs whose KEY matches: agent, model or an attribute. If repeated, all must hold.",
    ),
)


class Selection(Struct, frozen=True, kw_only=True):
    """Which cases to use."""

    names: Sequence[str] = ()
    tags: Sequence[str] = ()
    holdout: bool = False

    def apply(self, cases: Sequence[Case]) -> list[Case]:
        """Returns the selected cases.

        A name or a tag that fits no case is refused: a typing error would shrink the gate in silence.
        """
        for glob in self.names:
            if not any(_is_named(case, glob) for case in cases):
                raise _no_such("--select", "case", glob, [case.name for case in cases])
        tags = sorted({tag for case in cases for tag in case.tags})
        for tag in self.tags:
            if tag not in tags:
                raise _no_such("--tag", "tag", tag, tags)
        fitting = [case for case in cases if self._fits(case)]
        if not fitting:
            raise OtelEvalsError("no case fits both --select and --tag")
        chosen = [case for case in fitting if self.holdout or not case.holdout]
        if not chosen:
            raise OtelEvalsError("every selected case is held out: add --holdout to use them")
        return chosen

    def _fits(self, case: Case) -> bool:
        named = not self.names or any(_is_named(case, glob) for glob in self.names)
        return named and (not self.tags or any(tag in case.tags for tag in self.tags))


def _is_named(case: Case, glob: str) -> bool:
    return case.name == glob or fnmatchcase(case.name, glob)


def _no_such(option: str, noun: str, given: str, known: Sequence[str]) -> OtelEvalsError:
    return OtelEvalsError(
        f"{option} {given}: no such {noun}. {suggestion(given, known) if known else ''}".strip()
    )


def _selection(select: Sequence[str], tags: Sequence[str], holdout: bool) -> Selection:
    nfc = functools.partial(normalize, "NFC")
    return Selection(names=tuple(map(nfc, select)), tags=tuple(map(nfc, tags)), holdout=holdout)


selection_options = _bundle(
    "selection",
    _selection,
    click.option(
        "--select", multiple=True, metavar="GLOB", help="Use only cases whose name matches. Repeatable."
    ),
    click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="Use only cases with this tag. Repeatable."
    ),
    click.option("--holdout", is_flag=True, help="Use held-out cases too. They are reported apart."),
)


def load_evaluator(
    path: str | Path,
    selection: Selection,
    *,
    redaction: Redaction = MASK_SECRETS,
    only: str | None = None,
    priced: bool = False,
) -> Evaluator:
    """Loads the cases at `path` and selects among them. `only` names the one case that gets every run."""
    if only is not None and (selection.names or selection.tags):
        raise click.UsageError("--case names the only case, so it cannot go with --select or --tag.")
    cases = load_cases(path)
    chosen = selection.apply(cases) if only is None else []
    names = {case.name for case in chosen}
    left_out = [case for case in cases if case.name not in names]
    return Evaluator(chosen, only=only, redaction=redaction, left_out=left_out, priced=priced)


class Publishing(Struct, frozen=True, kw_only=True):
    """Where results go."""

    output_format: str = "text"
    files: Mapping[str, Path] = field(default_factory=dict)
    """The file for each report that was asked for, by the report's name."""
    export_results: bool = False
    redaction: Redaction = MASK_SECRETS
    history: Path | None = None
    """None records nothing."""
    label: str | None = None
    baseline: Report | MatrixReport | None = None
    only_regressions: bool = False
    allow_loss: bool = False
    drift_tolerance: float = DRIFT_TOLERANCE


def _publishing(
    output_format: str,
    files: Mapping[str, Path],
    export_results: bool,
    redaction: Redaction,
    history: Path | None,
    no_history: bool,
    label: str | None,
    baseline: Path | None,
    only_regressions: bool,
    allow_loss: bool,
    drift_tolerance: float,
) -> Publishing:
    """Refuses whatever can be refused, before a long replay or a costly run."""
    remove_reports(files.values())
    if only_regressions and not baseline:
        raise click.UsageError("--only-regressions needs --baseline.")
    if history and no_history:
        raise click.UsageError("--history and --no-history contradict each other.")
    if len({path.resolve() for path in files.values()}) < len(files):
        raise click.UsageError(
            f"{' and '.join(f'--{name}' for name in files)} each need a file of their own."
        )
    if export_results:
        require_endpoint()
    return Publishing(
        output_format=output_format,
        files=files,
        export_results=export_results,
        redaction=redaction,
        history=None if no_history else history or DEFAULT_PATH,
        label=label,
        baseline=load_baseline(baseline) if baseline else None,
        only_regressions=only_regressions,
        allow_loss=allow_loss,
        drift_tolerance=drift_tolerance,
    )


def _file_options(command: _Callback) -> _Callback:
    """Adds `--NAME PATH` for each report that goes to a file, and passes those that were given as `files`."""
    names = {name.replace("-", "_"): name for name in reporters_to("file")}

    @functools.wraps(command)
    def with_files(*arguments: Any, **values: Any) -> Any:
        files = {name: path for key, name in names.items() if (path := values.pop(key))}
        return command(*arguments, **values, files=files)

    decorated: _Callback = with_files
    for reporter in reversed(reporters_to("file").values()):
        decorated = click.option(f"--{reporter.name}", type=ReportPath(), help=reporter.help)(decorated)
    return decorated


publishing_options = _bundle(
    "publishing",
    _publishing,
    _format_option(list(reporters_to("stdout"))),
    _file_options,
    click.option(
        "--export-results",
        is_flag=True,
        help="Send gen_ai.evaluation.result events to OTEL_EXPORTER_OTLP_ENDPOINT.",
    ),
    content_option,
    click.option(
        "--history",
        type=click.Path(readable=False, path_type=Path),
        help="Record this round here, not in .otel-evals/history.db.",
    ),
    click.option("--no-history", is_flag=True, help="Do not record this round."),
    click.option("--label", metavar="TEXT", help="Name this round, as after a model or a prompt version."),
    click.option(
        "--baseline",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Fail a case whose pass rate fell, by more than chance, from this earlier JSON report.",
    ),
    click.option("--only-regressions", is_flag=True, help="Excuse the failures that --baseline already has."),
    click.option(
        "--allow-loss",
        is_flag=True,
        help="List lost evidence, such as a torn record, without changing the verdict.",
    ),
    drift_option,
)
