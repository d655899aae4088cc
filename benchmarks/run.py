"""Measures otel-evals, and prints the tables of docs/reference/speed.md, which gives the method."""

import argparse
import hashlib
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

from make_chats import breaks_a_rule
from measuring import OTEL_EVALS, Command, Cost, best, measure
from serving import serve

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "fixtures"
CASES, COPIES_CASES = HERE / "load-cases.yaml", HERE / "copies-cases.yaml"
AIRLINE, EVERY_RULE = HERE / "airline-policy.yaml", HERE / "every-rule.yaml"
RECORDINGS = {
    "LangGraph": ["producers/langgraph-openinference/good.jsonl"],
    "Google ADK": ["producers/google-adk/good.jsonl"],
    "Pydantic AI conversations": ["conversations/pydantic-ai/good.jsonl"],
    "An OpenAI loop with content in log records": ["producers/openai-plain/good.jsonl"],
    "Four coding agents": [
        f"producers/{agent}/*-tests.jsonl" for agent in ("claude-code", "codex", "gemini-cli", "opencode")
    ],
}
INVARIANT_SAMPLE = 256
PARSE = (sys.executable, "-c", "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)")
COUNT = "import json, sys; print(json.dumps(json.load(open(sys.argv[1], 'rb'))['summary']['runs']))"

Row = tuple[str, str, str]
Counts = dict[str, int]


@dataclass(frozen=True)
class Bench:
    folder: Path
    runs: int
    steps: int
    megabytes: int
    repeats: int
    agentevals: str | None
    invariant: str | None

    @property
    def output(self) -> Path:
        return self.folder / "output"

    def made(self, script: str, *arguments: object, suffix: str = ".jsonl") -> Path:
        """Returns the file that a generator writes, which is made only once."""
        digest = hashlib.sha256(repr(arguments).encode() + (HERE / script).read_bytes()).hexdigest()
        path = self.folder / f"{script.removesuffix('.py')}-{digest[:12]}{suffix}"
        if not path.exists():
            command = [sys.executable, HERE / script, self.output, *arguments]
            subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
            self.output.rename(path)
        return path

    def load(self, runs: int, *options: object) -> Path:
        suffix = ".pb" if "--proto" in options else ".jsonl"
        return self.made("make_load.py", "--runs", runs, *options, suffix=suffix)

    def compare(self, *commands: tuple[Command, Counts | None]) -> list[Cost]:
        """Times each command, given with its verdicts. They take turns, so that a slow spell hits all."""
        costs: list[list[Cost]] = [[] for _ in commands]
        for _ in range(self.repeats):
            for column, (command, expected) in zip(costs, commands, strict=True):
                column.append(measure(command, self.output))
                if expected is not None:
                    self.verify(expected)
        return list(map(best, costs))

    def counts(self) -> Counts:
        """Returns the verdicts in the latest report, which another process reads to keep this one small."""
        return json.loads(subprocess.check_output([sys.executable, "-c", COUNT, self.output]))

    def verify(self, expected: Counts) -> None:
        if (counts := self.counts()) != expected:
            sys.exit(f"the verdicts are {counts}, and should be {expected}")


def verdicts(runs: int, failures: int | None = None) -> Counts:
    """Returns the verdicts of so many runs, by default those of make_load.py."""
    failures = sum(run % 10 in (3, 7) for run in range(runs)) if failures is None else failures
    return {"pass": runs - failures, "fail": failures, "inconclusive": 0}


def check(traces: Path, *options: object, cases: Path = CASES) -> Command:
    return (*OTEL_EVALS, "check", cases, traces, "--format", "json", *options)


def times(cost: Cost, base: Cost) -> str:
    return f"{cost.seconds / base.seconds:.2f} times"


def replay(bench: Bench) -> Iterator[Row]:
    load, runs = bench.load(bench.runs), verdicts(bench.runs)
    base, one, many = bench.compare(((*PARSE, load), None), (check(load, "-j", 1), runs), (check(load), runs))
    yield f"{bench.runs:,} generated runs, {load.stat().st_size / 1e6:,.0f} MB", times(one, base), str(one)
    yield "The same on every core", times(many, base), str(many)


def real(bench: Bench) -> Iterator[Row]:
    for name, patterns in RECORDINGS.items():
        paths = [path for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]
        copies = max(1, bench.megabytes * 10**6 // sum(path.stat().st_size for path in paths))
        once, load = (bench.made("make_copies.py", count, *paths) for count in (1, copies))
        measure(check(once, cases=COPIES_CASES), bench.output)
        expected = {verdict: copies * runs for verdict, runs in bench.counts().items()}
        base, one = bench.compare(
            ((*PARSE, load), None), (check(load, "-j", 1, cases=COPIES_CASES), expected)
        )
        yield f"{name}, {sum(expected.values()):,} runs", times(one, base), str(one)


def policy(bench: Bench) -> Iterator[Row]:
    chats = bench.runs // 2
    load, failures = bench.made("make_chats.py", chats), sum(map(breaks_a_rule, range(chats)))
    base, one = bench.compare(
        ((*PARSE, load), None), (check(load, "-j", 1, cases=AIRLINE), verdicts(chats, failures))
    )
    yield f"Eight policy rules on {chats:,} message lists", times(one, base), str(one)
    if bench.invariant is None:
        yield "Invariant on the same", "not installed", ""
        return
    # It takes minutes, so it reads a sample, and its time after start-up is scaled to the whole.
    sample, script = min(chats, INVARIANT_SAMPLE), (bench.invariant, HERE / "invariant_policy.py")
    start = measure((*script, bench.made("make_chats.py", 0)), bench.output)
    cost = measure((*script, bench.made("make_chats.py", sample)), bench.output)
    bench.verify(verdicts(sample, sum(map(breaks_a_rule, range(sample)))))
    seconds = start.seconds + (cost.seconds - start.seconds) * chats / sample
    yield (
        "Invariant on the same",
        f"{seconds / base.seconds:,.0f} times",
        f"{seconds:,.0f} s, scaled from {sample} lists",
    )


def long_conversation(bench: Bench) -> Iterator[Row]:
    turns = max(3, bench.steps // 10)
    chats = [bench.made("make_chats.py", 1, count // 3) for count in (turns, 10 * turns)]
    short, long = bench.compare(*((check(chat, cases=AIRLINE), verdicts(1, 1)) for chat in chats))
    yield f"A message list of {10 * turns:,} turns against {turns:,}", times(long, short), str(long)
    loads = [bench.load(count) for count in (turns, 10 * turns)]
    short, long = bench.compare(
        *(
            (check(load, "-j", 1, "--group-by", "service.name", cases=EVERY_RULE), verdicts(1, 1))
            for load in loads
        )
    )
    yield (
        f"A conversation of {10 * turns:,} traces against {turns:,}, every rule",
        times(long, short),
        str(long),
    )


def layouts(bench: Bench) -> Iterator[Row]:
    loads = [bench.load(bench.runs, *options) for options in ([], ["--proto"], ["--shuffle"])]
    base, protobuf, shuffled = bench.compare(
        *((check(load, "-j", 1), verdicts(bench.runs)) for load in loads)
    )
    yield "Protobuf against JSON, one process", times(protobuf, base), str(protobuf)
    yield "Shuffled spans against ordered, one process", times(shuffled, base), str(shuffled)


def many_cases(bench: Bench) -> Iterator[Row]:
    count, path = max(1, bench.runs // 10), bench.folder / "many-cases.yaml"
    rules = CASES.read_text(encoding="utf-8").partition("\n")[2]
    # make_load.py begins each prompt with its run's number. The other runs fall to the last case.
    cases = [f'case: issue-{n}\ninput: "Issue #{n}:"\n{rules}' for n in range(count - 1)]
    path.write_text("---\n".join([*cases, f"case: others\n{rules}"]), encoding="utf-8")
    load = bench.load(bench.runs)
    base, many = bench.compare(
        *((check(load, "-j", 1, cases=one), verdicts(bench.runs)) for one in (CASES, path))
    )
    yield f"{count:,} cases against one, one process", times(many, base), str(many)


def growth(bench: Bench) -> Iterator[Row]:
    small, large = bench.compare(
        *((check(bench.load(n)), verdicts(n)) for n in (bench.runs, 10 * bench.runs))
    )
    result = f"{times(large, small)} the time, {large.megabytes / small.megabytes:.2f} times the memory"
    yield f"{10 * bench.runs:,} runs against {bench.runs:,}", result, str(large)


def long_run(bench: Bench) -> Iterator[Row]:
    loads = [bench.load(1, "--steps", steps) for steps in (bench.steps, 10 * bench.steps)]
    short, long = bench.compare(*((check(load, cases=EVERY_RULE), None) for load in loads))
    yield (
        f"A run of {10 * bench.steps:,} steps against {bench.steps:,}, every rule",
        times(long, short),
        str(long),
    )


def start_up(bench: Bench) -> Iterator[Row]:
    base, one = bench.compare(
        ((sys.executable, "-c", "import networkx"), None), (check(bench.load(1)), verdicts(1))
    )
    yield "`check` on one trace against `import networkx`", times(one, base), str(one)


def live(bench: Bench) -> Iterator[Row]:
    load = bench.load(bench.runs, "--proto")
    (base,) = bench.compare((check(load, "-j", 1), verdicts(bench.runs)))
    rounds = []
    for _ in range(bench.repeats):
        rounds.append(serve(CASES, load, bench.runs, bench.output))
        bench.verify(verdicts(bench.runs))
    spans = sum(20 if run % 10 == 7 else 22 for run in range(bench.runs))
    for subject, seconds in (
        ("acknowledges", min(served.acknowledged for served in rounds)),
        ("gives live verdicts on", min(served.judged for served in rounds)),
    ):
        detail = f"{spans / seconds:,.0f} a second"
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
    yield "agentevals-cli on the generated runs", times(cost, base), f"{cost}; it scored {scored:,} runs"


TABLES: dict[str, tuple[Callable[[Bench], Iterator[Row]], ...]] = {
    "| Input | Against `json.loads` | Time and memory |": (replay, peer, real, policy),
    "| Comparison | Ratio | Detail |": (
        growth,
        long_run,
        long_conversation,
        many_cases,
        layouts,
        start_up,
        live,
    ),
}
PARTS = {part.__name__.replace("_", "-"): part for parts in TABLES.values() for part in parts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=5_000, help="of the shorter long run")
    parser.add_argument("--megabytes", type=int, default=100, help="of the copies of each recording")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the generated traces here, and reuse them"
    )
    parser.add_argument("--agentevals", default="agentevals", metavar="COMMAND")
    parser.add_argument("--invariant", metavar="PYTHON", help="an interpreter that has invariant-ai")
    arguments = parser.parse_args()
    peers = (one and shutil.which(one) for one in (arguments.agentevals, arguments.invariant))
    agentevals, invariant = (one and os.path.abspath(one) for one in peers)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"Python {platform.python_version()}, {machine}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        sizes = arguments.runs, arguments.steps, arguments.megabytes, arguments.repeats
        bench, chosen = Bench(folder, *sizes, agentevals, invariant), [PARTS[name] for name in arguments.only]
        for heading, parts in TABLES.items():
            if any(part in chosen for part in parts):
                print(f"\n{heading}\n| --- | --- | --- |")
            for row in (row for part in parts if part in chosen for row in part(bench)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
