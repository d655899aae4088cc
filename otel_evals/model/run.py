"""What an agent did, in terms that are the same for every framework."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, field

from otel_evals.telemetry.records import Span

if TYPE_CHECKING:
    import networkx as nx

Status = Literal["ok", "error", "requested"]
Evidence = Literal["tools", "arguments", "results", "input", "output", "model_calls", "tokens", "end"]
GapKind = Literal["no_end", "lost_parent", "cycle", "malformed", "conflict", "hidden_tools", "no_telemetry"]
UNNAMED_TOOL = "(unnamed)"
"""The name of a call that the telemetry shows, but does not name."""


class Gap(Struct, frozen=True, gc=False):
    """A sign that telemetry was lost. A run with a gap may lack any step."""

    kind: GapKind
    message: str
    span_id: str | None = None


class Invocation(Struct, gc=False):
    """One stretch of one agent's work."""

    agent: str | None
    span_id: str | None
    start: int
    end: int
    caller: int | None = None
    """Index in `Run.invocations` of the invocation that this one runs inside."""


class ModelCall(Struct, gc=False):
    span_id: str | None
    start: int
    end: int
    invocation: int = 0
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Step(Struct, eq=False):
    """One tool call, however many spans and logs record it. What was not recorded is None."""

    number: int
    """Its place in `Run.steps`, from 1."""
    tool: str
    arguments: Any
    result: Any
    status: Status
    agent: str | None
    span_id: str | None
    start: int
    end: int
    opened: int
    closed: int
    """`opened` and `closed` are `start` and `end` with clock ties settled: see `model.order`."""
    invocation: int = 0
    """Index in `Run.invocations`."""
    model_call: int | None = None
    """Index in `Run.model_call_list` of the model call that asked for it."""
    parent: "Step | None" = None
    """The nearest step whose span this one's descends from. It comes earlier in `Run.steps`."""
    exit_code: int | None = None
    error: str | None = None
    doubt: str | None = None
    """Why the step may not count, such as "was asked for but never seen to run". None if it surely does."""
    partial_arguments: bool = False
    """Some arguments may be missing or cut short; those present in a mapping are real."""
    partial_result: bool = False
    """The result was cut short."""

    def __repr__(self) -> str:
        return f"Step({self.number}, {self.tool!r}, {self.arguments!r}, status={self.status!r})"


class Run(Struct, kw_only=True, eq=False):
    """One invocation of an agent. What was not recorded is None, never empty or zero."""

    id: str
    trace_ids: Sequence[str] = ()
    label: str | None = None
    """The case that the telemetry says this run belongs to."""
    agent: str | None = None
    input: str | None = None
    later_inputs: Sequence[str] = ()
    """The user's messages after the first, in a conversation."""
    output: str | None = None
    steps: Sequence[Step] = ()
    """In start order."""
    invocations: Sequence[Invocation] = ()
    model_call_list: Sequence[ModelCall] = ()
    """The model calls, in start order."""
    partial_model_calls: bool = False
    """Some model calls are known to have no span, so `model_calls` is a lower bound."""
    gaps: Sequence[Gap] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    partial_tokens: bool = False
    """Some model calls recorded no usage, so the totals are lower bounds."""
    start: int | None = None
    end: int | None = None
    """For an incomplete run, the last moment seen."""
    concluded: int | None = None
    """When the outermost agent ended. Background work can make `end` later."""
    span_id: str | None = None
    """The span that stands for the whole run, in the trace `trace_ids[0]`."""
    failure: str | None = None
    """How the agent's process crashed or timed out, when otel-evals started it."""
    error: str | None = None
    """The recorded error that ended the agent before it answered."""
    dialects: Sequence[str] = ()
    settings: Mapping[Evidence, str] = field(default_factory=dict)
    """For each kind of evidence, how this run's producer is made to record it."""
    spans: Sequence[Span] = ()

    @property
    def complete(self) -> bool:
        return not self.gaps

    @property
    def model_calls(self) -> int | None:
        return len(self.model_call_list) or None

    def graph(self) -> "nx.DiGraph[str]":
        """The spans as a networkx graph with an edge from each parent to its children.

        Nodes are span ids. Each holds its `span` and, for a tool call, its `step`.
        """
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        steps = {step.span_id: step for step in self.steps}
        for span in self.spans:
            graph.add_node(span.span_id, span=span, step=steps.get(span.span_id))
        graph.add_edges_from((span.parent_id, span.span_id) for span in self.spans if span.parent_id in graph)
        return graph

    def __repr__(self) -> str:
        return f"Run({self.id!r}, agent={self.agent!r}, steps={len(self.steps)}, complete={self.complete})"
