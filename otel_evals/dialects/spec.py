"""Defines the types in which a convention is declared."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct, field

from otel_evals.model.run import Evidence

Role = Literal[
    "agent", "workflow", "model", "tool", "handoff", "tool_part", "not_run", "prompt", "reply", "other"
]
"""What a span or log record is.

workflow    groups agents, and is none itself
handoff     a call that passes the work to the agent it names
tool_part   more about a tool call that another span stands for
not_run     shaped like a tool call, but the request that it names was never executed
prompt      a log record that holds the user's message
reply       a log record that holds what the latest model call said
other       none of these, whatever a later convention would make of it
"""

Field = Literal[
    # Of tool calls, and `name` of agents too.
    "name",
    "call_id",
    "arguments",
    "result",
    "failed",
    "exit_code",
    # The tools that a script among a call's arguments calls in its turn.
    "inner_tools",
    # Of model calls and agents. `prompt` and `reply` hold messages; `answer` is an agent's bare result.
    "model",
    "response_id",
    "prompt",
    "reply",
    "answer",
    "finish",
    "input_tokens",
    "output_tokens",
    # Of model calls. Cached and reasoning tokens are added to the counts above where those leave them out.
    "total_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "cost",
    "provider",
    # A quick count of the results in `prompt`, which spares decoding it. 0 if it cannot tell.
    "result_count",
    "offered",
    "aside",
    # A system prompt that is recorded apart from the messages.
    "instructions",
    # A sign that the provider adds earlier messages, which the recorded prompt lacks.
    "kept_history",
    # Why a model call's messages may leave out a tool call.
    "omission",
    # Of any span. A change of `owner` starts an agent; `agent` only names one whose span is missing.
    "owner",
    "graph_node",
    "agent",
    "conversation",
    "label",
    # How many spans were merged into this one.
    "span_count",
]


class Marker(Struct, frozen=True):
    """The spans that have one role. Every condition must hold; values and names are globs."""

    role: Role
    when: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    """Attributes and their values, in any letter case. "*" asks only that the key be there."""
    lacks: tuple[str, ...] = ()
    span: str = "*"
    log: str | None = None
    """An event name. With it, the marker is for log records and not for spans."""
    naming: str | None = None
    """A regular expression whose group takes a name from the span's, when no attribute has one."""
    called: str | None = None
    """The name when nothing else gives one."""
    vague_finish: bool = False
    """The model's finish reason may be "stop" even when it asks for a tool."""
    runs_tools: bool = False
    """The model's client may run a whole tool loop in this span, which then has only the last call's tokens.

    A model span that did so has tool spans under it. An agent span has the calls among its messages.
    """
    failed: bool = False
    """The shape alone shows that the call failed."""
    calls_an_agent: bool = False
    """The span is a request to an agent on another service."""


class Source(Struct, frozen=True):
    """One place where a field may be. A plain string stands for `Source(key)`."""

    key: str
    """An attribute; "EVENT:KEY" for one of a span event. A key that ends in "." is an indexed list."""
    path: tuple[str | int, ...] = ()
    """Where the value lies inside the attribute's JSON."""
    read: Callable[[Any], Any] | None = None
    """Opens the producer's envelope. None from it sends the search on to the next source."""
    whole: bool = False
    """`read` is given all the attributes, for a value that is spread over several."""


Fields = Mapping[Field, tuple[str | Source, ...]]


class Dialect(Struct, frozen=True, kw_only=True, eq=False):
    """One convention. Several can speak on one span, and each field is resolved on its own."""

    name: str
    signs: tuple[str, ...] = ()
    """It speaks on a span with a key that starts with one of these ("" for any span)..."""
    scopes: tuple[str, ...] = ()
    """...or whose instrumentation scope does."""
    markers: tuple[Marker, ...] = ()
    kind_key: str | None = None
    """The key that gives a span's kind. Where it stands, no other key or name makes a span suspect."""
    tool: Fields = field(default_factory=dict)
    model: Fields = field(default_factory=dict)
    agent: Fields = field(default_factory=dict)
    common: Fields = field(default_factory=dict)
    settings: Mapping[Evidence, str] = field(default_factory=dict)
    """How a user makes this producer record each kind of evidence."""
    switches: Mapping[str, str | Callable[[str], str]] = field(default_factory=dict)
    """The environment variables that `run` sets for it. `{endpoint}` and `{protocol}` are filled in.

    A function is given the user's own value, or "", and returns the one to set.
    """
    hindrances: tuple[str, ...] = ()
    """The starts of the variables' names that `run` unsets, since they hide content or send it elsewhere."""
    profile: str | None = None
    """The coding agent that runs its tool calls, by its name in `coding.agents`."""
    rootless: bool = False
    """It sends no span that covers a whole run, so a last model reply marks the end."""
    omits_refusals: bool = False
    """It records nothing of a call that it refuses as invalid."""
    traces_tools: bool = False
    """Its agents give a span to every tool that they run."""
    records_hosted_tools: bool = False
    """Its recorded replies include the calls that the model's provider runs, such as a web search."""
    unrecorded_tools: tuple[str, ...] = ()
    """Tools that its model can always use, and whose use it does not record."""
    running_tokens: bool = False
    """An agent's token totals include those of its earlier invocations."""
    own_tokens: bool = False
    """An agent's token totals leave out those of the agents that it called."""


def content_setting(setting: str) -> dict[Evidence, str]:
    """Returns the settings of a producer that has one switch for all content."""
    return {"arguments": setting, "results": setting, "input": setting, "output": setting}
