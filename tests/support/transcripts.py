"""Small transcripts in each agent's own format, and the runs that are read from them."""

import itertools
import json
from datetime import UTC, datetime

from otel_evals import read_runs

SESSION = "0b0b0b0b-1111-4222-8333-444444444444"
_seconds = itertools.count(1_790_000_000)
_ids = itertools.count(1)


def now():
    return datetime.fromtimestamp(next(_seconds), UTC).isoformat()


def save(path, records):
    """Writes a list as JSON Lines where the name asks for that, and anything else as one document."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = records if path.suffix == ".jsonl" else [records]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return path


def run_in(path, records=None):
    (run,) = read_runs(path if records is None else save(path, records))
    return run


def outline(run):
    return [(step.turn, step.tool, step.status) for step in run.steps]


def gaps(run):
    return [(gap.turn, gap.message) for gap in run.gaps]


def claude_line(kind, **fields):
    return {"type": kind, "sessionId": SESSION, "uuid": f"u{next(_ids)}", "timestamp": now(), **fields}


def said(content, **fields):
    return claude_line("user", message={"role": "user", "content": content}, **fields)


def block(content, reply=None, output_tokens=20, model="claude-x", **fields):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": output_tokens}
    message = {"id": reply or f"msg{next(_ids)}", "model": model, "content": [content], "usage": usage}
    return claude_line("assistant", message=message, **fields)


def answered(text, **fields):
    return block({"type": "text", "text": text}, **fields)


def asked(call_id, name, arguments=None, **fields):
    return block({"type": "tool_use", "id": call_id, "name": name, "input": arguments or {}}, **fields)


def returned(call_id, content="ok", error=False, **fields):
    result = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": error}
    return said([result], **fields)


def used(name, arguments=None, content="ok", error=False, **fields):
    call_id = f"toolu_{next(_ids)}"
    return [asked(call_id, name, arguments, **fields), returned(call_id, content, error, **fields)]


def edited(**fields):
    return used("Edit", {"file_path": "/shop/cart.py", "old_string": "a", "new_string": "b"}, **fields)


def ran_tests(**fields):
    return used("Bash", {"command": "pytest"}, "=== 3 passed in 0.1s ===", **fields)
