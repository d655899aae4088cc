"""Sorts the records of joined traces into conversations, and each conversation into its turns.

The records are first cut into pieces that no turn divides: an outer agent with all that ran under it, or a
call or a log record outside any agent. The pieces of one trace are an exchange. Each exchange, and then each
piece within it, either continues a turn or starts one.
"""

from bisect import bisect_right
from collections.abc import Iterator
from enum import Enum
from operator import attrgetter

from msgspec import Struct, field

from otel_evals.dialects.approvals import asks_for_approval
from otel_evals.dialects.attempt import TURN
from otel_evals.dialects.history import Opening, is_notice, is_summary, user_text
from otel_evals.dialects.special_tools import gives_the_answer
from otel_evals.dialects.values import as_integer, as_name, parsed
from otel_evals.trajectory.model_calls import ModelCallRecord, merged_model_calls, with_reply_alone
from otel_evals.trajectory.span_tree import Node

_WRAPPERS = ("other", "workflow")
_CHARACTERS_A_TOKEN = 2
"""Fewer than any real text has, so that a length divided by it is an upper bound."""
_SHORTEST_QUOTE = 12
_by_start, _by_span_start = attrgetter("start"), attrgetter("span.start")


class Tie(Enum):
    """Why some traces are read together."""

    CALLS = "they share calls, or one process sent them"
    GROUP = "the user said that they are one run"
    CONVERSATION = "they share a conversation id, which may have been used again"


class _Piece(Struct, eq=False, gc=False):
    """An outer agent with all that ran under it, or a call or a log record outside any agent."""

    head: Node
    start: int
    end: int
    calls: list[Node]
    """Its model and tool calls that no tool made."""


class TurnNodes(Struct, eq=False, gc=False):
    """The records of one turn."""

    nodes: list[Node] = field(default_factory=list)
    follows_lost_turn: bool = False
    """Its history shows a turn between the one before and this, or an end of that one which was not seen."""
    pieces: list[_Piece] = field(default_factory=list)
    opening: Opening | None = None
    end: int = 0

    def add(self, piece: _Piece) -> None:
        self.pieces.append(piece)
        self.end = max(self.end, piece.end)


class Conversation(Struct, eq=False, gc=False):
    """The records of one run."""

    turns: list[TurnNodes]
    shared: list[Node] = field(default_factory=list)
    """The records that belong to no one turn, such as a span around them all."""


def conversations_in(nodes: list[Node], tie: Tie) -> list[Conversation]:
    """Returns the conversations in order of start. `nodes` have parents first, and so have each turn's."""
    heads = [
        node
        for node in nodes
        if (node.up is None or node.up.role == "workflow" or node.is_log)
        and node.role not in _WRAPPERS
        and (node.role == "prompt" or _is_outside_agents(node))
    ]
    if len(heads) > 1:
        pieces, piece_of = _pieces(nodes, heads)
        if all(piece.head.span.resource.get(TURN) for piece in pieces):
            conversations = [Conversation(_cut_as_marked(pieces))]
        elif any(head.role == "prompt" for head in heads):
            conversations = [Conversation(_cut_at_prompts(pieces))]
        else:
            conversations = _Sorter(tie).sort(pieces)
        if len(conversations) > 1 or len(conversations[0].turns) > 1:
            _hand_out(nodes, piece_of, conversations)
            return conversations
    return [Conversation([TurnNodes(nodes)])]


def _is_outside_agents(node: Node) -> bool:
    up = node.up
    while up is not None and up.role == "workflow":
        up = up.up
    return up is None


def _pieces(nodes: list[Node], heads: list[Node]) -> tuple[list[_Piece], dict[int, _Piece]]:
    """Returns the pieces in start order, and the piece of each node that has one, by the node's id."""
    piece_of = {id(head): _Piece(head, head.span.start, head.span.end, []) for head in heads}
    pieces = sorted(piece_of.values(), key=_by_start)
    in_tools: set[int] = set()
    for node in nodes:
        up = node.up
        piece = piece_of.get(id(node)) or piece_of.get(id(up))
        if piece is None:
            continue
        piece_of[id(node)] = piece
        if up is not None and (up.role == "tool" or id(up) in in_tools):
            in_tools.add(id(node))
        elif node.role in ("model", "tool", "handoff") and not (
            node.plan.aside and node.read(node.plan.aside)
        ):
            piece.calls.append(node)
    for piece in pieces:
        piece.calls.sort(key=_by_span_start)
    return pieces, piece_of


def _cut_as_marked(pieces: list[_Piece]) -> list[TurnNodes]:
    """Returns the turns of an attempt whose command was started once a turn."""
    turns: dict[int, TurnNodes] = {}
    for piece in pieces:
        turns.setdefault(as_integer(piece.head.span.resource[TURN]) or 1, TurnNodes()).add(piece)
    for number, turn in turns.items():
        turn.follows_lost_turn = number > 1 and number - 1 not in turns
    return [turns[number] for number in sorted(turns)]


def _prompt_times(pieces: list[_Piece]) -> list[int]:
    """Returns when each of the user's messages set a coding agent to work, in order."""
    times, running = set(), None
    for piece in pieces:
        head = piece.head
        if head.role == "agent" and (running is None or piece.start >= running.end):
            running = piece
            if _own_inputs([piece]):
                times.add(piece.start)
        elif head.role == "prompt" and not any(is_notice(message.text or "") for message in head.prompt()):
            times.add(running.start if running and piece.start < running.end else piece.start)
    return sorted(times)


def _cut_at_prompts(pieces: list[_Piece]) -> list[TurnNodes]:
    """Returns the turns of a coding agent, which logs each message of the user."""
    cuts = _prompt_times(pieces)
    stretches: dict[int, list[_Piece]] = {}
    for piece in pieces:
        place = bisect_right(cuts, piece.start)
        stretches.setdefault(place, []).append(piece)
    turns = [TurnNodes()]
    has_work = False
    for place, stretch in stretches.items():
        works = any(piece.calls for piece in stretch)
        if not works and _is_a_command(stretch):
            continue
        if has_work:
            turns.append(TurnNodes())
        for piece in stretch:
            turns[-1].add(piece)
        # Before the first message an agent only warms up, unless that message's record was lost.
        has_work = works and (place > 0 or any(piece.head.role == "agent" for piece in stretch))
    return turns


def _is_a_command(pieces: list[_Piece]) -> bool:
    """Says whether the user typed a command such as /exit, which is no message to the agent."""
    texts = [message.text or "" for piece in pieces for message in piece.head.prompt()]
    return bool(texts) and all(text.startswith("/") for text in texts)


class _Sorter:
    """Takes pieces in start order, and decides for each whether it starts a turn or a conversation."""

    def __init__(self, tie: Tie) -> None:
        self._tie = tie
        self._conversations: list[Conversation] = []
        self._latest = Conversation([])
        self._by_input: dict[str | None, Conversation] = {}
        """Tells apart the conversations that go on side by side under one id."""

    def sort(self, pieces: list[_Piece]) -> list[Conversation]:
        exchanges: dict[tuple[str, str], list[_Piece]] = {}
        for piece in pieces:
            head = piece.head
            is_own_root = head.role == "agent" and not head.span.parent_id
            exchanges.setdefault((head.span.trace_id, head.span.span_id if is_own_root else ""), []).append(
                piece
            )
        places: dict[_Piece, Conversation] = {}
        exchange_of = {exchange[0]: exchange for exchange in exchanges.values()}
        for piece in pieces:
            if exchange := exchange_of.get(piece):
                self._latest = self._place(exchange) if len(exchanges) > 1 else self._begin(None)
                places |= dict.fromkeys(exchange, self._latest)
            elif opening := _opening_within_trace(piece, places[piece].turns[-1]):
                self._next_turn(places[piece], opening)
            places[piece].turns[-1].add(piece)
        return self._conversations

    def _begin(self, opening: Opening | None) -> Conversation:
        self._conversations.append(Conversation([]))
        return self._next_turn(self._conversations[-1], opening)

    def _next_turn(self, conversation: Conversation, opening: Opening | None) -> Conversation:
        conversation.turns.append(TurnNodes(opening=opening))
        if opening and opening.inputs:
            self._by_input[opening.inputs[-1]] = conversation
        return conversation

    def _place(self, exchange: list[_Piece]) -> Conversation:
        """Returns the conversation whose last turn the exchange belongs to, starting either if need be."""
        model, opening = next(_openings(exchange), (None, None))
        if not self._conversations:
            return self._begin(opening)
        turn = self._latest.turns[-1]
        if not _has_a_speaker(exchange) or not _has_a_speaker(turn.pieces) or _runs_inside(exchange, turn):
            turn.opening = turn.opening or opening
            return self._latest
        if model is None or opening is None:
            is_new = self._is_keyed(exchange, turn) and _starts_turn_unseen(exchange, turn, self._tie)
            return self._next_turn(self._latest, None) if is_new else self._latest
        if opening.is_fresh and not opening.has_history:
            # A router or a guardrail may call a model first, with the latest message alone.
            model, opening = next(
                (pair for pair in _openings(exchange) if pair[1].has_history), (model, opening)
            )
            if not opening.has_history:
                return self._place_without_history(exchange, model, opening)
        return self._place_by_history(exchange, model, opening)

    def _is_keyed(self, exchange: list[_Piece], turn: TurnNodes) -> bool:
        """Says whether a new message starts a turn even though nothing ties it to the last answer."""
        head = exchange[0].head
        same_trace = head.span.trace_id == turn.pieces[0].head.span.trace_id
        return not head.plan.rootless and (self._tie is not Tie.CALLS or same_trace)

    def _place_without_history(self, exchange: list[_Piece], model: Node, opening: Opening) -> Conversation:
        turn = self._latest.turns[-1]
        is_same_message = turn.opening is not None and opening.inputs == turn.opening.inputs
        if (
            is_same_message
            and _is_loose(exchange[0])
            and (exchange[0].start < turn.end or _has_no_answer(turn))
        ):
            return self._latest  # A second record of the same call, or its retry.
        if not self._is_keyed(exchange, turn):
            return self._latest
        if _continues_unseen(model, opening, turn):
            return self._next_turn(self._latest, opening)
        if self._tie is Tie.CONVERSATION:
            return self._begin(opening)
        return self._next_turn(self._latest, opening) if _same_agent(exchange, turn) else self._latest

    def _place_by_history(self, exchange: list[_Piece], model: Node, opening: Opening) -> Conversation:
        latest_input = opening.inputs[-1] if opening.inputs else None
        conversation = (
            (None if opening.is_fresh else self._by_input.get(latest_input))
            or self._by_input.get(opening.previous_input)
            or self._latest
        )
        turn = conversation.turns[-1]
        if self._tie is Tie.CONVERSATION and _starts_afresh(exchange, opening, conversation):
            return self._begin(opening)
        if _is_same_turn(opening, turn):
            return conversation
        if not (self._is_keyed(exchange, turn) or (opening.is_fresh and _follows_answer(opening, turn))):
            return conversation
        self._next_turn(conversation, opening).turns[-1].follows_lost_turn = _skips_a_resume(
            opening, turn
        ) or _skips_a_turn(model, opening, turn)
        return conversation


def _models(pieces: list[_Piece]) -> Iterator[Node]:
    return (node for piece in pieces for node in piece.calls if node.role == "model")


def _openings(pieces: list[_Piece]) -> Iterator[tuple[Node, Opening]]:
    for piece in pieces:
        for node in piece.calls:
            if node.role == "model" and (opening := node.opening()):
                yield node, opening


def _own_inputs(pieces: list[_Piece]) -> list[str]:
    """Returns the user's message as the first agent span that has one gives it."""
    openings = (piece.head.opening() for piece in pieces if piece.head.role == "agent")
    return next((opening.inputs for opening in openings if opening and opening.is_fresh), [])


def _has_a_speaker(pieces: list[_Piece]) -> bool:
    return (bool(pieces) and pieces[0].head.role == "agent") or any(
        piece.head.role == "agent" or (piece.calls and piece.head.role == "model") for piece in pieces
    )


def _is_loose(piece: _Piece) -> bool:
    """Says whether the piece is a call with no span around it."""
    return piece.head.role != "agent" and piece.head.top is piece.head.span


def _agent(pieces: list[_Piece]) -> Node | None:
    return next((piece.head for piece in pieces if piece.head.role == "agent"), None)


def _name(agent: Node | None) -> str | None:
    return (agent.name() or agent.owner) if agent else None


def _same_agent(exchange: list[_Piece], turn: TurnNodes) -> bool:
    return _name(_agent(exchange)) == _name(_agent(turn.pieces))


def _runs_inside(exchange: list[_Piece], turn: TurnNodes) -> bool:
    """Says whether another agent works for the turn's, in a trace of its own."""
    return (
        exchange[0].start < turn.end and _agent(turn.pieces) is not None and not _same_agent(exchange, turn)
    )


def _last_call(turn: TurnNodes) -> Node | None:
    for piece in reversed(turn.pieces):
        if piece.calls:
            return piece.calls[-1]
    return None


def _last_model(turn: TurnNodes) -> Node | None:
    for piece in reversed(turn.pieces):
        for node in reversed(piece.calls):
            if node.role == "model":
                return node
    return None


def _last_model_call(turn: TurnNodes) -> ModelCallRecord | None:
    last = _last_model(turn)
    return merged_model_calls([last], [])[0] if last else None


def _has_no_answer(turn: TurnNodes) -> bool:
    """Says whether the turn stopped at a call or at a request for one, as it does to await approval."""
    last = _last_call(turn)
    if last is None:
        return False
    if last.role != "model":
        return not gives_the_answer(last.name() or "")
    model_call = with_reply_alone(last)
    if model_call.reply_recorded:
        return model_call.text is None and not all(gives_the_answer(one.name) for one in model_call.requests)
    asked = model_call.finished_to_ask()
    return last.top is last.span if asked is None else asked


def _follows_answer(opening: Opening, turn: TurnNodes) -> bool:
    """Says whether the user's message comes right after the turn's answer in the prompt."""
    last = _last_model(turn) if opening.previous_answer else None
    answer = last and with_reply_alone(last).text
    return bool(answer and answer.strip() == (opening.previous_answer or "").strip())


def _starts_afresh(exchange: list[_Piece], opening: Opening, conversation: Conversation) -> bool:
    """Says whether a prompt's only history is the greeting or the examples that the first turn had too."""
    first, turn = conversation.turns[0].opening, conversation.turns[-1]
    if not (first and opening.is_fresh and opening.previous_answer):
        return False
    if (opening.previous_input, opening.previous_answer) != (first.previous_input, first.previous_answer):
        return False
    last = _last_model_call(turn)
    has_ended = exchange[0].start >= turn.end and bool(last and last.text) and not _has_no_answer(turn)
    return has_ended and _same_agent(exchange, turn) and not _follows_answer(opening, turn)


def _is_same_turn(opening: Opening, turn: TurnNodes) -> bool:
    """Says whether a prompt with a history shows no message of the user since the turn's."""
    # Where a turn's first prompt was lost, a later one still shows its message after the last answer.
    if not opening.is_fresh and _follows_answer(opening, turn) and not _has_no_answer(turn):
        return False
    known = turn.opening
    if known is None:
        return not opening.is_fresh
    is_same_message = known.inputs[-1:] == opening.inputs[-1:]
    if not opening.is_fresh:
        return is_same_message or not opening.inputs or _has_no_answer(turn)
    # Another agent, or a retry, may be given the same history again.
    return (
        is_same_message
        and known.previous_answer == opening.previous_answer
        and not _follows_answer(opening, turn)
    )


def _opening_within_trace(piece: _Piece, turn: TurnNodes) -> Opening | None:
    """Returns the opening of the turn that a later piece of a trace starts, if it starts one.

    Most such pieces are steps of a loop or agents in a pipeline, so a new turn needs proof.
    """
    head, previous = piece.head, turn.pieces[-1].head
    if head.role not in ("agent", "model") or previous.role not in ("agent", "model") or _has_no_answer(turn):
        return None
    _, opening = next(_openings([piece]), (None, None))
    if opening:
        return opening if opening.is_fresh and _follows_answer(opening, turn) else None
    is_asked_again = (
        head.role == previous.role == "agent"
        and _name(head) == _name(previous)
        and piece.start >= turn.end
        and as_name(head.read(head.plan.conversation)) is not None
    )
    return Opening(_own_inputs([piece]), True, []) if is_asked_again else None


def _starts_turn_unseen(exchange: list[_Piece], turn: TurnNodes, tie: Tie) -> bool:
    """Says whether an exchange whose model prompts were not recorded is a new turn, and no resume."""
    agent = _agent(exchange)
    own = agent.opening() if agent else None
    if own and own.notices and not own.inputs:
        return False
    has_input, same_agent = bool(own and own.is_fresh), _same_agent(exchange, turn)
    if tie is not Tie.CONVERSATION and not same_agent:
        return False
    # Without model calls, every turn that used a tool seems to stop at it.
    if not _has_no_answer(turn) or (same_agent and next(_models(turn.pieces), None) is None):
        return True
    first = next((piece.calls[0] for piece in exchange if piece.calls), None)
    return has_input and (first is None or first.role == "model")


def _continues_unseen(model: Node, opening: Opening, turn: TurnNodes) -> bool:
    """Says whether the model knew of the turn before, though its prompt has no earlier answer."""
    if model.read(model.plan.kept_history):
        return True
    # A turn that failed leaves only its message in the history.
    if turn.opening and turn.opening.inputs and turn.opening.inputs[-1] in opening.inputs[:-1]:
        return True
    last = _last_model_call(turn)
    if last is None:
        return False
    # Some frameworks write the history into the text of a message.
    answer, prompt = (last.text or "").strip(), model.prompt()
    if len(answer) >= _SHORTEST_QUOTE and any(answer in (message.text or "") for message in prompt):
        return True
    if any(is_summary(message.text or "") for message in prompt):
        return True
    # Some record only the latest message, but the tokens show that the model read more.
    tokens = merged_model_calls([model], [])[0].input_tokens
    most_new = sum(len(message.text or "") for message in prompt) // _CHARACTERS_A_TOKEN
    return bool(tokens and last.input_tokens and tokens - most_new > last.input_tokens)


def _skips_a_resume(opening: Opening, turn: TurnNodes) -> bool:
    """Says whether the history has an answer to a turn that was last seen waiting to make a call."""
    last = _last_call(turn) if opening.previous_answer else None
    if last is None or not _has_no_answer(turn):
        return False
    # A tool that did run may have been meant to end the turn.
    result = last.read(last.plan.result)
    return result is None or asks_for_approval(parsed(result))


def _skips_a_turn(model: Node, opening: Opening, turn: TurnNodes) -> bool:
    """Says whether the history has a message of the user between the turn's and the latest."""
    if turn.opening is None or opening.previous_input is None:
        return False
    follows_input = opening.previous_input in turn.opening.inputs[-1:]
    follows_answer = _follows_answer(opening, turn)
    if follows_input and follows_answer:
        return False
    last = _last_model_call(turn)
    if follows_input or follows_answer:
        # The lost turn may have repeated the message, such as a "yes", or the answer. Only a count tells.
        return last is not None and _new_messages(last.nodes[0], model) > len(opening.inputs)
    # A framework may have spoken in the user's role during the turn, as when it asks for a retry.
    ending = (last.nodes[0].opening() if last else None) or turn.opening
    if opening.previous_input in ending.inputs:
        return False
    return any(user_text(message) in turn.opening.inputs[-1:] for message in model.prompt())


def _new_messages(earlier: Node, later: Node) -> int:
    """Returns how many messages of the user a prompt adds to an earlier one, or 0 if it rewrites them."""
    old, new = (list(filter(None, map(user_text, node.prompt()))) for node in (earlier, later))
    return len(new) - len(old) if old and new[: len(old)] == old else 0


def _hand_out(nodes: list[Node], piece_of: dict[int, _Piece], conversations: list[Conversation]) -> None:
    """Gives each node to its turn, or else to the `shared` of its conversation."""
    turn_of = {piece: turn for one in conversations for turn in one.turns for piece in turn.pieces}
    conversation_of = {turn: one for one in conversations for turn in one.turns}
    in_order = sorted(conversation_of, key=lambda turn: turn.pieces[0].start)
    of_trace: dict[str, list[TurnNodes]] = {}
    for turn in in_order:
        for trace_id in {piece.head.span.trace_id for piece in turn.pieces}:
            of_trace.setdefault(trace_id, []).append(turn)
    shared = set()
    for node in nodes:
        piece = piece_of.get(id(node))
        if piece in turn_of:
            turn, is_shared = turn_of[piece], False
        else:
            turn, is_shared = _turn_around(node, of_trace.get(node.span.trace_id, in_order))
        if is_shared or (piece and piece not in turn_of):
            conversation_of[turn].shared.append(node)
            shared.add(id(node))
            continue
        if id(node.up) in shared:
            node.up = None
        turn.nodes.append(node)


def _turn_around(node: Node, turns: list[TurnNodes]) -> tuple[TurnNodes, bool]:
    """Returns the first turn that ends after a span starts, and whether the span reaches into the next."""
    place = min(bisect_right(turns, node.span.start, key=attrgetter("end")), len(turns) - 1)
    return turns[place], place + 1 < len(turns) and node.span.end > turns[place + 1].pieces[0].start
