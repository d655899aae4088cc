"""Inputs and functions for replays. Worker processes import the functions from here."""

import os
import random
import signal
from functools import partial

from otel_evals.replay import Replay
from otel_evals.replay.partition import Sizes
from otel_evals.trajectory import Reading

from support.traces import request, spans, wire_attributes

TINY = Sizes(
    small_input=0,
    smallest_task=1,
    largest_task=40_000,
    sweep=5_000,
    quiet=3_000,
    window=15_000,
    linked=12_000,
    bucket=20_000,
    most_held=5,
)


def summary(run):
    steps = [(step.tool, step.arguments, step.result, step.status, step.span_id) for step in run.steps]
    return run.start or 0, run.id, list(run.trace_ids), steps, list(run.gaps), run.output, run.input_tokens


def replayed(*paths, function=summary, group_by=None, **options):
    with Replay(list(map(str, paths)), Reading(group_by=group_by), **options) as replay:
        return list(replay.stream(partial(map, function))), replay.remarks, replay.left_out


def day_of_spans(seed, runs=40):
    """Whole, cut-off and resent runs, some sharing a `session`, among traces with no agent."""
    rng, day = random.Random(seed), []
    for number in range(runs):
        turns = [{"tool": rng.choice("abc"), "args": {"n": n}} for n in range(rng.randrange(6))]
        session = {"session": f"s{rng.randrange(8)}"} if number % 2 else {}
        day += spans(turns, root=number % 7 != 3, resent=number % 5 == 1, attributes=session)
        if number % 4 == 0:
            ids = {"traceId": f"c{number:031x}", "spanId": "d" * 16}
            day.append({**ids, "name": "GET /health", "attributes": wire_attributes({"http.route": "/"})})
    return day


def conversations(count):
    """Requests of one turn each, a conversation after the other."""
    marks = ({"gen_ai.conversation.id": f"c{number}"} for number in range(count))
    return [request(spans([{"tool": tool}], attributes=mark)) for mark in marks for tool in "abc"]


def in_requests(wire_spans, size):
    return [request(wire_spans[at : at + size]) for at in range(0, len(wire_spans), size)]


def scattered(wire_spans, seed):
    return random.Random(seed).sample(wire_spans, len(wire_spans))


def process_id(run):
    return os.getpid()


def die_once(marker, run):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return summary(run)
    return os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def always_exit(run):
    os._exit(0)


def crash(run):
    raise LookupError("the function's own fault")
