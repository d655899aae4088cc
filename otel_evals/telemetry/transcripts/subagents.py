"""Joins sub-agents' transcripts to the calls that started them."""

from bisect import bisect_right

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.transcripts.keys import CUT_OFF
from otel_evals.telemetry.transcripts.transcript import (
    Transcript,
    TranscriptCall,
    TranscriptTurn,
    add_gap,
)

_NO_SUBAGENT = "a sub-agent ran whose calls are neither in the transcript nor in a file beside it"
_PART_OF_A_SUBAGENT = "a sub-agent made more calls than the transcript and the files beside it show"
_NO_CONTINUATION = "the transcript goes on in a file that is not beside it"
_DEEPEST = 20


def join(main: Transcript, beside: list[Transcript]) -> None:
    """Puts the sub-agents that `main` holds, and those in the files `beside` it, into its turns."""
    by_file = {transcript.file_name: transcript for transcript in beside}
    while main.continued_in and (rest := by_file.pop(main.continued_in, None)):
        _continue(main, rest)
    if main.continued_in:
        main.add_gap(_NO_CONTINUATION)
    # A sub-agent's own file is fuller than the main file's account of it.
    family = _Family([*_embedded(main), *(one for own in by_file.values() for one in (*_embedded(own), own))])
    family.place_under(main, _DEEPEST)
    family.place_the_rest(main)


def _embedded(transcript: Transcript) -> list[Transcript]:
    return [one for child in transcript.subagents for one in (child, *_embedded(child))]


def _continue(main: Transcript, rest: Transcript) -> None:
    """Appends a continuation. It starts with the harness's hand-over, which is no message of the user."""
    for turn in rest.turns[:1]:
        main.turn.replies += turn.replies
        main.turn.gaps, main.turn.answer = (*main.turn.gaps, *turn.gaps), turn.answer
        main.add_context("\n".join(turn.inputs))
    main.expected_subagents += [(main.turn, ids) for _, ids in rest.expected_subagents]
    main.turns += rest.turns[1:]
    main.subagents += rest.subagents
    main.continued_in, main.is_finished = rest.continued_in, rest.is_finished


class _Family:
    """The sub-agents of one conversation, each of which is placed once."""

    def __init__(self, children: list[Transcript]) -> None:
        self._by_name: dict[str, Transcript] = {}
        self._by_folder: dict[str, list[Transcript]] = {}
        self._by_prompt: dict[str, list[Transcript]] = {}
        self._unplaced: dict[int, Transcript] = {}
        for child in children:
            if (copy := self._by_name.get(child.id)) and copy.started_by:
                child.started_by = copy.started_by
                self._unplaced.pop(id(copy), None)
            self._unplaced[id(child)] = child
            self._by_name |= dict.fromkeys(filter(None, (child.id, child.file_name, child.started_by)), child)
        for child in self._unplaced.values():
            self._by_folder.setdefault(child.folder_name, []).append(child)
            if child.turns and child.turns[0].inputs:
                self._by_prompt.setdefault(child.turns[0].inputs[0], []).append(child)

    def place_under(self, parent: Transcript, depth: int) -> None:
        """Places the sub-agents that `parent` started, and notes a gap for each that is missing."""
        # Calls that name their sub-agent come first, so that a prompt cannot take another call's.
        for turn, call in sorted(_delegations(parent), key=lambda pair: not pair[1].agent_ids):
            children = (self._named([*call.agent_ids, call.id]) or self._asked_by(call)) if depth else []
            if call.starts_agent and not children:
                add_gap(turn, _NO_SUBAGENT)
            elif sum(1 for child in children for _ in child.calls()) < call.subagent_calls:
                add_gap(turn, _PART_OF_A_SUBAGENT)
            for child in children:
                self._place(child, parent, call, depth)
        for turn, names in parent.expected_subagents:
            if not self._named(names):
                add_gap(turn, _NO_SUBAGENT)

    def place_the_rest(self, main: Transcript) -> None:
        """Places those that no call started. One with no calls is housekeeping, such as writing a title."""
        for child in list(self._unplaced.values()):
            _drop_copied_replies(child, main)
            if any(True for _ in child.calls()) or any(turn.gaps for turn in child.turns):
                self._place(child, main, None, _DEEPEST)

    def _named(self, names: list[str]) -> list[Transcript]:
        found = [self._by_name[name] for name in names if name in self._by_name]
        found += [child for name in names if name for child in self._by_folder.get(name, ())]
        return list(dict.fromkeys(found))

    def _asked_by(self, call: TranscriptCall) -> list[Transcript]:
        """Finds a sub-agent by its prompt, since a call that was interrupted has no result to name it."""
        prompt = fields.at(call.arguments, "prompt")
        children = self._by_prompt.get(prompt, []) if isinstance(prompt, str) else []
        return [child for child in children if id(child) in self._unplaced][:1]

    def _place(self, child: Transcript, parent: Transcript, call: TranscriptCall | None, depth: int) -> None:
        if self._unplaced.pop(id(child), None) is None:
            return  # An earlier call started it, and this one resumed it.
        _drop_copied_replies(child, parent)
        kind = fields.at(call.arguments, "subagent_type") if call else None
        if isinstance(kind, str) or child.agent == parent.agent:
            child.agent = kind if isinstance(kind, str) else "subagent"
        is_over = child.is_finished and any(turn.replies for turn in child.turns)
        if not is_over and (call is None or (call.starts_agent and not call.failed)):
            child.add_gap(CUT_OFF)
        self.place_under(child, depth - 1)
        for number, turn in enumerate(child.turns):
            if call and (number == 0 or turn.start <= call.end):
                call.subagents = [*call.subagents, (child, turn)]
            else:
                host = _turn_at(parent, turn.start)
                host.subagents = [*host.subagents, (child, turn)]


def _delegations(transcript: Transcript) -> list[tuple[TranscriptTurn, TranscriptCall]]:
    return [
        (turn, call)
        for turn in transcript.turns
        for reply in turn.replies
        for call in reply.calls
        if call.starts_agent or call.agent_ids
    ]


def _drop_copied_replies(child: Transcript, parent: Transcript) -> None:
    """Drops the copy of its parent's history with which a fork's file may start."""
    for turn in child.turns:
        turn.replies = [
            reply
            for reply in turn.replies
            if not (reply.id and reply.calls and all(_is_copy(call, parent) for call in reply.calls))
        ]


def _is_copy(call: TranscriptCall, parent: Transcript) -> bool:
    return call.id not in ("", "REDACTED") and parent.has_call(call.id)


def _turn_at(transcript: Transcript, time: int) -> TranscriptTurn:
    if not time or len(transcript.turns) < 2:
        return transcript.turn
    return transcript.turns[max(0, bisect_right(transcript.turns, time, key=lambda turn: turn.start) - 1)]
