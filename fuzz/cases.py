"""Fuzzes the case loader, and the rules that it accepts: python fuzz/cases.py -max_total_time=60

The only allowed outcomes are cases that can be checked, or a CaseError.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["otel_evals"]):
    from otel_evals.cases import load_cases
    from otel_evals.cases.schema import case_file_schema
    from otel_evals.errors import CaseError
    from otel_evals.evaluate import Evaluator
    from otel_evals.model.run import Run, Step
    from otel_evals.rules.values import OPERATORS

    SCHEMA = case_file_schema()  # Imports every family of rules while it can still be instrumented.

SEEDS = [
    "case: c\ninput: fix it\ntrajectory:\n- calls: [a, {tool: b, args: {n: {$min: 1, $in: [1, x]}}}]\n",
    "case: c\nproxy:\n- order: [a, {any_order: [b, c]}]\n  among: {agent: m}\n- words: [1, null]\n",
    "caso: c\ntrajetoria:\n- exactly: [a, {tool: b, optional: yes, result: {$regex: 'o+'}}]\n",
    "case: c\ntrajectory:\n- before: [a, b]\n  same: n\n- count: {call: a, min: 1, max: 2}\n",
    "case: c\nmatch: {input: {$glob: 'f*'}, attributes: {k: 1}}\ncontract: [spans: {name: x}]\n",
    "defaults: &d\n  trajectory: [no_loops: {max_repeats: 3}]\ncases:\n- {case: a, <<: *d}\n",
    "case: c\nassertions:\n- contains: [a, 1]\n- matches: a.\n- leaves_unchanged: '*.json'\n",
    "case: c\ntrajectory:\n- never_calls: [command: git*, edits: 'src/**', args: {$exact: {}}]\n",
    "case: c\ntrajectory:\n- in_parallel: [a, b]\n- max_seconds: 1.5\n---\ncase: d\njudge: [max_steps: 1]\n",
]
STEPS = [
    Step(1, "a", {"n": 1}, "ok", "ok", "m", "1", 1, 3, 1, 3),
    Step(2, "b", None, None, "error", None, "2", 3, 3, 3, 3),
    Step(3, "edit_file", {"path": "src/a.py"}, "o", "ok", "m", "3", 3, 5, 3, 5, result_is_partial=True),
]
RUN = Run(id="run", input="fix it", output="done", steps=STEPS, start=0, end=9)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, corpus = Path(folder, "cases.yaml"), Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(SEEDS):
            (corpus / str(number)).write_text(seed)

        keys = {key for one in SCHEMA["$defs"].values() for key in one.get("properties", ())}
        words = Path(folder, "words")
        words.write_text("".join(f'"{key}: "\n' for key in sorted({*keys, *OPERATORS})))

        def load_and_check(data: bytes) -> None:
            if b"python" in data or b"rubric" in data:  # These would import or call what the fuzzer spells.
                return
            path.write_bytes(data)
            try:
                cases = load_cases(path)
            except CaseError:
                return
            evaluator = pickle.loads(pickle.dumps(Evaluator(cases)))
            evaluator.report([evaluator.judge(RUN)])

        atheris.Setup(
            [*sys.argv, f"-dict={words}", "-len_control=0", "-max_len=400", str(corpus)], load_and_check
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
