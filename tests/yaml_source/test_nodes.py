import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_evals.errors import CaseError
from otel_evals.yaml_source import load, one_line, parse
from otel_evals.yaml_source.nodes import MAX_BYTES, MAX_DEPTH


def read(text):
    return parse(text, "f.yaml")[0].plain()


@pytest.mark.parametrize(
    "text", ["2024-05-20", "NO", "yes", "01234", "12:30", "0x1F", "1_000", ".5", "~", "12e4567"]
)
def test_what_json_would_not_read_is_text(text):
    assert read(f"x: {text}") == {"x": text}


def test_what_json_reads_keeps_its_type():
    values = read("[1, -2.5, 1e3, true, False, null, '1', !!str 2, {1: a}]")
    assert repr(values) == "[1, -2.5, 1000.0, True, False, None, '1', '2', {'1': 'a'}]"


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    assert read("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b]}")[2] == {"x": 3, "y": 1, "z": 2}


def test_comments_and_quoted_hashes_are_left_alone():
    assert read("a: 'Issue #482' #1\nb: x # 2\nc: 3 #4\nd: |\n  x #5") == {
        "a": "Issue #482",
        "b": "x",
        "c": 3,
        "d": "x #5",
    }


def test_a_value_has_the_line_of_its_key():
    (document,) = parse("---\n---\n# note\na:\n  - 1\n", "f.yaml")
    assert (document.value["a"].line, document.value["a"].value[0].line) == (4, 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(tmp_path, encoding, line_end):
    path = tmp_path / "ação 1.yaml"
    path.write_bytes("\na: |\n  ação\n  fim\n\nb: 1  \n".replace("\n", line_end).encode(encoding))
    assert load(path)[0].plain() == {"a": "ação\nfim\n", "b": 1}


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2 * MAX_DEPTH))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f.yaml:3: the key 'a' is given twice; it is also on line 1"),
        ("a:\n\t- b", "f.yaml:2: .*never tabs"),
        ("a: [1\nb: 2", "f.yaml:2: not valid YAML.*from line 1"),
        ("a: Issue: 1", "f.yaml:1: .*needs quotes"),
        ("a: *__read", "names no anchor.*needs quotes"),
        ("a: *.py", "needs quotes"),
        ('a: "\\d+"', "single quotes"),
        ("a: 1\n\xa0- b", "Line 2 has a no-break space"),
        ("a:\n\xa0\xa0b: 2", "f.yaml:2: .* has a no-break space"),
        ("a: {{name}}", "a key must be text"),
        ("a: !!python/object/apply:os.getcwd []", "tag .* is not supported"),
        ("a: &a [*a]", "names no anchor"),
        ("<<: 1", "merges a mapping"),
        ("a: ação".encode("cp1252"), "saved as UTF-8"),
        ("a: \ud800", "f.yaml: "),
        pytest.param("[" * 100 + "]" * 100, "limit of 64 levels", id="deep"),
        pytest.param(TOWER, "limit of 64 levels", id="deep through aliases"),
        pytest.param(LAUGHS, "limit of 1,000,000 values", id="wide through aliases"),
        pytest.param(b" " * (MAX_BYTES + 1), "limit of 16 MiB", id="large"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(CaseError, match=message):
        parse(content, "f.yaml")


TEXT = st.text(max_size=12) | st.sampled_from(["1", "true", "null", "<<", "a: b", "a #b", "- a", "1e3", "*"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8))
def test_one_line_is_read_back_unchanged(data):
    assert repr(read(one_line([data]))) == repr([data])
