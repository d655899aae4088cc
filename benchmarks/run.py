"""Measures otel-evals beside json.loads, and prints a Markdown table. docs/speed.md gives the method."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from measuring import OTEL_EVALS, Command, Cost, best, measure
from serving import serve

HERE = Path(__file__).resolve().parent
CASES = HERE / "load-cases.yaml"
PARSE = (sys.executable, "-c", "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)")
COUNT = "import json, sys; print(json.dumps(json.load(open(sys.argv[1], 'rb'))['summary']['runs']))"

Row = tuple[str, str, str]


@dataclass(frozen=True)
class Bench:
    folder: Path
    runs: int
    steps: int
    repeats: int
    agentevals: str | None

    @property
    def output(self) -> Path:
        return self.folder / "output"

    def load(self, runs: int, *options: object) -> Path:
        path = self.folder / "".join(map(str, ["load-", runs, *options, ".jsonl"]))
        path = path.with_suffix(".pb") if "--proto" in options else path
        if not path.exists():
            command = [sys.executable, HERE / "make_load.py", self.output, "--runs", runs, *options]
            subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
            self.output.rename(path)
        return path

    def compare(self, *commands: tuple[Command, int | None]) -> list[Cost]:
        """Each command, with the runs it must report. They take turns, so that a slow spell hits all."""
        costs: list[list[Cost]] = [[] for _ in commands]
        for _ in range(self.repeats):
            for column, (command, runs) in zip(costs, commands, strict=True):
                column.append(measure(command, self.output))
                if runs is not None:
                    self.verify(runs)
        return list(map(best, costs))

    def verify(self, runs: int) -> None:
        counts = json.loads(subprocess.check_output([sys.executable, "-c", COUNT, self.output]))
        failures = sum(run % 10 in (3, 7) for run in range(runs))
        if counts != {"pass": runs - failures, "fail": failures, "inconclusive": 0}:
            sys.exit(f"wrong verdicts for {runs} runs: {counts}")


def check(traces: Path, *options: object, cases: Path = CASES) -> Command:
    return (*OTEL_EVALS, "check", cases, traces, "--format", "json", "--no-history", *options)


def times(cost: Cost, base: Cost) -> str:
    return f"{cost.seconds / base.seconds:.2f} times"


def replay(bench: Bench) -> Iterator[Row]:
    load, runs = bench.load(bench.runs), bench.runs
    base, one, many = bench.compare(((*PARSE, load), None), (check(load, "-j", 1), runs), (check(load), runs))
    yield f"`json.loads` on {runs:,} runs, {load.stat().st_size / 1e6:,.0f} MB", "", str(base)
    yield "`check --jobs 1` against it", times(one, base), str(one)
    yield "`check` on every core against it", times(many, base), str(many)
    yield "Peak memory", f"{max(one.megabytes, many.megabytes):.0f} MB", "the largest process of either"


def layouts(bench: Bench) -> Iterator[Row]:
    loads = [bench.load(bench.runs, *options) for options in ([], ["--proto"], ["--shuffle"])]
    base, protobuf, shuffled = bench.compare(*((check(load, "-j", 1), bench.runs) for load in loads))
    yield "Protobuf against JSON, one process", times(protobuf, base), str(protobuf)
    yield "Shuffled spans against ordered, one process", times(shuffled, base), str(shuffled)


def many_cases(bench: Bench) -> Iterator[Row]:
    count, path = max(1, bench.runs // 10), bench.folder / "many-cases.yaml"
    rules = CASES.read_text(encoding="utf-8").partition("\n")[2]
    # make_load.py begins each prompt with its run's number. The other runs fall to the last case.
    cases = [f'case: issue-{n}\ninput: "Issue #{n}:"\n{rules}' for n in range(count - 1)]
    path.write_text("---\n".join([*cases, f"case: others\n{rules}"]), encoding="utf-8")
    load = bench.load(bench.runs)
    base, many = bench.compare(*((check(load, "-j", 1, cases=one), bench.runs) for one in (CASES, path)))
    yield f"{count:,} cases against one, one process", times(many, base), str(many)


def growth(bench: Bench) -> Iterator[Row]:
    small, large = bench.compare(*((check(bench.load(n)), n) for n in (bench.runs, 10 * bench.runs)))
    result = f"{times(large, small)} the time, {large.megabytes / small.megabytes:.2f} times the memory"
    yield f"{10 * bench.runs:,} runs against {bench.runs:,}", result, str(large)


def long_run(bench: Bench) -> Iterator[Row]:
    loads = [bench.load(1, "--steps", steps) for steps in (bench.steps, 10 * bench.steps)]
    short, long = bench.compare(*((check(load, cases=HERE / "every-rule.yaml"), None) for load in loads))
    yield (
        f"A run of {10 * bench.steps:,} steps against {bench.steps:,}, every rule",
        times(long, short),
        str(long),
    )


def start_up(bench: Bench) -> Iterator[Row]:
    base, one = bench.compare(((sys.executable, "-c", "import networkx"), None), (check(bench.load(1)), 1))
    yield "`check` on one trace against `import networkx`", times(one, base), str(one)


def live(bench: Bench) -> Iterator[Row]:
    load = bench.load(bench.runs, "--proto")
    (base,) = bench.compare((check(load, "-j", 1), bench.runs))
    rounds = []
    for _ in range(bench.repeats):
        rounds.append(serve(CASES, load, bench.runs, bench.output))
        bench.verify(bench.runs)
    spans = sum(20 if run % 10 == 7 else 22 for run in range(bench.runs))
    for subject, seconds in (
        ("acknowledges", min(served.acknowledged for served in rounds)),
        ("gives live verdicts on", min(served.judged for served in rounds)),
    ):
        detail = f"{spans / seconds:,.0f} a second against {spans / base.seconds:,.0f}, none lost"
        yield (
            f"Spans that `serve` {subject}, against one-process replay",
            f"{base.seconds / seconds:.2f} times",
            detail,
        )


def peer(bench: Bench) -> Iterator[Row]:
    if bench.agentevals is None:
        yield "agentevals-cli", "not installed", ""
        return
    # It scores a run only if the run names its case or repeats the case's prompt word for word.
    load, resource = bench.folder / "labelled.jsonl", b'"resource":{"attributes":['
    label = b'{"key":"agentevals.eval.case.id","value":{"stringValue":"load"}},'
    with bench.load(bench.runs).open("rb") as lines, load.open("wb") as labelled:
        labelled.writelines(line.replace(resource, resource + label) for line in lines)
    metric = ("-m", "tool_trajectory_avg_score", "--trajectory-match-type", "in_order", "-t", "1.0")
    (base,) = bench.compare(((*PARSE, load), None))
    cost = measure((bench.agentevals, "run", load, "-e", HERE / "agentevals-set.json", *metric), bench.output)
    with bench.output.open(encoding="utf-8") as lines:
        scored = sum(
            "tool_trajectory_avg_score" in line and ("PASSED" in line or "FAILED" in line) for line in lines
        )
    yield "agentevals-cli against `json.loads`", times(cost, base), f"{cost}; it scored {scored:,} runs"


PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    part.__name__.replace("_", "-"): part
    for part in (replay, layouts, many_cases, growth, long_run, start_up, live, peer)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=5_000, help="of the shorter long run")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the generated traces here, and reuse them"
    )
    parser.add_argument("--agentevals", default="agentevals", metavar="COMMAND")
    arguments = parser.parse_args()
    agentevals = shutil.which(arguments.agentevals)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"Python {platform.python_version()}, {machine}\n")
    print("| Measure | Result | Detail |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(
            folder,
            arguments.runs,
            arguments.steps,
            arguments.repeats,
            agentevals and os.path.abspath(agentevals),
        )
        for name in arguments.only:
            for row in PARTS[name](bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
