"""Reads the OpenTelemetry GenAI conventions, from 1.26 on."""

from typing import Any

from otel_evals.dialects.events import PROMPT_EVENTS, REPLY_EVENTS, event_messages
from otel_evals.dialects.history import read_backwards
from otel_evals.dialects.messages import read_messages, text_message
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.special_tools import handoff_tool
from otel_evals.dialects.values import at, is_cut_json, parsed, recorded, tool_message_content
from otel_evals.telemetry.records import Attributes

OPERATION = "gen_ai.operation.name"
NAME = "OpenTelemetry GenAI"
_KIND = "gen_ai.span.kind"
_TEXT, _CALLS = "gen_ai.response.text", "gen_ai.response.tool_calls"
_BESIDE_A_COMPLETION = frozenset({"toolCalls", "tool_calls", "rawRequest"})
_CAPTURE = (
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY "
    "(true for instrumentations of GenAI 1.36 or older, which also need a log exporter)"
)
_NO_CHAT = (
    "*embed*",
    "*rerank*",
    "*speech*",
    "*transcri*",
    "*whisper*",
    "tts*",
    "*-tts*",
    "stt*",
    "*moderat*",
)
"""The operations and models that do something other than continue a conversation."""
_ALWAYS_STOP = ("ollama", "*gemini*", "*vertex*", "google*", "gcp.*")
"""The providers whose finish reason is "stop" even when the reply asks for a tool."""
_TOOL_NAMING = r"(?:execute_tool |(?:\S+\.)?tool(?:_call)?\.|\w*tool: ?)?(\S+).*"
_CALLING = ("tool_call", "tool.execute", "call_tool")
"""The operations that producers write in place of execute_tool."""


def prompt_or_text(value: Any) -> Any:
    """Returns the value as messages, taking anything else for the words of the user."""
    if is_cut_json(value):
        return None
    if read_backwards(value):
        return value
    # A whole request to OpenAI's Responses API.
    asked = at(value, "input")
    if asked is None and at(value, "tools") is not None:
        return None  # n8n describes the agent and its tools here.
    return asked if read_messages(asked, "user") else text_message(asked or value, "user")


def reply_or_text(value: Any) -> Any:
    """Returns the value as messages, taking anything else for the words of the model."""
    if is_cut_json(value):
        return None
    whole = parsed(value)
    # A gateway's envelope, such as OpenRouter's, has the text beside the calls.
    if type(whole) is dict and "completion" in whole and not _BESIDE_A_COMPLETION.isdisjoint(whole):
        calls = whole.get("toolCalls") or whole.get("tool_calls")
        return {"role": "assistant", "content": whole["completion"], "tool_calls": calls}
    return whole if read_messages(whole, "assistant") else text_message(value, "assistant")


def _result_count(values: Attributes) -> int:
    messages = values["gen_ai.input.messages"]
    return messages.count('"tool_call_response"') if type(messages) is str else 0


def _text_and_calls(values: Attributes) -> Any:
    """Returns a reply that Sentry spreads over two keys. Others list only the tools' names, or count them."""
    text, calls = recorded(values.get(_TEXT)), parsed(values.get(_CALLS))
    texts = parsed(text)
    if isinstance(texts, list) and all(isinstance(one, str) for one in texts):
        text = "".join(texts)
    if isinstance(calls, list) and calls and all(isinstance(call, dict) for call in calls):
        # Sentry lists each call of a Gemini stream twice.
        distinct = {(str(call.get("id") or n), str(call.get("name"))): call for n, call in enumerate(calls)}
        return {"role": "assistant", "tool_calls": [*distinct.values()]}
    return reply_or_text(text) if text and calls in (None, 0, []) else None


def _plain_output(values: Attributes) -> Any:
    """Returns the reply under `output`, if `input` holds messages. Pipecat shows its calls only in those."""
    output = recorded(values["output"])
    if not (isinstance(output, str) and read_backwards(values.get("input"))):
        return None
    return output if output.startswith(("{", "[")) else text_message(output, "assistant")


def _usage(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


_PROMPT = (
    "gen_ai.input.messages",
    "gen_ai.input.messages.",
    Source(PROMPT_EVENTS, read=event_messages),
    Source("gen_ai.content.prompt:gen_ai.prompt", read=prompt_or_text),
    Source("gen_ai.prompt", read=prompt_or_text),
    "gen_ai.prompt.",
    "gen_ai.request.messages",  # Sentry
)
_REPLY: tuple[str | Source, ...] = (
    "gen_ai.output.messages",
    "gen_ai.output.messages.",
    Source(REPLY_EVENTS, read=event_messages),
    Source("gen_ai.content.completion:gen_ai.completion", read=reply_or_text),
    Source("gen_ai.completion", read=reply_or_text),
    "gen_ai.completion.",
    # any-agent's key.
    Source("gen_ai.output", read=reply_or_text),
    *(Source(key, read=_text_and_calls, whole=True) for key in (_TEXT, _CALLS)),
)
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")


def _capturing(own: str) -> str:
    """Keeps the user's own word for "on", since instrumentations disagree on it."""
    return own if own.lower() in ("true", "span_only", "event_only", "span_and_event") else "SPAN_ONLY"


DIALECT = Dialect(
    name=NAME,
    signs=("gen_ai.",),
    markers=(
        # ADK's ports sum up parallel calls, each of which has a span of its own.
        Marker("other", span="execute_tool (merged*"),
        # A total of the model calls before it, such as OpenClaw's.
        Marker("other", span="*.model.usage"),
        Marker("tool", {OPERATION: "execute_tool"}, naming=_TOOL_NAMING),
        Marker("tool", {OPERATION: _CALLING, "gen_ai.tool.name": "*"}),
        Marker("tool", {OPERATION: _CALLING}, span="*tool[.:]*", naming=_TOOL_NAMING),
        Marker("tool", {OPERATION: _CALLING}, span="*tool_call.*", naming=_TOOL_NAMING),
        Marker("tool", {"gen_ai.handoff.to_agent": "*"}),
        Marker("model", {OPERATION: "generate_content"}, vague_finish=True),
        *(
            Marker("model", {OPERATION: "chat", key: _ALWAYS_STOP}, vague_finish=True)
            for key in ("gen_ai.provider.name", "gen_ai.system")
        ),
        Marker("model", {OPERATION: ("chat", "text_completion", "call_llm")}),
        Marker("agent", {OPERATION: "invoke_agent"}, naming=r"invoke_agent (.+)"),
        Marker("workflow", {OPERATION: "invoke_workflow"}, naming=r"invoke_workflow (.+)"),
        Marker("other", {OPERATION: ("create_agent", "retrieval", "fetch_response", "plan", *_NO_CHAT)}),
        Marker("other", {OPERATION: ("*image*", "*video*", "*audio*", "synthes*")}),
        # Future AGI's traceAI and Alibaba's LoongSuite give a kind, with or without an operation.
        Marker("tool", {_KIND: "TOOL"}, lacks=(OPERATION,), naming=_TOOL_NAMING),
        Marker("agent", {_KIND: "AGENT"}, lacks=(OPERATION,), naming=r"(?:invoke_agent )?(.+)"),
    ),
    tool={
        "name": ("gen_ai.tool.name", Source("gen_ai.handoff.to_agent", read=handoff_tool)),
        "call_id": ("gen_ai.tool.call.id", "gen_ai.tool.call_id"),
        "arguments": (
            *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.arguments"),
            *("gen_ai.tool.input", "gen_ai.tool.call.input"),
            Source("gen_ai.input.messages", read=tool_message_content),
        ),
        "result": (
            *("gen_ai.tool.call.result", "gen_ai.tool.output", "gen_ai.output"),
            *("gen_ai.tool.result", "gen_ai.tool.call.output"),
            Source("gen_ai.output.messages", read=tool_message_content),
        ),
    },
    model={
        "model": ("gen_ai.response.model", "gen_ai.request.model"),
        "response_id": ("gen_ai.response.id",),
        "prompt": (*_PROMPT, "input"),
        "reply": (*_REPLY, Source("output", read=_plain_output, whole=True)),
        "finish": (
            "gen_ai.response.finish_reasons",
            "gen_ai.choice:finish_reason",
            # Semantic Kernel's key, and that of Anthropic's own SDK.
            "gen_ai.response.finish_reason",
            "anthropic.message.stop_reason",
        ),
        "input_tokens": _INPUT_TOKENS,
        "output_tokens": _OUTPUT_TOKENS,
        "total_tokens": (*_usage("total_tokens"), "llm.usage.total_tokens"),
        # The later names are OpenLLMetry's, Pydantic AI's, Sentry's and Langtrace's.
        "cached_tokens": _usage(
            "cache_read.input_tokens",
            "cache_read_input_tokens",
            "details.cache_read_tokens",
            "input_tokens.cached",
            "cached_tokens",
            "cached_input_tokens",
            "cache_read_tokens",
        ),
        "cache_write_tokens": _usage(
            "cache_write.input_tokens",
            "cache_creation.input_tokens",
            "cache_creation_input_tokens",
            "cache_write_input_tokens",
            "details.cache_write_tokens",
            "cache_write_tokens",
            "cache_creation_tokens",
        ),
        "reasoning_tokens": _usage(
            "reasoning.output_tokens", "reasoning_tokens", "output_tokens.reasoning", "thoughts_tokens"
        ),
        # OpenLIT's key, LiteLLM's and Pydantic AI's.
        "cost": ("gen_ai.usage.cost", "gen_ai.cost.total_cost", "operation.cost"),
        "provider": ("gen_ai.provider.name", "gen_ai.system"),
        "result_count": (Source("gen_ai.input.messages", read=_result_count, whole=True),),
        "offered": ("gen_ai.tool.definitions", "gen_ai.request.tools"),
    },
    agent={
        "name": ("gen_ai.agent.name", "gen_ai.workflow.name"),
        "prompt": _PROMPT,
        "reply": _REPLY,
        "input_tokens": _INPUT_TOKENS,
        "output_tokens": _OUTPUT_TOKENS,
        "offered": ("gen_ai.tool.definitions",),
    },
    common={"agent": ("gen_ai.agent.name",), "conversation": ("gen_ai.conversation.id",)},
    settings=content_setting(_CAPTURE),
    switches={"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": _capturing},
)

OFFICIAL = Dialect(name=NAME, scopes=("opentelemetry.instrumentation.genai.",), records_hosted_tools=True)

UNMARKED = Dialect(
    name=NAME,
    signs=("",),
    # Before 1.37 the operation could be left out, and an SDK over its attribute limit may evict it.
    markers=(
        Marker("tool", span="execute_tool *", naming=_TOOL_NAMING),
        # A model's span may name the tool that it asked for.
        Marker("model", {"gen_ai.tool.name": "*", "gen_ai.response.finish_reasons": "*"}, lacks=(OPERATION,)),
        Marker("tool", {"gen_ai.tool.name": "*"}, lacks=(OPERATION,)),
        Marker("agent", span="invoke_agent *", lacks=(OPERATION,), naming=r"invoke_agent (.+)"),
        Marker("other", span="*[Ee]mbed*"),
        Marker("other", {"gen_ai.request.model": _NO_CHAT}),
        *(
            Marker("model", {key: "*"}, lacks=(OPERATION,))
            for key in ("gen_ai.request.model", *_OUTPUT_TOKENS)
        ),
        # Operations are an open set, and gateways use their own words, such as acompletion.
        *(
            Marker("model", {"gen_ai.request.model": "*", key: "*"})
            for key in ("gen_ai.output.messages", *_OUTPUT_TOKENS)
        ),
    ),
    tool={"exit_code": ("process.exit.code",)},
    common={
        "label": ("test.case.name",),
        # The Collector's span pruning processor, and Elastic's span compression.
        "span_count": ("aggregation.span_count", "span.composite.count", "elastic.span.composite.count"),
    },
    settings={
        "tools": f"wrap each tool call in an execute_tool span, or {_CAPTURE}",
        "model_calls": "instrument the model client, so that each call has a span",
        "tokens": "instrument the model client and, when streaming, ask the API to include usage",
        "end": "let the agent flush its spans before it exits, and give every file of the run",
    },
)
