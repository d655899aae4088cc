"""Conversations as message lists, from a short notation.

Texts alternate between the user and the agent. A call is `(tool, arguments, result)`.
"""

import itertools
import json
import tempfile
from pathlib import Path

from otel_evals import read_runs

_ids = itertools.count(1)


def chat_document(*script):
    messages, roles = [], itertools.cycle(["user", "assistant"])
    for item in script:
        if isinstance(item, str):
            messages.append({"role": next(roles), "content": item})
            continue
        tool, arguments, result = item
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": f"call{len(messages)}", "type": "function", "function": function}
        content = result if isinstance(result, str) else json.dumps(result)
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return {"id": f"chat{next(_ids)}", "messages": messages}


def write_chats(path, scripts):
    path.write_text("".join(json.dumps(chat_document(*one)) + "\n" for one in scripts), encoding="utf-8")
    return path


def chat_runs(scripts):
    """The runs that the product reads from these scripts, in order."""
    with tempfile.TemporaryDirectory() as folder:
        runs = read_runs(write_chats(Path(folder) / "chats.jsonl", scripts))
        return sorted(runs, key=lambda run: int(run.id.removeprefix("chat")))


def chat_run(*script):
    return chat_runs([script])[0]
