"""Recognises the tool names and texts to which frameworks give a meaning of their own."""

import re
from typing import Any

from otel_evals.dialects.values import PLACEHOLDERS
from otel_evals.model.lazy_regex import lazy_regex

MASKED_NAMES = PLACEHOLDERS | {"****", "REDACTED"}
NO_NAMES = MASKED_NAMES | {"execute_tool", "tool", "unknown", "unknown_tool", "running"}
"""What a span gives for its tool's name when that is missing or masked."""
_HANDOFF = "transfer_to_"
_REFUSAL = lazy_regex(r"(?:an )?error\b", re.IGNORECASE)
_CALL_AS_TEXT = lazy_regex(
    r"^[*# ]{0,4}Action(?: \d+)?\*{0,2}:"  # ReAct.
    r"(?:.*\n\W{0,8}(?:(?:Action )?Input|Observation)|\s{0,8}(?:```|\{|\w+[\[(]))"
    r"|\"action_input\"\s*:"  # LangChain's JSON agents.
    r"|\{\s*\"(?:name|tool|tool_name|function)\":\s*\"[\w.-]+\",\s*"  # Llama 3, and JSON prompts.
    r"\"(?:parameters|arguments|args|tool_input|tool_args)\":"
    r"|^(?i:tool[ _]call|function[ _]call|tool|function): *[\w.-]+[({]"
    r"|<(?:tool_call|tool_use|tool_code|tool_name|function_calls?|function=|invoke name=)"  # Chat templates.
    r"|<[|\uff5c]tool.call|\bto=functions\."  # DeepSeek's and Kimi's, and gpt-oss's.
    r"|\[TOOL_CALLS\]|<\|python_tag\|>|```tool_(?:code|call)",
    re.MULTILINE,
)
RESULT_HEADING = (
    r"Observation(?: \d+)?:|(?i:(?:[<\[]|```)(?:tool|function)_(?:response|result|output)"
    r"|(?:tool|function)(?: call)? (?:response|result|output)s?:)"
)
"""How a loop without native tool calling starts the text in which it gives the model a result."""
_RESULT_AS_TEXT = lazy_regex(rf"^ {{0,8}}(?:{RESULT_HEADING})", re.MULTILINE)


def handoff_tool(agent: Any) -> str:
    """Returns the tool that a model calls to hand over to `agent`, as the OpenAI Agents SDK names it."""
    name = str(agent).lower().removeprefix("handoff_to_")  # OpenInference for JavaScript adds that.
    return _HANDOFF + re.sub(r"[^a-z0-9]", "_", name)


def is_handoff(tool: str) -> bool:
    """Returns whether the tool passes the work to another agent. AutoGen also hands it to the user."""
    return tool.startswith(_HANDOFF) and not re.search("user|human", tool)


def gives_the_answer(tool: str) -> bool:
    """Returns whether the tool only carries the answer, as in smolagents and Pydantic AI."""
    return tool == "final_answer" or tool.startswith("final_result")


def is_class_of(name: str, tool: str) -> bool:
    """Returns whether a span is named after the class that implements the tool, as in RefundTool._run."""
    owner, _, method = name.rpartition(".")
    is_entry = method.lstrip("_").removeprefix("a") in ("run", "call", "invoke", "execute")
    return is_entry and _stem(owner) == _stem(tool)


def _stem(name: str) -> str:
    return name.replace("_", "").lower().removesuffix("tool")


def is_refusal(result: Any) -> bool:
    """Returns whether this is what a framework tells the model about a call that it would not start."""
    return isinstance(result, str) and _REFUSAL.match(result) is not None


def spells_a_call(text: str) -> bool:
    """Returns whether a reply asks for a tool in its text, as models do without native tool calling."""
    return _CALL_AS_TEXT.search(text) is not None


def spells_a_result(text: str) -> bool:
    """Returns whether a message gives the model a tool's result as text."""
    return _RESULT_AS_TEXT.search(text) is not None
