"""`given`, `any_of`, `when` and `turn` on random conversations, whole and with spans lost."""

import random
from collections import Counter, namedtuple

import pytest

from otel_evals.evaluate import check_run

from support.spans import agent, answer, ask, chat, message, runs, text, tool
from support.steps import case_with

Call = namedtuple("Call", "tool id n turn reply")
"""`reply` numbers the model's replies through the conversation. Calls of one reply run side by side."""
Said = namedtuple("Said", "user answer")


def random_conversation(choose):
    turns = [
        Said(choose.choice(["yes", "no"]), choose.choice(["done", "sorry"]))
        for _ in range(choose.randint(1, 3))
    ]
    calls = [
        Call(
            choose.choice(["look", "look", "refund"]), choose.choice("AB"), choose.randint(1, 3), turn, reply
        )
        for turn in range(1, len(turns) + 1)
        for reply in range(10 * turn, 10 * turn + choose.randint(0, 3))
        for _ in range(choose.choice([1, 1, 2]))
    ]
    if choose.random() < 0.5:  # With one id and small refunds, more runs pass, and a lost look-up matters.
        calls = [call._replace(id="A", n=1 if call.tool == "refund" else call.n) for call in calls]
    return turns, calls


def random_entry(choose, depth=2):
    given = {"tool": "look", **({"same": ["id"]} if choose.random() < 0.7 else {})}
    rules = [
        {"every": "refund", "given": {"order": given}, "require": "args.n <= order.result.n"},
        {"every": "refund", "given": {"order": given}, "require": "args.n < 3 and order.turn == turn"},
        {"every": "refund", "require": "user == 'yes' or previous_answer == 'done'"},
        {"before": ["look", "refund"], "same": ["id"]},
        {"calls": choose.choice(["look", "refund"])},
        {"max_steps": choose.randint(0, 4)},
        {choose.choice(["contains", "not_contains"]): "done"},
    ]
    entry = choose.choice(rules)
    if depth and choose.random() < 0.3:
        entry = {
            "any_of": [[random_entry(choose, depth - 1) for _ in range(choose.randint(1, 2))] for _ in "ab"]
        }
    if depth and choose.random() < 0.4:
        entry["when"] = random_entry(choose, depth - 1)
    if choose.random() < 0.4:
        entry["turn"] = choose.choice([1, 2, 3, "last", "each", "each"])
    return entry


def holds(entry, turns, calls, seen, in_when=False):
    """The meaning of an entry, the slow and plain way. `seen` are the numbers of the turns it sees."""
    if "turn" in entry:
        numbers = {"last": [len(turns)], "each": range(1, len(turns) + 1)}.get(entry["turn"], [entry["turn"]])
        rest = {key: value for key, value in entry.items() if key != "turn"}
        return all(n <= len(turns) and holds(rest, turns, calls, [n], in_when) for n in numbers)
    if "when" in entry and not holds(entry["when"], turns, calls, seen, True):
        return True
    if "any_of" in entry:
        return any(all(holds(one, turns, calls, seen, in_when) for one in ones) for ones in entry["any_of"])
    own, answers = [call for call in calls if call.turn in seen], [turns[n - 1].answer for n in seen]
    if "contains" in entry:
        return "done" in (answers if in_when else answers[-1:])
    if "not_contains" in entry:
        return "done" not in answers
    if "calls" in entry:
        return any(call.tool == entry["calls"] for call in own)
    if "max_steps" in entry:
        return len(own) <= entry["max_steps"]
    return all(refund_is_allowed(entry, turns, calls, call) for call in own if call.tool == "refund")


def refund_is_allowed(entry, turns, calls, refund):
    if "before" not in entry and "given" not in entry:
        return turns[refund.turn - 1].user == "yes" or (
            refund.turn > 1 and turns[refund.turn - 2].answer == "done"
        )
    same = "before" in entry or "same" in entry["given"]["order"]
    looks = [
        c for c in calls if c.tool == "look" and c.reply < refund.reply and (not same or c.id == refund.id)
    ]
    if "before" in entry or not looks:
        return bool(looks)
    if "result" in entry["require"]:
        return refund.n <= looks[-1].n
    return refund.n < 3 and looks[-1].turn == refund.turn


def traces_of(turns, calls):
    history = []
    return [spans_of(n, said, calls, history) for n, said in enumerate(turns, 1)]


def spans_of(turn, said, calls, history):
    """One turn's trace, with the agent's span first. Each prompt holds the history, which it extends."""
    history.append(message("user", text(said.user)))
    trace, shared, root = {"trace": f"t{turn}"}, {"gen_ai.conversation.id": "talk"}, f"agent{turn}"
    words = {
        "gen_ai.input.messages": [message("user", text(said.user))],
        "gen_ai.output.messages": [message("assistant", text(said.answer))],
    }
    spans = [agent(root, None, 1000 * turn, 1000 * turn + 999, extra=shared | words, **trace)]
    for reply in sorted({call.reply for call in calls if call.turn == turn}):
        own = [(f"call{n}", call) for n, call in enumerate(calls) if call.reply == reply]
        requests = [ask(call.tool, name, id=call.id, n=call.n) for name, call in own]
        start = 100 * reply + 1
        spans.append(
            chat(f"chat{reply}", root, start, start + 9, requests, history[:], extra=shared, **trace)
        )
        history.append(message("assistant", *requests))
        history += [answer(name, {"n": call.n}) for name, call in own]
        for place, (name, call) in enumerate(own):
            values = {
                "gen_ai.tool.call.arguments": {"id": call.id, "n": call.n},
                "gen_ai.tool.call.result": {"n": call.n},
            }
            spans.append(
                tool(name, root, start + 20 + place, start + 50, call.tool, name, shared | values, **trace)
            )
    end = 1000 * turn + 900
    last = chat(f"last{turn}", root, end, end + 9, [text(said.answer)], history[:], extra=shared, **trace)
    history.append(message("assistant", text(said.answer)))
    return [*spans, last]


def damaged(choose, spans):
    """A turn's spans after a loss that leaves a sign."""
    match choose.randrange(4):
        case 0:  # The agent's span, and any others but one.
            return choose.sample(spans[1:], choose.randint(1, len(spans) - 1))
        case 1:  # Calls that the model is seen to ask for.
            return [span for span in spans if not span.span_id.startswith("call") or choose.random() < 0.5]
        case 2:
            for span in spans:
                if choose.random() < 0.5:
                    span.attributes.pop("gen_ai.tool.call.result", None)
                    span.attributes.pop("gen_ai.input.messages", None)
    return spans


@pytest.mark.parametrize("seed", [0, 1, 2, 18, 20])
def test_verdicts_are_those_of_brute_force_and_no_loss_turns_one_round(seed):
    choose, outcomes = random.Random(seed), Counter()
    for _ in range(60):
        turns, calls = random_conversation(choose)
        (whole,) = runs(*(span for trace in traces_of(turns, calls) for span in trace))
        traces = traces_of(turns, calls)
        if len(traces) == 3 and turns[0] != turns[1] and choose.random() < 0.4:
            # Only the last turn's prompt betrays this loss.
            (lossy,) = runs(*traces[0], *traces[2])
        else:
            (lossy,) = runs(*(span for trace in traces for span in damaged(choose, trace)))
        for entry in (random_entry(choose) for _ in range(6)):
            case = case_with(entry)
            truth = "pass" if holds(entry, turns, calls, range(1, len(turns) + 1)) else "fail"
            assert check_run(case, whole).verdict == truth, (entry, turns, calls)
            verdict = check_run(case, lossy).verdict
            assert verdict in (truth, "inconclusive"), (entry, turns, calls, lossy.steps, lossy.gaps)
            outcomes[verdict] += 1
    assert min(outcomes[outcome] for outcome in ("pass", "fail", "inconclusive")) > 20
