"""Collects an agent's spans in its own process, beside whatever else exports them."""

from typing import TYPE_CHECKING, Self

from otel_evals.model.run import Evidence, Gap, Run
from otel_evals.trajectory import build_runs, one_run

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

_STILL_OPEN = Gap("no_end", "a span that began in the capture has not ended")
_UNCLAIMED = Gap(
    "lost_parent",
    "a thread with no context did an agent's work while several captures were open "
    "(start it with contextvars.copy_context().run)",
)
# What mends an exported trace, such as flushing or OTEL_EXPORTER_OTLP_*, does nothing for a capture.
_SETTINGS: dict[Evidence, str] = {
    "tools": "switch on the framework's instrumentation. If it has a tracer provider of its own, give that "
    "to capture(provider) or trajectory.watch(provider)",
    "end": "start the agent inside the capture, and let its tasks and your own spans end before checking",
}


class Capture:
    """Holds the telemetry of a `with` block, and of the tasks and threads that it starts."""

    _takes_everything = False

    def __init__(self, provider: "TracerProvider | None" = None) -> None:
        from otel_evals.in_process.span_processor import Recorder  # The SDK is slow to import.

        self.output: str | None = None
        """Set it to what the agent returned, if its telemetry does not record the answer."""
        self._provider = provider
        self._recorder = Recorder(self._takes_everything)

    def __enter__(self) -> Self:
        self._recorder.open(self._provider)
        return self

    def __exit__(self, *_: object) -> None:
        self._recorder.close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    @property
    def run(self) -> Run:
        """Everything captured so far, as one run."""
        run = one_run(self._recorder.own.batch())
        run.id = run.id or "capture"
        if self.output is not None:
            run.set_output(self.output)
        return self._with_gaps([run])[0]

    @property
    def runs(self) -> list[Run]:
        """Everything captured so far, split into runs as a trace file would be."""
        return self._with_gaps(build_runs(self._recorder.own.batch()))

    def _with_gaps(self, runs: list[Run]) -> list[Run]:
        gaps = [_STILL_OPEN] if self._recorder.has_open_spans else []
        if build_runs(self._recorder.unclaimed.batch()):
            gaps.append(_UNCLAIMED)
        for run in runs:
            run.gaps = [*gaps, *run.gaps]
            silent = any(gap.kind == "no_telemetry" for gap in run.gaps)
            run.settings = {**run.settings, **(_SETTINGS if silent else {"end": _SETTINGS["end"]})}
        return runs


def capture(provider: "TracerProvider | None" = None) -> Capture:
    """Collects the spans of a `with` block, in synchronous or asynchronous code.

    It listens to `provider`, else to the global tracer provider, which it sets up if nothing has.
    """
    return Capture(provider)
