"""The quick path for plain message lists gives the run that the general one does."""

import random

from msgspec.structs import asdict

from otel_evals.model.order import before
from otel_evals.telemetry.transcripts import message_list, registry
from otel_evals.trajectory import build, read_trace
from otel_evals.trajectory.plain_chats import plain_chat
from otel_evals.trajectory.reading import BY_DEFAULT

TEXTS = ["Yes.", "Yes.", "Which order?", "Order A1, please", "Order B2", "", "[REDACTED]", "For context:"]
TEXTS += ["Tool: pay(1)", '[{"id": "c", "function": {"name": "pay", "arguments": "{}"}}]']
RESULTS = [
    "ok",
    "",
    '{"total": 5}',
    "[]",
    "Error: closed",
    "***",
    '{"a": "[REDACTED]"}',
    "denied by the user",
]
ARGUMENTS = ['{"id": "A1"}', "{}", "text", '{"id": ']


def random_chat(chance):
    def text():
        return chance.choice(TEXTS[: chance.choice([5, 5, 5, 10])])

    messages = [{"role": "system", "content": text()}] * chance.randrange(2)
    for _ in range(chance.randint(1, 4)):
        messages += [{"role": "user", "content": text()}] * chance.choice([1] * 15 + [2])
        for _ in range(chance.randrange(3)):
            ids = [f"c{chance.randrange(6)}" for _ in range(chance.randint(1, 2))]
            names = ["find", "pay", "final_answer", "transfer_to_human"] * 9 + ["[REDACTED]"]
            calls = [
                {"id": one, "function": {"name": chance.choice(names), "arguments": chance.choice(ARGUMENTS)}}
                for one in ids
            ]
            messages.append({"role": "assistant", "content": None, "tool_calls": calls})
            messages += [
                {"role": "tool", "tool_call_id": one, "content": chance.choice(RESULTS)} for one in ids
            ]
        messages += [{"role": "assistant", "content": text()}] * chance.choice([0, 1, 1, 1, 1, 2])
    tools = chance.choice([None, [{"type": "function", "function": {"name": "find"}}]])
    return {"id": "chat", "model": chance.choice(["m", None]), "tools": tools, "messages": messages}


def trace_of(chat):
    batch = registry.to_batch(message_list, message_list.read([chat]), [], "", 0)
    return read_trace(batch.spans[0].trace_id, batch, BY_DEFAULT)


def all_about(run):
    facts = asdict(run) | {"recall": run.memory, "conversation": run.turns}
    facts["steps"] = [asdict(step) | {"opened": None, "closed": None} for step in run.steps]
    facts["order"] = [before(one, other) for one in run.steps for other in run.steps]
    facts["recall"] = {key: (value and list(value)) or None for key, value in asdict(run.memory).items()}
    facts["conversation"] = [asdict(turn) | {"added_inputs": list(turn.added_inputs)} for turn in run.turns]
    return {key: list(value) if type(value) is tuple else value for key, value in facts.items()}


def test_both_paths_agree(monkeypatch):
    monkeypatch.setattr(build, "plain_chat", lambda _: None)
    chance, plain = random.Random(1), 0
    for _ in range(600):
        chat = random_chat(chance)
        if quick := plain_chat(trace_of(chat)):
            plain += 1
            (general,) = build.assemble([trace_of(chat)])
            assert all_about(quick) == all_about(general), chat
    assert plain > 100
