"""Defines the types that describe what an agent did, in terms that are the same for every framework."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from otel_evals.model.attempt import AttemptRecord
from otel_evals.model.masks import text_has_masks
from otel_evals.model.order import next_steps
from otel_evals.model.prefix import Prefix
from otel_evals.telemetry.losses import Loss
from otel_evals.telemetry.records import Span

if TYPE_CHECKING:
    import networkx as nx

Status = Literal["ok", "error", "requested"]
Evidence = Literal["tools", "arguments", "results", "input", "output", "model_calls", "tokens", "end"]
GapKind = Literal[
    "no_end", "lost_parent", "lost_turn", "cycle", "malformed", "conflict", "hidden_tools", "no_telemetry"
]
UNNAMED_TOOL = "(unnamed)"
"""The name of a call that the telemetry shows, but does not name."""
_turn_of = attrgetter("turn")


class Gap(Struct, frozen=True, gc=False):
    """A sign that telemetry was lost. A run with a gap may lack any step."""

    kind: GapKind
    message: str
    span_id: str | None = None
    turn: int | None = None
    """The one turn of a conversation that it affects, or None if it may affect any."""


class Crash(Struct, frozen=True, gc=False):
    """How an agent came to an end that fails its run."""

    reason: str
    """One line in our own words, such as "the agent exited with code 1"."""
    stderr: str | None = None
    """The end of what its process wrote to standard error."""

    def __str__(self) -> str:
        return f"{self.reason}\n{self.stderr}" if self.stderr else self.reason


class Invocation(Struct, gc=False):
    """One stretch of one agent's work."""

    agent: str | None
    span_id: str | None
    start: int
    end: int
    caller: int | None = None
    """Index in `Run.invocations` of the invocation that this one runs inside."""


class ModelCall(Struct, gc=False):
    """One request to a model, with its reply."""

    span_id: str | None
    start: int
    end: int
    invocation: int = 0
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    turn: int = 1
    provider: str | None = None
    """As the telemetry spells it, such as "openai" or "aws.bedrock"."""
    cost: float | None = None
    """In US dollars, where the telemetry records it."""
    cached_tokens: int | None = None
    """Those of `input_tokens` that were read from the provider's cache."""
    cache_write_tokens: int | None = None
    """Those of `input_tokens` that were written to the provider's cache."""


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
    result_is_partial: bool | None = False
    """None for a text that has not been searched for marks yet. Read it through `partial_result`."""
    profile: str | None = None
    """The agent whose habits apply: the one that its dialect names, or else the run's outermost."""
    masked: bool = False
    """Inside the arguments or the result, a mark stands for something hidden or cut: see `model.masks`."""
    turn: int = 1
    """The number of the turn that it belongs to."""
    logged: bool = False
    """It is a coding agent's call, and a log record describes it."""

    @property
    def partial_result(self) -> bool:
        """Whether the result was cut short or partly hidden. Most long results are never asked about."""
        if self.result_is_partial is None:
            self.result_is_partial = isinstance(self.result, str) and text_has_masks(self.result)
        return self.result_is_partial

    def __repr__(self) -> str:
        return f"Step({self.number}, {self.tool!r}, {self.arguments!r}, status={self.status!r})"


class Turn(Struct, frozen=True, gc=False):
    """One message of the user, and the agent's work up to its answer. What was not recorded is None."""

    number: int
    """Its place in `Run.turns`, from 1."""
    input: str | None = None
    output: str | None = None
    error: str | None = None
    """The recorded error that ended the turn before the agent answered."""
    added_inputs: Sequence[str] = ()
    """Further messages from the user's side that came before the answer."""
    closing: bool = False
    """The user had the last word: no work followed this message."""
    start: int | None = None
    end: int | None = None
    idle: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    partial_tokens: bool = False
    span_id: str | None = None
    spans: Sequence[Span] = ()

    @property
    def user_messages(self) -> list[str]:
        """Returns every recorded message from the user's side, in order."""
        return [text for text in (self.input, *self.added_inputs) if text is not None]

    def __repr__(self) -> str:
        return f"Turn({self.number}, input={self.input!r}, output={self.output!r})"


class Memory(Struct, frozen=True, kw_only=True):
    """What came before a run. Rules may use it as earlier evidence, but never judge or count it.

    Turns and steps that only a prompt's history shows are numbered up to 0, and have no times.
    """

    turns: Sequence[Turn] = ()
    steps: Sequence[Step] = ()
    """In order. Each is before every step of the run, by `model.order`."""
    system_prompts: Sequence[str] = ()
    """Each distinct system prompt that the run's model calls recorded."""
    partial: bool = False
    """The conversation has earlier turns or steps that neither the run nor this memory shows."""


class Offer(Struct, frozen=True, gc=False):
    """The tools that one span records as offered to a model."""

    span_id: str
    tools: Mapping[str, dict[str, Any] | None]
    """Each tool's name, with the JSON Schema of its parameters if that was recorded."""
    partial: bool = False
    """More tools may have been offered than it lists."""


class Recall:
    """Computes a run's memory when it is first asked for, since that means decoding whole prompts."""

    __slots__ = ("_source",)

    def __init__(self, source: Memory | Callable[[], Memory]) -> None:
        self._source = source

    def __call__(self) -> Memory:
        if not isinstance(self._source, Memory):
            self._source = self._source()
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        return Recall, (self(),)


class Run(Struct, kw_only=True, eq=False):
    """An agent's work on one turn, or on a conversation of several. What was not recorded is None."""

    id: str
    trace_ids: Sequence[str] = ()
    label: str | None = None
    """The case that the telemetry says this run belongs to."""
    agent: str | None = None
    input: str | None = None
    """The user's first message."""
    output: str | None = None
    """The answer of the last turn."""
    conversation: Sequence[Turn] = ()
    """The turns, or nothing when the run's own fields describe its only one. Read `turns` instead."""
    recall: Recall = Recall(Memory())
    """Read `memory` instead."""
    whole: "Run | None" = None
    """For one turn of a conversation, as `of_turn` gives it, the run that has all the turns."""
    steps: Sequence[Step] = ()
    """Turn by turn, in start order."""
    invocations: Sequence[Invocation] = ()
    model_call_list: Sequence[ModelCall] = ()
    """Turn by turn, in start order."""
    partial_model_calls: bool = False
    """Some model calls are known to have no span, so `model_calls` is a lower bound."""
    gaps: Sequence[Gap] = ()
    unrecorded_tools: Sequence[str] = ()
    """Tools that the model could use without leaving a step, such as a provider's own. "*" is any tool."""
    read_offers: Callable[[Sequence[Span]], Iterator[Offer]] | None = None
    """Call `offers` instead."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    partial_tokens: bool = False
    """Some model calls recorded no usage, so the totals are lower bounds."""
    start: int | None = None
    end: int | None = None
    """For an incomplete run, the last moment seen."""
    concluded: int | None = None
    """When the outermost agent ended. Background work can make `end` later."""
    idle: int = 0
    """The nanoseconds between `start` and `end` in which the agent waited for the user."""
    span_id: str | None = None
    """The span that stands for the whole run, in the trace `trace_ids[0]`."""
    crash: Crash | None = None
    """How the agent's process crashed or timed out, when otel-evals started it."""
    attempt: AttemptRecord | None = None
    """What else `otel-evals run` saw, when it started the agent."""
    error: str | None = None
    """The recorded error that ended the last turn before the agent answered."""
    dialects: Sequence[str] = ()
    settings: Mapping[Evidence, str] = field(default_factory=dict)
    """For each kind of evidence, how this run's producer is made to record it."""
    spans: Sequence[Span] = ()
    losses: Sequence[Loss] = ()
    """What was lost from the files that `read_runs` found it in. Checking the run counts them."""

    @property
    def complete(self) -> bool:
        """Says whether nothing shows that telemetry was lost."""
        return not self.gaps

    @property
    def failure(self) -> str | None:
        """Returns `crash` as text."""
        return None if self.crash is None else str(self.crash)

    @property
    def model_calls(self) -> int | None:
        """Returns the number of model calls, or None if none was recorded."""
        return len(self.model_call_list) or None

    @property
    def duration(self) -> int | None:
        """Returns the nanoseconds that the agent took, without the time that it waited for the user."""
        return None if self.start is None or self.end is None else self.end - self.start - self.idle

    @property
    def turns(self) -> Sequence[Turn]:
        """Returns the turns in order. There is always at least one."""
        return self.conversation or (
            Turn(
                number=1,
                input=self.input,
                output=self.output,
                error=self.error,
                start=self.start,
                end=self.end,
                idle=self.idle,
                input_tokens=self.input_tokens,
                output_tokens=self.output_tokens,
                partial_tokens=self.partial_tokens,
                span_id=self.span_id,
                spans=self.spans,
            ),
        )

    @property
    def last_turn(self) -> Turn:
        """Returns the last turn that is not just the user's closing message."""
        turns = self.turns
        return next((turn for turn in reversed(turns) if not turn.closing), turns[-1])

    @property
    def user_messages(self) -> list[str]:
        """Returns every recorded message from the user's side, in order."""
        return [text for turn in self.turns for text in turn.user_messages]

    @property
    def memory(self) -> Memory:
        """Returns what the run remembers of the time before it."""
        return self.recall()

    def offers(self) -> Iterator[Offer]:
        """Yields each record of the tools that a model was offered. It is decoded only when reached."""
        return self.read_offers(self.spans) if self.read_offers else iter(())

    def set_input(self, text: str | None) -> None:
        """Replaces the user's first message, in the run and in its first turn."""
        self.input = text
        if self.conversation:
            self.conversation = [replace(self.conversation[0], input=text), *self.conversation[1:]]

    def set_output(self, text: str | None) -> None:
        """Replaces the answer, in the run and in its last turn."""
        self.output, last = text, self.last_turn
        self.conversation = [
            replace(turn, output=text) if turn is last else turn for turn in self.conversation
        ]

    def of_turn(self, turn: Turn) -> "Run":
        """Returns one of `turns` as a run that remembers the earlier ones.

        Steps and turns keep their numbers, and indexes still refer to the whole run's lists.
        """
        if len(self.conversation) < 2:
            return self
        is_last = turn.number == self.last_turn.number
        return replace(
            self,
            input=turn.input,
            output=turn.output,
            conversation=(turn,),
            recall=Recall(lambda: self._memory_before(turn.number)),
            whole=self,
            steps=_in_turn(self.steps, turn.number),
            model_call_list=_in_turn(self.model_call_list, turn.number),
            gaps=[gap for gap in self.gaps if gap.turn in (None, turn.number)],
            input_tokens=turn.input_tokens,
            output_tokens=turn.output_tokens,
            partial_tokens=turn.partial_tokens,
            start=turn.start,
            end=turn.end,
            idle=turn.idle,
            concluded=self.concluded if is_last else turn.end,
            crash=self.crash if is_last else None,
            error=turn.error,
            spans=turn.spans,
        )

    def _memory_before(self, number: int) -> Memory:
        memory = self.memory
        return Memory(
            turns=Prefix(memory.turns, self.conversation, number - 1),
            steps=Prefix(memory.steps, self.steps, bisect_left(self.steps, number, key=_turn_of)),
            system_prompts=memory.system_prompts,
            partial=memory.partial or any(gap.turn is not None and gap.turn < number for gap in self.gaps),
        )

    def graph(self) -> "nx.DiGraph[str]":
        """Returns the spans as a networkx graph with an edge from each parent to its children.

        Nodes are span ids. Each holds its `span` and, for a tool call, its `step`.
        """
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        steps = {step.span_id: step for step in self.steps}
        for span in self.spans:
            graph.add_node(span.span_id, span=span, step=steps.get(span.span_id))
        graph.add_edges_from((span.parent_id, span.span_id) for span in self.spans if span.parent_id in graph)
        return graph

    def step_graph(self) -> "nx.DiGraph[int]":
        """Returns the steps as a networkx graph whose nodes are their numbers, each holding its `step`.

        An edge's `kind` is "parent" from a step to one that ran inside it, and "before" from a step to one
        that surely came later with no step between.
        """
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from((step.number, {"step": step}) for step in self.steps)
        graph.add_edges_from(
            ((one.number, other.number) for one, other in next_steps(self.steps)), kind="before"
        )
        graph.add_edges_from(
            ((step.parent.number, step.number) for step in self.steps if step.parent), kind="parent"
        )
        return graph

    def __repr__(self) -> str:
        return f"Run({self.id!r}, agent={self.agent!r}, steps={len(self.steps)}, complete={self.complete})"


_Member = TypeVar("_Member", Step, ModelCall)


def _in_turn(members: Sequence[_Member], number: int) -> Sequence[_Member]:
    return members[bisect_left(members, number, key=_turn_of) : bisect_right(members, number, key=_turn_of)]
