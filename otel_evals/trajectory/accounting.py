"""Looks for signs of tool calls that a run's steps do not account for.

A rule can pass on the absence of a call only if every model reply and every span is explained. Each
check here returns the first thing that is not, as a gap.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter, itemgetter

from otel_evals.dialects.messages import Message
from otel_evals.dialects.special_tools import NO_NAMES, gives_the_answer, spells_a_call, spells_a_result
from otel_evals.dialects.unknown_spans import (
    denies_any_call,
    is_infrastructure,
    tells_of_calls,
    tool_named_by,
    tools_in_events,
)
from otel_evals.dialects.values import as_integer, as_name, is_cut_json, recorded
from otel_evals.model.masks import is_hidden
from otel_evals.model.run import UNNAMED_TOOL, Gap
from otel_evals.telemetry.records import KIND_CLIENT, STATUS_ERROR
from otel_evals.trajectory.agents import Scope, same_name
from otel_evals.trajectory.dialogue import Dialogue
from otel_evals.trajectory.links import since_the_user_spoke
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.span_tree import CLOCK_STEP, Node
from otel_evals.trajectory.tool_calls import Call

_NEVER = 2**64
_NO_NAMES = NO_NAMES | {UNNAMED_TOOL}
_ADDRESS_KEYS = ("server.address", "url.full", "http.url", "peer.service")
_AS_TEXT = "the model called a tool in the text of its reply, and no span shows that call"
_CUT_SHORT = "the messages that show its calls were cut short (see OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT)"
_DROPPED = "span {} lost attributes that may have shown a tool call (see OTEL_ATTRIBUTE_COUNT_LIMIT)"
_EMPTY_AGENT = "an agent's span has no child and no answer, so nothing shows what that agent did"
_LOST_MODEL_CALL = "the history shows a model call whose span is missing"
_NOT_NAMED = "the model asked for a tool that the telemetry does not name"
_RAN_UNNAMED = "a tool ran that the telemetry does not name"
_REMOTE_AGENT = "an agent ran on another service, and none of that service's spans arrived"
_UNKNOWN_SPAN = "span {} speaks of a tool call in a convention that is not known (--convention describes one)"
_UNKNOWN_LOG = "a log record of no known convention tells of a tool call that no step shows"
_UNKNOWN_WORK = "span {} may be a {} call, in a convention that is not known (--convention describes one)"
_SUMMARY = "span {} stands for {:,} spans that were merged into it"
_SURPLUS_RESULT = "the model was given the result of a call that the telemetry lacks"
_UNKNOWN_FINISH = "a model's reply ended for a reason that is not known, and may have asked for a tool"
_UNKNOWN_PART = "a model's reply has a part of a kind that is not known, and may be a tool call"
_UNTOLD = "nothing shows whether the model asked for a tool"


def hidden_tools(
    nodes: list[Node], scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]
) -> Gap | None:
    """Returns a gap for the first sign of a call that is not among `calls`, or None if there is none."""
    accounts = _Accounts(nodes, scopes, model_calls, calls)
    return (
        accounts.unnamed_call()
        or accounts.lacking_messages()
        or accounts.unexplained_reply()
        or accounts.surplus_result()
        or accounts.unexplained_span()
        or accounts.empty_agent()
    )


def _gap(message: str, node: Node) -> Gap:
    return Gap("hidden_tools", message, node.span.span_id or None)


class _Accounts:
    """Holds one turn's records, to set what was asked and answered against the calls that are known."""

    def __init__(
        self, nodes: list[Node], scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]
    ) -> None:
        self.nodes, self.scopes, self.model_calls, self.calls = nodes, scopes, model_calls, calls
        self.has_tool_records = bool(calls and calls[0].nodes)

    @cached_property
    def dialogue(self) -> Dialogue:
        return Dialogue(self.model_calls)

    def unnamed_call(self) -> Gap | None:
        for call in self.calls:
            if call.name in _NO_NAMES or "," in call.name or "[" in call.name:
                if call.nodes and not self._was_asked_for(call):
                    return _gap(_RAN_UNNAMED, call.nodes[0])
                if is_hidden(call.name) and call.model_call is not None:
                    return _gap(_NOT_NAMED, self.model_calls[call.model_call].nodes[0])
        return None if self.calls else self._call_without_a_span()

    def _was_asked_for(self, call: Call) -> bool:
        requests = () if call.model_call is None else self.model_calls[call.model_call].requests
        return any(request.name == call.name for request in requests)

    def _call_without_a_span(self) -> Gap | None:
        """Looks, in a turn with no step, for a call that is only an event or a key of another span."""
        if any(model_call.requests for model_call in self.model_calls):
            return None  # The call waits for approval, or only carries the answer.
        for node in self.nodes:
            if node.plan.keys_of_calls and tells_of_calls(node.plan.keys_of_calls, node.values):
                return _gap(_UNKNOWN_SPAN.format(node.span.span_id), node)
        return None

    def lacking_messages(self) -> Gap | None:
        """Looks for holes in the messages, where there are no tool spans and they are the only evidence."""
        if self.has_tool_records or not self.model_calls:
            return None
        for model_call in self.model_calls:
            node = model_call.nodes[0]
            if omission := node.read(node.plan.omission):
                return _gap(omission, node)
        first = self.model_calls[0]
        # An instrumentation that records agents would have recorded their tools.
        if any(scope.node for scope in self.scopes) or first.nodes[0].plan.rootless or first.nodes[0].is_log:
            return None
        return self._hole_in_a_plain_loop()

    def _hole_in_a_plain_loop(self) -> Gap | None:
        for model_call in self.model_calls:
            is_whole = model_call.reply_recorded and model_call.prompt()
            if not is_whole and any(map(is_cut_json, model_call.nodes[0].values.values())):
                return _gap(_CUT_SHORT, model_call.nodes[0])
        first = self.model_calls[0]
        if all(model_call.reply_recorded for model_call in self.model_calls) and any(
            call.model_call is None and call.start >= first.start for call in self.calls
        ):
            return _gap(_LOST_MODEL_CALL, first.nodes[0])
        known = {call.id for call in self.calls}
        history = since_the_user_spoke(first.prompt())
        if any(result.id not in known for message in history for result in message.results):
            return _gap(_SURPLUS_RESULT, first.nodes[0])
        return None

    def unexplained_reply(self) -> Gap | None:
        """Looks for a reply that may have asked for a call which no step shows."""
        for index, model_call in enumerate(self.model_calls):
            if model_call.unread and self._unasked_steps_after(index) < model_call.unread:
                return _gap(_UNKNOWN_PART, model_call.nodes[0])
            if not model_call.requests and (doubt := self._doubt_about(index)) and not self._led_on(index):
                return _gap(doubt, model_call.nodes[0])
        if not self.model_calls:
            for agent in (scope.node for scope in self.scopes if scope.node):
                unread = sum(message.unread for message in agent.reply())
                if unread and unread > sum(bool(call.nodes) for call in self.calls):
                    return _gap(_UNKNOWN_PART, agent)
        return None

    def _doubt_about(self, index: int) -> str | None:
        """Returns why a reply in which we read no request may still have made one."""
        model_call = self.model_calls[index]
        finish = model_call.finish()
        if finish in ("asking", "suspect"):
            return _NOT_NAMED if finish == "asking" else _UNKNOWN_FINISH
        is_last = index == len(self.model_calls) - 1
        following = None if is_last else self.dialogue.following(index)
        if model_call.text is not None:
            if following and finish == "unknown":
                return _UNKNOWN_FINISH
            return _AS_TEXT if following and _went_on_as_text(model_call.text, following.prompt()) else None
        if model_call.failed or (finish == "final" and not (following and self._stops_even_to_ask)):
            return None
        if any(
            is_cut_json(node.values.get(key)) for node in model_call.nodes for key in node.plan.reply_keys
        ):
            return _CUT_SHORT
        return _UNTOLD if following and not _shows_a_plain_reply(following.prompt()) else None

    @cached_property
    def _stops_even_to_ask(self) -> bool:
        """Tells whether a reply that led to a call has an answer's finish reason, which then means little."""
        return any(self.model_calls[i].finish() == "final" for i in self._answered if i is not None)

    @cached_property
    def _steps_by_start(self) -> list[tuple[int, int]]:
        """The scope and start of each call that answers no recorded request."""
        return sorted(
            (call.scope, call.start)
            for call in self.calls
            if call.model_call is None or not self.model_calls[call.model_call].requests
        )

    def _unasked_steps_after(self, index: int) -> int:
        model_call, following = self.model_calls[index], self.dialogue.following(index)
        until = (model_call.scope, following.start + 1) if following else (model_call.scope + 1, -1)
        since = (model_call.scope, model_call.start)
        return bisect_left(self._steps_by_start, until) - bisect_left(self._steps_by_start, since)

    @cached_property
    def _answered(self) -> set[int | None]:
        return {call.model_call for call in self.calls}

    def _led_on(self, index: int) -> bool:
        """Returns whether a step, or another agent's work, follows the model call and explains it."""
        if index in self._answered or self._unasked_steps_after(index):
            return True
        # A handoff or a managed agent leaves no tool span: the next model call is another agent's.
        later = self.model_calls[index + 1 : index + 2]
        return bool(later) and later[0].scope != self.model_calls[index].scope

    def surplus_result(self) -> Gap | None:
        """Looks for a prompt with more results than its agent had made calls."""
        by_scope: dict[int, list[ModelCallRecord]] = {0: self.model_calls}
        if len(self.scopes) > 1:
            by_scope = {}
            for model_call in self.model_calls:
                by_scope.setdefault(model_call.scope, []).append(model_call)
        for own in by_scope.values():
            if own and (gap := self._surplus_in(own)):
                return gap
        return None

    def _surplus_in(self, own: list[ModelCallRecord]) -> Gap | None:
        """Checks one agent's last prompt, which repeats the earlier ones."""
        last = own[-1]
        if len(own) == 1 and self.has_tool_records:
            return None
        requested = sum([len(model_call.requests) for model_call in own])
        node = last.nodes[0]
        if (
            node.is_known_to_open_a_turn()
            or 0 < _most_results_of_the_turn(own[0].nodes[0], node) <= requested
        ):
            return None
        history = _of_this_turn(last.prompt())
        if not self.calls and _has_calls_as_text(history):
            return _gap(_AS_TEXT, node)
        results = [result for message in history for result in message.results]
        if len(results) <= requested:
            return None
        # An agent that takes over is also told of the calls that others made before it.
        inherited = sum(len(message.results) for message in _of_this_turn(own[0].prompt()))
        known = sum(
            self._scope_of_id.get(result.id, last.scope) != last.scope for result in results if result.id
        )
        of_others = max(known, min(inherited, self._work_by_scope.total() - self._work_by_scope[last.scope]))
        return (
            _gap(_SURPLUS_RESULT, node)
            if len(results) > self._work_by_scope[last.scope] + of_others
            else None
        )

    @cached_property
    def _work_by_scope(self) -> Counter[int]:
        """How many calls each agent made or asked for."""
        work = Counter(scope for scope, _ in self._steps_by_start)
        for model_call in self.model_calls:
            work[model_call.scope] += len(model_call.requests)
        return work

    @cached_property
    def _scope_of_id(self) -> dict[str | None, int]:
        return {call.id: call.scope for call in self.calls}

    def unexplained_span(self) -> Gap | None:
        """Looks for a span that may be a call, or several, and is not read as such."""
        for node in [node for node in self.nodes if node.plan.needs_a_look or node.span.dropped_attributes]:
            count = as_integer(node.read(node.plan.span_count)) or 1
            if count > 1 and not is_infrastructure(node.values):
                return _gap(_SUMMARY.format(node.span.span_id, count), node)
            if node.span.dropped_attributes and not self._is_clear_without_attributes(node):
                return _gap(_DROPPED.format(node.span.span_id), node)
            if message := self._unread_call_in(node):
                return _gap(message, node)
            if node.plan.calls_an_agent and not self._shows_the_agent_behind(node):
                return _gap(_REMOTE_AGENT, node)
        return None

    def _unread_call_in(self, node: Node) -> str | None:
        """Returns why a record in no known convention may be a call that no step shows."""
        plan, span_id = node.plan, node.span.span_id
        if plan.keys_of_calls and not self._has_a_call_for_each_event(node):
            return _UNKNOWN_SPAN.format(span_id)
        if node.role != "other":
            return None
        if plan.speaks_of_tools and not self._is_explained(node):
            return _UNKNOWN_LOG if node.is_log else _UNKNOWN_SPAN.format(span_id)
        if plan.semblance and self._may_be_unread_work(node):
            return _UNKNOWN_WORK.format(span_id, "model" if plan.semblance == "model" else "tool")
        return None

    def _is_explained(self, node: Node) -> bool:
        if node.is_log:
            # It may be written at any time from the request to well after the result.
            named = tool_named_by(node.values)
            return self._was_called(named) if named and named not in _NO_NAMES else bool(self.calls)
        return self._has_a_call_for(node) or denies_any_call(node.span.name, node.values)

    def _was_called(self, named: str) -> bool:
        return any(_is_the_tool(named, name) for name in self._intervals if name)

    def _has_a_call_for_each_event(self, node: Node) -> bool:
        named = tools_in_events(node.span.events) if self.calls else ()
        return all(self._was_called(name) or gives_the_answer(name) for name in named)

    def _may_be_unread_work(self, node: Node) -> bool:
        """Returns whether the model's replies leave room for a span of a vague kind to hide a call."""
        if self._is_in_a_call(node) or node.span.span_id in self._ancestors_of_work:
            return False
        if node.plan.semblance == "model":
            return not (self.model_calls or self.calls)
        if not self.model_calls:
            return not self._was_called(node.span.name)
        # A function that ran between two model calls may be why the model was called again.
        index = bisect_left(self.model_calls, node.span.start, key=attrgetter("start")) - 1
        if index < 0 or self.dialogue.following(index) is None:
            return False
        before = self.model_calls[index]
        is_unexplained = not (before.reply_recorded or before.failed or self._led_on(index))
        return is_unexplained and before.end <= node.span.start + CLOCK_STEP

    def _shows_the_agent_behind(self, request: Node) -> bool:
        """Returns whether the service that a request went to recorded any work.

        A streamed request's span ends at once, so that work may hang beside it.
        """
        return request.span.span_id in self._ancestors_of_work or any(
            service != request.span.resource.get("service.name") for service in self._working_services
        )

    @cached_property
    def _ancestors_of_work(self) -> set[str]:
        return self._ancestors(node for node in self.nodes if node.role != "other")

    @cached_property
    def _working_services(self) -> set[str | None]:
        return {
            as_name(node.span.resource.get("service.name")) for node in self.nodes if node.role != "other"
        }

    def _is_clear_without_attributes(self, node: Node) -> bool:
        if node.role == "other":
            is_known = bool(node.plan.convention) or is_infrastructure(node.values)
            return is_known or node.span.span_id in self._spans_around_the_run or self._is_in_a_call(node)
        if node.role != "model":
            return True
        index = self._model_call_of.get(id(node))
        if index is None:
            return True
        model_call = self.model_calls[index]
        if model_call.reply_recorded and not _reply_touches_an_edge(node):
            return True
        return model_call.finish() == "final" or (self.has_tool_records and self._led_on(index))

    @cached_property
    def _model_call_of(self) -> dict[int, int]:
        return {id(model_call.nodes[0]): index for index, model_call in enumerate(self.model_calls)}

    @cached_property
    def _parent_of(self) -> dict[str, str]:
        return {node.span.span_id: node.span.parent_id for node in self.nodes if not node.is_log}

    def _ancestors(self, nodes: Iterator[Node]) -> set[str]:
        found: set[str] = set()
        for node in nodes:
            span_id = node.span.parent_id
            while span_id and span_id not in found:
                found.add(span_id)
                span_id = self._parent_of.get(span_id, "")
        return found

    @cached_property
    def _spans_around_the_run(self) -> set[str]:
        """Holds the spans around the outermost work. One inside an agent may well be a tool's."""
        return self._ancestors(node for node in self.nodes if node.up is None and node.role != "other")

    @cached_property
    def _ancestors_of_calls(self) -> set[str]:
        return self._ancestors(node for call in self.calls for node in call.nodes)

    @staticmethod
    def _is_in_a_call(node: Node) -> bool:
        return node.up is not None and node.up.role in ("tool", "tool_part", "handoff", "not_run")

    @cached_property
    def _intervals(self) -> dict[str | None, list[tuple[int, int]]]:
        """For each tool, and under None for all, when each call was asked for, and the latest end by then."""
        intervals: dict[str | None, list[tuple[int, int]]] = {}
        asked = (
            (call.start if call.model_call is None else self.model_calls[call.model_call].start, call)
            for call in self.calls
        )
        for start, call in sorted(asked, key=itemgetter(0)):
            # A request that nothing answered has no end, since no later model call gives it one.
            end = _NEVER if call.status == "requested" else call.end
            for key in (None, call.name):
                known = intervals.setdefault(key, [])
                known.append((start, max(end, known[-1][1]) if known else end))
        return intervals

    def _has_a_call_for(self, node: Node) -> bool:
        """Returns whether a known call explains a span that speaks of a tool."""
        named = tool_named_by(node.values)
        if named is None and (self._is_in_a_call(node) or node.span.span_id in self._ancestors_of_calls):
            return True
        if named is None and node.span.span_id in self._spans_around_the_run:
            return True
        names = [name for name in self._intervals if name and named and _is_the_tool(named, name)]
        for name in names if named else [None]:
            intervals = self._intervals.get(name, [])
            place = bisect_left(intervals, (node.span.end + 1,))
            if place and intervals[place - 1][1] >= node.span.start:
                return True
        return False

    def empty_agent(self) -> Gap | None:
        """Looks for an agent of whose work nothing is seen."""
        if len(self.scopes) == 1 and (self.calls or self.model_calls):
            return None
        busy = self._busy_scopes()
        names = {self.scopes[index].name for index in busy}
        for index, scope in enumerate(self.scopes):
            node = scope.node
            if index in busy or node is None or node.role != "agent":
                continue
            is_remote = node.span.kind == KIND_CLIENT and not node.values.keys().isdisjoint(_ADDRESS_KEYS)
            has_twin = any(name == scope.name or same_name(name or "", scope.name or "") for name in names)
            if is_remote and not (has_twin and scope.name):
                return _gap(_REMOTE_AGENT, node)
            if not has_twin and not self._shows_its_work(node):
                return _gap(_EMPTY_AGENT, node)
        return None

    def _busy_scopes(self) -> set[int]:
        """Returns the scopes that called a model, a tool or another agent."""
        busy = {member.scope for members in (self.model_calls, self.calls) for member in members}
        return busy | {scope.caller for scope in self.scopes if scope.caller is not None}

    @cached_property
    def _parents(self) -> set[str]:
        return set(self._parent_of.values())

    def _shows_its_work(self, agent: Node) -> bool:
        return bool(
            agent.span.status == STATUS_ERROR
            or agent.span.span_id in self._parents
            or any(message.text is not None for message in agent.reply())
            or recorded(agent.read(agent.plan.answer)) is not None
        )


def _most_results_of_the_turn(first: Node, last: Node) -> int:
    """Returns an upper bound from the two prompts' undecoded text, or 0 if that gives none."""
    count: int = last.read(last.plan.result_count) or 0
    key = last.plan.prompt_key
    opening, whole = first.values.get(key), last.values.get(key)
    goes_on = type(opening) is str and type(whole) is str and whole.startswith(opening[:-1])
    if count and goes_on and first.is_known_to_open_a_turn():
        count -= first.read(first.plan.result_count) or 0
    return count


def _of_this_turn(prompt: Sequence[Message]) -> Sequence[Message]:
    """Returns what follows the user's last message, even if the text of that was not recorded."""
    spoken = (
        n for n in range(len(prompt), 0, -1) if prompt[n - 1].role == "user" and not prompt[n - 1].results
    )
    return prompt[next(spoken, 0) :]


def _is_the_tool(named: str, tool: str) -> bool:
    """Returns whether two names are one tool's, of which either may have its server's prefix."""
    return named.endswith(tool) or tool.endswith(named)


def _went_on_as_text(reply: str, next_prompt: Sequence[Message]) -> bool:
    """Returns whether the reply spells a call, or the prompt after it ends with a result as text."""
    latest = next_prompt[-1] if len(next_prompt) > 2 else None
    return spells_a_call(reply) or bool(latest and latest.text and spells_a_result(latest.text))


def _has_calls_as_text(history: Sequence[Message]) -> bool:
    texts = [message.text for message in history if message.role == "assistant" and message.text]
    return any(spells_a_call(text) and spells_a_result(text) for text in texts)


def _shows_a_plain_reply(prompt: Sequence[Message]) -> bool:
    """Returns whether the model's latest message in this history is text, and asks for nothing."""
    latest = next((message for message in reversed(prompt) if message.role == "assistant"), None)
    if latest is None or latest.text is None or latest.requests or latest.unread:
        return False
    return not spells_a_call(latest.text)


def _reply_touches_an_edge(node: Node) -> bool:
    """Returns whether a reply that is spread over many keys may have lost some.

    An SDK at its limit drops either the oldest attributes or the newest.
    """
    prefixes = tuple(key for key in node.plan.reply_keys if key.endswith("."))
    keys = list(node.span.attributes)
    return any(key.startswith(prefixes) for key in (*keys[:1], *keys[-1:]))
