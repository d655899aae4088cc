"""Reads Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.transcripts.transcript import (
    Transcript,
    TranscriptCall,
    TranscriptReply,
    TranscriptUsage,
    result_of,
    text_of,
)

NAME = "ATIF"
TYPICAL_KEYS = "schema_version step_id source_call_id function_name final_metrics"
ONE_PER_FILE = False

_CLOSING_TOOLS = ("finish", "submit", "mark_task_complete")
_KEYSTROKES = "bash_command"
_AS_TEXT = "a step has an observation, but its action is text that is not read as a tool call"


def recognises(document: Json) -> bool:
    return str(document.get("schema_version")).startswith("ATIF") and isinstance(document.get("steps"), list)


def read(documents: Iterable[Any], depth: int = 10) -> Transcript:
    (document,) = documents
    name = fields.at(document, "agent", "name")
    own_id = first(document, "trajectory_id", "session_id")
    transcript = Transcript(name if isinstance(name, str) and name else "agent", str(own_id or ""))
    transcript.offered = fields.at(document, "agent", "tool_definitions")
    transcript.continued_in = _file_name(document.get("continued_trajectory_ref"))
    model = fields.at(document, "agent", "model_name")
    transcript.read_each(document["steps"], lambda step: _add_step(transcript, step, model), "a step")
    embedded = document.get("subagent_trajectories")
    for child in embedded if isinstance(embedded, list) and depth else ():
        if isinstance(child, dict) and isinstance(child.get("steps"), list):
            transcript.subagents.append(read([child], depth - 1))
    _close(transcript)
    return transcript


def _file_name(path: Any) -> str:
    return PureWindowsPath(path).name if isinstance(path, str) else ""


def _add_step(transcript: Transcript, step: Json, default_model: Any) -> None:
    source, text = step.get("source"), text_of(step.get("message"))
    time = fields.instant(step.get("timestamp"), "`timestamp`")
    results = fields.objects(fields.at(step, "observation", "results"), "the observation")
    if step.get("is_copied_context"):
        transcript.has_earlier_turns = True
    elif source == "agent":
        reply = transcript.add_reply(time, fields.text(step.get("model_name") or default_model, "the model"))
        reply.text, reply.usage = text, _usage(fields.mapping(step.get("metrics"), "`metrics`"))
        _add_calls(transcript, reply, step, results)
    elif step.get("tool_calls"):
        raise ValueError("it has tool calls, but its source is not `agent`")
    elif source == "user":
        transcript.add_user_message(text, time)
    elif source == "system":
        transcript.add_context("\n".join([text, *(text_of(result.get("content")) for result in results)]))
        transcript.expected_subagents += [
            (transcript.turn, ids) for one in results for ids in _subagents(one)
        ]
    else:
        raise ValueError("its source is not `system`, `user` or `agent`")


def _add_calls(transcript: Transcript, reply: TranscriptReply, step: Json, results: list[Json]) -> None:
    for record in fields.objects(step.get("tool_calls"), "`tool_calls`") or _typed_commands(reply.text):
        call_id, name = (
            fields.text(record.get(key), f"`{key}`") for key in ("tool_call_id", "function_name")
        )
        call = transcript.add_call(reply, TranscriptCall(call_id, name, record.get("arguments")))
        call.runs_alone = name == _KEYSTROKES
    for result in results:
        content = None if result.get("content") is None else result_of(result["content"])
        if call_id := fields.text(result.get("source_call_id"), "`source_call_id`"):
            failed = _has_failed(content, result, step if len(results) == 1 else {})
            answered = transcript.add_result(call_id, content, failed=failed)
        else:
            answered = _add_shared_result(transcript, reply, content, is_only=len(results) == 1)
        if answered and (subagents := _subagents(result)):
            answered.starts_agent, answered.agent_ids = True, [one for ids in subagents for one in ids]


def _add_shared_result(
    transcript: Transcript, reply: TranscriptReply, content: Any, *, is_only: bool
) -> TranscriptCall | None:
    """Adds a result that names no call. Terminus's one screen is the last of its commands' result."""
    waiting = [call for call in reply.calls if not call.is_done]
    if not reply.calls and not _is_a_terminus_reply(reply.text, content):
        transcript.add_gap(_AS_TEXT)
    if not waiting:
        return None
    for call in waiting if is_only else ():
        call.finish(None)
    commands = [call for call in waiting if call.name not in _CLOSING_TOOLS] or waiting
    call = commands[-1] if is_only else waiting[0]
    call.finish(content, failed=_has_failed(content))
    return call


def _has_failed(content: Any, *holders: Json) -> bool:
    flags = (
        fields.at(holder, "extra", key) for holder in holders for key in ("is_error", "tool_result_is_error")
    )
    flag = next((flag for flag in flags if isinstance(flag, bool)), None)
    return isinstance(content, str) and content.startswith("Error") if flag is None else flag


def _plan(text: str) -> Json:
    """Returns the JSON object in which Terminus lists its commands, where they are not `tool_calls`."""
    plan = fields.from_json_text(text[text.find("{") : text.rfind("}") + 1])
    return plan if isinstance(fields.at(plan, "commands"), list) else {}


def _typed_commands(text: str) -> list[Json]:
    commands = fields.objects(_plan(text).get("commands"), "`commands`") if '"keystrokes"' in text else []
    return [{"function_name": _KEYSTROKES, "arguments": command} for command in commands]


def _is_a_terminus_reply(text: str, content: Any) -> bool:
    """Returns whether Terminus showed the screen after a reply with no command that it could run."""
    preambles = ("New Terminal Output", "Current Terminal Screen", "Current terminal state")
    was_refused = str(content).startswith("Previous response had parsing errors")
    return was_refused or (
        "keystrokes" not in text and (bool(_plan(text)) or str(content).startswith(preambles))
    )


def _subagents(result: Json) -> list[list[str]]:
    """Returns the names under which each sub-agent's trajectory may be found."""
    return [
        [
            name
            for name in (_file_name(ref.get("trajectory_path")), first(ref, "trajectory_id", "session_id"))
            if isinstance(name, str) and name
        ]
        for ref in fields.objects(result.get("subagent_trajectory_ref"), "`subagent_trajectory_ref`")
    ]


def _close(transcript: Transcript) -> None:
    """Finishes the call that ends the run, which gets no observation."""
    replies = transcript.turns[-1].replies if transcript.turns else []
    for call in replies[-1].calls if replies else ():
        if call.name in _CLOSING_TOOLS:
            call.is_done = True
            transcript.turn.answer = text_of(fields.at(call.arguments, "message")) or replies[-1].text or None
    transcript.is_finished = all(call.is_done for call in replies[-1].calls) if replies else True


def _usage(metrics: Json) -> TranscriptUsage | None:
    keys = ("prompt_tokens", "completion_tokens", "cached_tokens")
    given, output, cached = (fields.count(metrics.get(key), f"`{key}`") for key in keys)
    cost = metrics.get("cost_usd")
    return (
        TranscriptUsage(given, output, cached, cost=cost if type(cost) is float else None)
        if given or output
        else None
    )
