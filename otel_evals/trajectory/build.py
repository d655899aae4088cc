"""Builds the runs in some traces, and gives each its id."""

from collections import Counter
from collections.abc import Sequence
from itertools import count, takewhile

from msgspec import Struct

from otel_evals.dialects.builtin.conversations import is_transcript
from otel_evals.model.run import Run
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory.attempts import attempt_run
from otel_evals.trajectory.grouping import ATTEMPT, CONVERSATION, GROUP, file_by_trace, group_traces
from otel_evals.trajectory.joining import rebuild_conversations
from otel_evals.trajectory.labels import Part, joined_by_label, labelled_parts
from otel_evals.trajectory.plain_chats import plain_chat
from otel_evals.trajectory.reading import BY_DEFAULT, Reading
from otel_evals.trajectory.single_run import single_run
from otel_evals.trajectory.trace import Trace, gaps_of, nodes_of, read_trace
from otel_evals.trajectory.transcripts import complete_transcript
from otel_evals.trajectory.turns import Conversation, Tie, conversations_in


class _Draft(Struct, gc=False):
    """A conversation on its way to being a run."""

    conversation: Conversation
    traces: Sequence[Trace]
    """Those that have a record in it."""
    part: Part
    is_split: bool
    """It is one of several that reuse an id."""
    run: Run | None = None


class _Group(Struct, gc=False):
    """Traces that are assembled together."""

    traces: Sequence[Trace]
    whole: Run | None = None
    """The run that all of them are, where that is made without drafts."""
    tie: Tie = Tie.CALLS
    name: str = ""
    drafts: Sequence[_Draft] = ()


def build_runs(batch: Batch, reading: Reading = BY_DEFAULT) -> list[Run]:
    """Returns every run in `batch`, in order of start."""
    traces = _traces(batch, reading)
    groups = group_traces({key: trace.links for key, trace in traces.items() if trace.links})
    joined = [[traces.pop(key) for key in group if key in traces] for group in groups]
    alone = ([trace] for trace in traces.values())
    runs = [run for own in assemble_all([*joined, *alone], reading) for run in own]
    return sorted(runs, key=lambda run: (run.start or 0, run.id))


def one_run(batch: Batch, reading: Reading = BY_DEFAULT) -> Run:
    """Returns all of `batch` as one run, which has a gap if no agent shows in it."""
    traces = sorted(_traces(batch, reading).values(), key=_start)
    run = single_run(nodes_of(traces), gaps_of(traces), process_ended=True)
    _name(run, traces)
    return run


def assemble(traces: Sequence[Trace], reading: Reading = BY_DEFAULT) -> list[Run]:
    """Returns the runs in one trace, or in one group of traces. There are none if no agent shows in them."""
    return assemble_all([traces], reading)[0]


def assemble_all(groups: Sequence[Sequence[Trace]], reading: Reading = BY_DEFAULT) -> list[list[Run]]:
    """Returns what `assemble` does for each group, and is faster than one at a time."""
    begun = [_begin(traces, reading) for traces in groups]
    drafts = [draft for group in begun for draft in group.drafts]
    runs = rebuild_conversations([(draft.conversation, gaps_of(draft.traces)) for draft in drafts])
    for draft, run in zip(drafts, runs, strict=True):
        draft.run = run
    return [
        [group.whole] if group.whole else _named_runs(group, reading) or _only_defects(group.traces)
        for group in begun
    ]


def _begin(traces: Sequence[Trace], reading: Reading) -> _Group:
    if len(traces) > 1:
        traces = sorted(traces, key=_start)
    elif traces and not reading.conventions and (chat := plain_chat(traces[0])):
        chat.id = reading.redaction.run_id(chat)
        return _Group(traces, chat)
    links = [link for trace in traces for link in trace.links]
    if links and (attempt_id := _commonest(links, ATTEMPT)):
        attempt = attempt_run(traces)
        _name(attempt, traces)
        attempt.id = attempt_id
        return _Group(traces, attempt)
    tie, name = _tie(links) if links else (Tie.CALLS, "")
    return _Group(traces, None, tie, name, _drafts(traces, tie))


def _drafts(traces: Sequence[Trace], tie: Tie) -> list[_Draft]:
    places = {trace.key: place for place, trace in enumerate(traces)}
    parts, drafts = _parts(traces, tie), []
    for part in parts:
        conversations = conversations_in(part.nodes, tie)
        is_whole = len(parts) == len(conversations) == 1
        for conversation in conversations:
            own = traces if is_whole else _traces_of(conversation, traces, places) or traces
            drafts.append(_Draft(conversation, own, part, len(conversations) > 1))
    return drafts


def _named_runs(group: _Group, reading: Reading) -> list[Run]:
    """Returns each run with its label and its final id."""
    runs, numbers, name = [], count(1), group.name
    for draft in group.drafts:
        if (run := draft.run) is None:
            continue
        run.label = draft.part.label
        _name(run, draft.traces)
        if draft.part.head:
            run.id = f"{name if group.tie is Tie.GROUP else run.id}:{draft.part.head}"
        elif name and (group.tie is Tie.GROUP or draft.is_split or len(run.trace_ids) > 1):
            run.id = name if (number := next(numbers)) == 1 else f"{name}#{number}"
        if run.spans and is_transcript(run.spans[0]):
            complete_transcript(run)
        run.id = reading.redaction.run_id(run)
        runs.append(run)
    return runs


def _tie(links: list[str]) -> tuple[Tie, str]:
    """Returns why traces with these links belong together, and the name that they share, if any."""
    if name := _commonest(links, GROUP):
        return Tie.GROUP, name
    name = _commonest(links, CONVERSATION)
    return Tie.CONVERSATION if name else Tie.CALLS, name


def _commonest(links: list[str], prefix: str) -> str:
    """Returns the name in the commonest link of a kind, or "" if there is none."""
    own = [link for link in links if link.startswith(prefix)]
    if len(set(own)) > 1:
        return Counter(sorted(own)).most_common(1)[0][0].removeprefix(prefix)
    return own[0].removeprefix(prefix) if own else ""


def _parts(traces: Sequence[Trace], tie: Tie) -> list[Part]:
    """Returns the records of each case apart."""
    if len(traces) == 1 or tie is Tie.CALLS:
        nodes = nodes_of(traces)
        return labelled_parts(nodes) if nodes else []
    return joined_by_label([labelled_parts(trace.nodes) for trace in traces if trace.nodes])


def _traces_of(conversation: Conversation, traces: Sequence[Trace], places: dict[str, int]) -> list[Trace]:
    """Returns the traces that have a record in the conversation. `places` gives each trace's index."""
    keys = {node.span.trace_id for turn in conversation.turns for node in turn.nodes}
    # A trace of which nothing could be read sorts first, and may have been a part of any conversation.
    unread = takewhile(lambda trace: not trace.nodes, traces)
    return [*unread, *(traces[place] for place in sorted(places[key] for key in keys if key in places))]


def _traces(batch: Batch, reading: Reading) -> dict[str, Trace]:
    filed: dict[str, Batch] = {}
    return {key: read_trace(key, filed[key], reading) for key in file_by_trace(batch, filed)}


def _start(trace: Trace) -> tuple[int, str]:
    return trace.nodes[0].span.start if trace.nodes else 0, trace.key


def _name(run: Run, traces: Sequence[Trace]) -> None:
    keys = [trace.key for trace in traces if not trace.key.startswith((ATTEMPT, CONVERSATION))]
    run.trace_ids = sorted(keys, key=lambda key: key != run.id) if len(keys) > 1 else keys
    run.id = run.id or (traces[0].key.removeprefix(CONVERSATION) if traces else "")


def _only_defects(traces: Sequence[Trace]) -> list[Run]:
    """Returns an incomplete run for each trace of which nothing could be read, since it may be an agent's."""
    if any(trace.nodes for trace in traces):
        return []
    return [
        Run(id=t.key, trace_ids=[t.key], gaps=t.gaps)
        for t in traces
        if any(g.kind == "malformed" for g in t.gaps)
    ]
