import json

import msgspec
import pytest
from msgspec.structs import replace

from otel_evals.errors import OtelEvalsError
from otel_evals.history import record_round
from otel_evals.history.baseline import apply_baseline, load_report
from otel_evals.history.comparing import compare
from otel_evals.history.reading import find_round
from otel_evals.reports.comparison import as_markdown, as_text
from otel_evals.telemetry.losses import Loss

from support.rounds import case, report


def gate(before, after, only_regressions=True, **options):
    return apply_baseline(report(*after), report(*before), only_regressions=only_regressions, **options)


@pytest.mark.parametrize(
    ("before", "after", "bar", "change", "verdict"),
    [
        ((1,), (1,), 1, "steady", "pass"),
        ((1,), (0, 1), 1, "broke", "fail"),
        ((0, 1), (0, 1), 1, "known_failure", "pass"),
        ((0, 1), (1,), 1, "fixed", "pass"),
        ((1,), (0, 0, 1), 1, "undecided", "inconclusive"),
        ((0, 1), (0, 0, 1), 1, "undecided", "inconclusive"),
        ((0, 1), (0,), 1, "undecided", "inconclusive"),
        ((0, 0, 1), (0, 0, 1), 1, "undecided", "inconclusive"),
        ((0, 0, 1), (0, 1), 1, "broke", "fail"),
        ((0,), (0, 1), 1, "broke", "fail"),
        ((36, 4), (35, 5), 1, "known_failure", "pass"),
        ((36, 4), (35, 5), 0.8, "steady", "pass"),
        ((36, 4), (15, 25), 1, "fell", "fail"),
        ((36, 4), (15, 25), 0.3, "fell", "fail"),
        ((36, 4), (15, 4, 21), 1, "undecided", "inconclusive"),
        ((36, 4), (15, 4, 21), 0.3, "undecided", "inconclusive"),
        ((36, 4), (35, 4, 1), 0.8, "steady", "pass"),
    ],
)
def test_only_regressions(before, after, bar, change, verdict):
    result = gate([case("a", *before, bar=bar)], [case("a", *after, bar=bar)])
    assert (result.comparison.cases[0].change, result.verdict) == (change, verdict)


def test_a_known_failure_is_excused_only_on_request_and_keeps_its_verdict():
    failing = [case("a", 0, 1)]
    strict, lenient = gate(failing, failing, only_regressions=False), gate(failing, failing)
    assert (strict.verdict, strict.comparison.excused) == ("fail", set())
    assert (lenient.verdict, lenient.comparison.excused, lenient.cases[0].verdict) == ("pass", {"a"}, "fail")


def failing(figures):
    one = case("a", 0, len(figures), words=figures)
    return replace(one, rules=tuple(replace(rule, severity="block") for rule in one.rules))


def test_a_known_failure_does_not_excuse_another_rule_that_is_now_undecided():
    now = failing([1])
    (run,) = now.runs
    now.runs[0] = replace(run, checks=(run.checks[0], replace(run.checks[1], outcome="inconclusive")))
    assert gate([failing([1])], [now]).verdict == "inconclusive"


def test_a_known_failure_excuses_a_crash_only_if_it_had_one():
    crashed = case("a", 0, 1)
    crashed.runs[0] = replace(crashed.runs[0], failure="the agent exited with code 1")
    assert "now fails to end without an error" in as_text(gate([case("a", 0, 1)], [crashed]).comparison)
    assert [gate([was], [crashed]).verdict for was in (case("a", 0, 1), crashed)] == ["fail", "pass"]


@pytest.mark.parametrize(("allowed", "verdict"), [(False, "inconclusive"), (True, "pass")])
def test_no_baseline_excuses_a_loss(tmp_path, allowed, verdict):
    lossy = replace(report(case("a", 0, 1)), losses=[Loss("torn_record", "t", "cut")], losses_allowed=allowed)
    result = apply_baseline(lossy, lossy, only_regressions=True)
    assert (result.verdict, result.comparison.warnings) == (
        verdict,
        ["the earlier round lost evidence: t: cut"],
    )

    record_round(lossy, path := tmp_path / "new" / "history.db", label=None)
    stored, summary = find_round(path, "1")
    assert (stored.losses, compare(summary, summary).verdict) == (lossy.losses, verdict)
    assert [one.stat().st_mode & 0o077 for one in (path, path.parent)] == [0, 0]


@pytest.mark.parametrize("words", [[500], [500] * 3, [1, 1, 500]])
def test_a_known_failure_does_not_excuse_another_rule(words):
    result = gate([failing([1] * len(words))], [failing(words)])
    assert result.comparison.cases[0].change == "broke"
    assert "now fails words" in as_text(result.comparison)


@pytest.mark.parametrize(("after", "hinted"), [((39, 1), True), ((15, 25), False), ((0, 1), False)])
def test_a_case_that_broke_within_chance_says_how_to_allow_for_that(after, hinted):
    result = gate([case("a", 40)], [case("a", *after)])
    assert (result.verdict, "lower its min_pass_rate" in as_text(result.comparison)) == ("fail", hinted)


def test_a_rate_that_moved_is_shown_even_when_the_case_still_passes():
    result = gate([case("a", 15, 25, bar=0.1)], [case("a", 36, 4, bar=0.1)])
    assert "✓ a  15/40 (24–53%) → 36/40 (77–96%)" in as_text(result.comparison)


def test_a_fall_fails_a_case_that_meets_its_bar_even_in_a_noisy_suite():
    others = [case(f"other-{place}", 30, 10, bar=0.3) for place in range(29)]
    result = gate([*others, case("a", 36, 4, bar=0.3)], [*others, case("a", 15, 25, bar=0.3)], False)
    assert [one.case for one in result.cases if one.verdict == "fail"] == ["a"]
    assert result.verdict == "fail"


def test_a_fall_from_an_older_baseline_excuses_nothing_later():
    fallen = gate([case("a", 40, bar=0.5)], [case("a", 20, 20, bar=0.5)])
    result = apply_baseline(report(case("a", 19, 21, bar=0.5)), fallen, only_regressions=True)
    assert result.comparison.cases[0].change == "broke"


@pytest.mark.parametrize(("counts", "verdict"), [((1,), "pass"), ((0, 1), "fail"), ((0,), "inconclusive")])
def test_new_and_edited_cases_are_held_to_their_own_bar(counts, verdict):
    edited = gate([case("a", 0, 1)], [case("a", *counts, fingerprint="other")])
    new = gate([], [case("a", *counts)])
    assert (edited.comparison.cases[0].change, edited.verdict) == ("changed", verdict)
    assert "the baseline no longer guards it" in edited.warnings[0]
    assert (new.comparison.cases[0].change, new.verdict) == ("new", verdict)


def test_the_score_does_not_move_with_the_suite():
    before = [case("a", 1, 1), case("edited", 0, 2), case("gone", 0, 2)]
    after = [case("a", 1, 1), case("edited", 2, fingerprint="easier"), case("new", 2)]
    assert gate(before, after).comparison.pass_hat_k == {"1": (0.5, 0.5), "2": (0.0, 0.0)}


def test_a_case_that_vanished_is_not_green_unless_it_was_left_out_on_purpose():
    before, after = [case("a", 1), case("b", 1), case("secret", 1, holdout=True)], [case("a", 1)]
    vanished = gate(before, after)
    assert vanished.verdict == "inconclusive"
    assert [warning.split()[0] for warning in vanished.warnings] == ["b"]
    assert gate(before, after, left_out={"b"}).verdict == "pass"


@pytest.mark.parametrize(
    ("before", "after", "drifts"),
    [
        ([50], [59], False),
        ([50], [61], True),
        ([50], [20], True),
        ([10, 90, 10, 90], [40, 95, 40, 95], False),
        ([49, 51, 49, 51], [69, 71, 69, 71], True),
    ],
)
def test_a_proxy_drifts_when_it_moves_past_both_tolerance_and_noise(before, after, drifts):
    result = gate([case("a", len(before), words=before)], [case("a", len(after), words=after)])
    assert result.verdict == "pass"
    assert ["drifted" in warning for warning in result.warnings] == [True] * drifts


def test_a_change_of_models_is_noted():
    before, after = report(case("a", 2, judge="small")), report(case("a", 2, judge="big"), models=["next"])
    text = as_text(apply_baseline(after, before, only_regressions=False).comparison)
    assert "judge model changed from small to big" in text
    assert "models changed from model to next" in text


def test_text_names_the_case_its_rates_and_the_rule():
    result = gate([case("refund", 40), case("quiet", 2)], [case("refund", 15, 25), case("quiet", 2)])
    assert as_text(result.comparison).splitlines() == [
        "Compared: 1 broke, 1 still passing",
        "",
        "Broke",
        "  ✗ refund  40/40 (91–100%) → 15/40 (24–53%)",
        "      now fails calls: [verify]",
        "",
        "Over the cases in common (no policies or held-out cases): pass^1 1.00 → 0.69, pass^2 1.00 → 0.57",
    ]


def test_names_stay_text():
    name = "a|<img>\n\x1b[2J [x](y)"
    comparison = gate([case(name, 1)], [case(name, 0, 1)]).comparison
    assert "\x1b" not in as_text(comparison)
    assert r"| `a\|<img>\n\x1b[2J [x](y)` | Broke |" in as_markdown(comparison)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_report_loads_however_the_shell_saved_it(tmp_path, encoding):
    original = gate([case("ação", 2)], [case("ação", 1, 1)])
    document = json.loads(msgspec.json.encode(original)) | {"added_later": True}
    text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "b.json").write_bytes(text.encode(encoding))
    assert load_report(tmp_path / "b.json") == original


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"1 passed", "not a report"),
        (b'{"version": 1, "runs": []}', "not a report"),
        (b'{"version": 2, "verdict": 7}', "newer"),
        (b'{"version": 1, "verdict": "\xe7"}', "not a report"),
        (msgspec.json.encode(report(replace(case("a", 2), runs=[]))), "do not add up"),
    ],
)
def test_a_bad_report_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "b.json").write_bytes(content)
    with pytest.raises(OtelEvalsError, match=rf"b\.json: .*{message}"):
        load_report(tmp_path / "b.json")
