"""Decides what of a trace's text may be shown. All text passes through here before any report has it.

Rules read the real run. The evaluator redacts what they found as it makes the results, so a `Report`
never holds more than may be shown, and reports have nothing to remember.
"""

import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from hashlib import sha256
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.model.attempt import AttemptRecord, Verification
from otel_evals.model.run import Crash, Gap, Run, Step, Turn
from otel_evals.model.secrets import mask_secrets, masked
from otel_evals.model.text import WITHHELD, printable, unmarked

_Text = TypeVar("_Text", str, str | None)

_SHORTEST_KNOWN = 4
_DEEPEST = 100
_LONGEST_CACHED = 200
# A trace id or a UUID, with what tells apart several runs that share it.
_OPAQUE_ID = re.compile(r"(?:[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?::[0-9a-f]+|#\d+)*")


class Redaction(Struct, frozen=True, kw_only=True):
    """What to leave out of trace text. By default, secrets are masked and the rest is shown."""

    withholds: bool = False
    """Prompts, arguments, results, answers and error texts are left out whole, as `--no-content` asks."""
    masks: bool = True
    """Text that is shaped like a secret is masked, and so is each of `known`."""
    known: tuple[str, ...] = ()
    """The texts that rules forbid and found in the run at hand."""
    find_forbidden: Callable[[Run], Iterable[str]] | None = None
    """Gives `known` for a run."""

    def for_run(self, run: Run) -> "Redaction":
        """Returns the redaction that also masks what the run's rules forbid and found in it."""
        if self.find_forbidden is None or self.withholds:
            return self
        spellings = (spelling for text in self.find_forbidden(run) for spelling in _spellings(text))
        return replace(self, known=tuple(dict.fromkeys(filter(None, spellings))), find_forbidden=None)

    def text(self, text: _Text, limit: int | None = None) -> _Text:
        """Returns a prompt, an answer or an error text as it may be shown, shortened to about `limit`."""
        if text is None:
            return None
        if self.withholds:
            return WITHHELD
        if not self.masks:
            return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"
        if text in self.known:
            return masked(text)
        # To mask a letter or a digit wherever it stands would leave nothing to read.
        return mask_secrets(text, limit, (one for one in self.known if len(one) >= _SHORTEST_KNOWN))

    def value(self, value: Any) -> Any:
        """Returns a step's arguments or result as they may be shown."""
        if self.withholds and value is not None:
            return WITHHELD
        return self._masked_value(value, _DEEPEST) if self.masks else value

    def name(self, name: _Text) -> _Text:
        """Returns the name of a tool, an agent or a model as it may be shown. Names are never withheld."""
        if not (name and self.masks):
            return name
        return _masked_name(name) if len(name) <= _LONGEST_CACHED else mask_secrets(name)

    def message(self, message: str) -> str:
        """Returns one of our own messages as a printable line, with each of its quotes redacted."""
        line = unmarked(message, self._quote)
        return mask_secrets(line) if self.masks else line

    def gap(self, gap: Gap) -> Gap:
        return replace(gap, message=self.message(gap.message))

    def crash(self, crash: Crash) -> Crash:
        stderr = self.text(crash.stderr)
        return Crash(self.message(crash.reason), stderr and "\n".join(map(printable, stderr.splitlines())))

    def run_id(self, run: Run) -> str:
        """Returns the run's id or, if that is an attribute's value that may not be shown, its trace's."""
        if run.id in run.trace_ids or _OPAQUE_ID.fullmatch(run.id) or self.text(run.id) == run.id:
            return run.id
        if run.trace_ids:
            return ":".join(filter(None, (run.trace_ids[0], run.span_id)))
        # A digest of the id alone could be matched against a list of likely values.
        return sha256(f"{run.start} {run.id}".encode(errors="replace")).hexdigest()[:32]

    def run(self, run: Run) -> Run:
        """Returns a copy of the run that is fit to be drawn, though no longer to be judged."""
        redaction = self.for_run(run)
        steps: dict[int, Step] = {}
        for step in run.steps:
            steps[step.number] = redaction._step(step, steps.get(step.parent.number) if step.parent else None)
        return replace(
            run,
            label=redaction.text(run.label),
            agent=self.name(run.agent),
            input=redaction.text(run.input),
            output=redaction.text(run.output),
            error=redaction.text(run.error),
            conversation=[redaction._turn(turn) for turn in run.conversation],
            steps=list(steps.values()),
            invocations=[replace(one, agent=self.name(one.agent)) for one in run.invocations],
            gaps=[redaction.gap(gap) for gap in run.gaps],
            crash=None if run.crash is None else redaction.crash(run.crash),
            attempt=run.attempt and redaction._attempt(run.attempt),
        )

    def _attempt(self, attempt: AttemptRecord) -> AttemptRecord:
        """Returns the parts of the record that reports draw: changed files, and how `verify` ended."""
        changes = attempt.changes
        if changes:
            files = (
                replace(one, path=self.name(one.path), diff=self.text(one.diff)) for one in changes.files
            )
            changes = replace(changes, files=tuple(files))
        verifications = (
            Verification(
                tuple(map(self.name, one.command)), one.passed, self.name(one.ending), self.text(one.output)
            )
            for one in attempt.verifications
        )
        return AttemptRecord(row=attempt.row, changes=changes, verifications=tuple(verifications))

    def _step(self, step: Step, parent: Step | None) -> Step:
        return replace(
            step,
            tool=self.name(step.tool),
            agent=self.name(step.agent),
            arguments=self.value(step.arguments),
            result=self.value(step.result),
            result_is_partial=step.partial_result,
            error=self.text(step.error),
            doubt=step.doubt and self.message(step.doubt),
            parent=parent,
        )

    def _turn(self, turn: Turn) -> Turn:
        return replace(
            turn,
            input=self.text(turn.input),
            output=self.text(turn.output),
            error=self.text(turn.error),
            added_inputs=[self.text(text) for text in turn.added_inputs],
        )

    def _quote(self, quote: str) -> str:
        """Redacts a quote. It was shortened before `known` was, so it may end in the start of one."""
        if quote.endswith("…") and not self.withholds:
            kept = quote[:-1]
            for start in range(len(kept) - _SHORTEST_KNOWN + 1) if self.known else ():
                if any(one.startswith(kept[start:]) for one in self.known):
                    return f"{self.text(kept[:start])}{masked(kept[start:])}…"
        return self.text(quote)

    def _masked_value(self, value: Any, depth: int, key: str = "") -> Any:
        if not depth:
            return "[nested too deeply]"
        if isinstance(value, dict):
            return {
                self._masked_value(name, depth): self._masked_value(one, depth - 1, str(name))
                for name, one in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._masked_value(one, depth - 1, key) for one in value]
        if isinstance(value, bytes):
            return self.text(str(value))
        if isinstance(value, str) or (isinstance(value, int) and value.bit_length() < 128):
            # A password shows only by the key that it stands under.
            lead, text = f'{mask_secrets(key)}="' if key else "", str(value)
            shown = self.text(text) if text in self.known else self.text(lead + text)
            shown = shown.removeprefix(lead) if shown.startswith(lead) else self.text(text)
            return value if shown == text else shown
        return value


@lru_cache(maxsize=1024)  # Every run repeats the same few names.
def _masked_name(name: str) -> str:
    return mask_secrets(name)


def _spellings(text: str) -> set[str]:
    """Returns the ways in which a text stands in a report: as it is, escaped, and on one line."""
    return {text, printable(text), json.dumps(text, ensure_ascii=False)[1:-1], " ".join(text.split())}


MASK_SECRETS = Redaction()
NO_CONTENT = Redaction(withholds=True)
SHOW_ALL = Redaction(masks=False)
