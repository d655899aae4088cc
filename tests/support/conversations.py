"""Hand-made conversations, recorded as most frameworks do: a trace a turn, the history in each prompt."""

from support.spans import agent, answer, ask, chat, message, text, tool

ID = "gen_ai.conversation.id"


def user(words):
    return message("user", text(words))


def assistant(words):
    return message("assistant", text(words))


class Talk:
    """Gives the spans of each turn, and keeps the history and the clock."""

    def __init__(self, name="c", *, key=ID, clock=0, content=True):
        self.name, self.clock, self.content = name, clock, content
        self.marks = {key: name} if key else {}
        self.history = []

    def turn(
        self, words, tools=(), reply="ok", *, trace=None, parent=None, called="main", extra=None, **more
    ):
        start = self.clock = self.clock + 100
        trace, root = trace or f"{self.name}-{start}", f"a{start}"
        self.history.append(user(words))
        spans = []
        for name in tools:
            call_id = f"call-{trace}-{self.clock}"
            spans.append(self._chat(root, trace, ask(name, call_id, order=7), "tool_calls"))
            result = {"gen_ai.tool.call.result": "found"} if self.content else {}
            spans.append(
                tool(
                    f"t{self.clock}", root, self.clock + 1, self.clock + 2, name, call_id, result, trace=trace
                )
            )
            self.history.append(answer(call_id, "found"))
            self.clock += 3
        spans.append(self._chat(root, trace, text(reply), "stop"))
        marks = self.marks | (extra or {})
        return [agent(root, parent, start - 1, self.clock + 1, called, marks, trace=trace, **more), *spans]

    def _chat(self, root, trace, part, finish):
        self.clock += 2
        content = ([part], self.history) if self.content else (None, None)
        usage = {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 1}
        extra = {"gen_ai.response.finish_reasons": [finish], **usage}
        made = chat(f"m{self.clock}", root, self.clock - 1, self.clock, *content, extra, trace=trace)
        self.history.append(message("assistant", part))
        return made


def turns_of(run):
    """Each turn's input, tools and answer."""
    return [
        (turn.input, [step.tool for step in run.steps if step.turn == turn.number], turn.output)
        for turn in run.turns
    ]
