"""Fuzzes expressions and datasets with atheris, which needs Linux or macOS.

    pip install atheris
    python fuzz/policies.py expression|csv|jsonl -max_total_time=60

A case may be refused with a CaseError. Any other exception is a finding: keep it as a test.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["otel_evals.rules.expressions", "otel_evals.cases"]):
    from otel_evals.cases import load_cases
    from otel_evals.errors import CaseError
    from otel_evals.evaluate import Evaluator
    from otel_evals.model.run import Run, Step
    from otel_evals.rules.expressions import evaluator  # noqa: F401 - a case would import it too late

SCRATCH = tempfile.TemporaryDirectory()
ORDER = {"total": 38.5, "items": [{"id": "a", "n": 2}, {"id": "é", "n": None}], "note": "12"}
STEPS = [
    Step(1, "find", {"id": "A1"}, ORDER, "ok", "m", "1", 1, 2, 1, 2),
    Step(2, "pay", {"id": "A1", "amount": 40, "tags": ["x"]}, "paid", "ok", "m", "2", 3, 4, 3, 4),
    Step(3, "pay", None, "cut", "error", None, "3", 5, 6, 5, 6, result_is_partial=True),
]
RUN = Run(id="run", input="Pay A1", output="done", steps=STEPS, start=0, end=9)

SEEDS = {
    "expression": [
        "args.amount <= order.result.total and 'yes' in user.lower()",
        "sum(item.n * 2 for item in order.result['items'] if item.id != 'b') // 3 % 2 > -1.5",
        "matches(f'{tool}:{args.amount!r:>4}', '^p[a-z]+') or not previous_answer[1:-1:2].split(',')",
        "{k: v for k, v in zip(sorted(args.tags), [1, 2])}.get('x', None) is not None",
        "round(abs(float(order.result.note)) ** 2, 1) == max({1, int('2')}, default=0) if turn else all([])",
        "len(steps) < 3 < min(s.seconds for s in steps) and any(t.input for t in turns) and cost < tokens",
    ],
    "csv": ['id,amount\nA1,40\n"A ""2""\n",1.5\n', "\ufeffsep=;\r\nid;amount\r\nA1;1.234,5\r\n;\r\n"],
    "jsonl": ['{"id": "A1", "amount": 40}\n\n{"id": ["A", {"$min": null}], "amount": 1e3}\n'],
}
WORDS = "args result status error steps turns output len sum min max any set str for in if not None ** 1e999"
ROW_RULES = [
    {"calls": [{"tool": "pay", "args": {"amount": "{{amount}}", "id": {"$regex": "^{{id}}$"}}}]},
    {"never_calls": [{"command": "rm {{id}}*"}]},
    {"every": "pay", "require": "args.amount <= row.amount and '{{id}}' in user"},
]


def check(case: dict[str, object]) -> None:
    path = Path(SCRATCH.name, "case.yaml")
    path.write_text(json.dumps({"case": "c"} | case, ensure_ascii=False), encoding="utf-8")
    try:
        judging = Evaluator(load_cases(path))
    except CaseError:
        return
    judging.report([judging.judge(RUN)])


def fuzz_expression(data: bytes) -> None:
    text = data.decode(errors="replace")
    for scope in ({}, {"every": "pay", "given": {"order": "find"}}):
        check({"match": "all", "trajectory": [scope | {"require": text}]})


def fuzz_dataset(name: str, data: bytes) -> None:
    Path(SCRATCH.name, name).write_bytes(data)
    check({"dataset": name, "input": "Pay {{id}}", "trajectory": ROW_RULES})


if __name__ == "__main__":
    kind = sys.argv.pop(1)
    corpus, words = Path(SCRATCH.name, "corpus"), Path(SCRATCH.name, "words")
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[kind]):
        (corpus / str(number)).write_text(seed, encoding="utf-8")
    words.write_text("".join(f'"{word}"\n' for word in WORDS.split()), encoding="utf-8")
    target = fuzz_expression if kind == "expression" else lambda data: fuzz_dataset(f"rows.{kind}", data)
    atheris.Setup([*sys.argv, f"-dict={words}", "-max_len=200", str(corpus)], target)
    atheris.Fuzz()
