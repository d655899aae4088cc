"""In-process capture, on the real SDK."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio

import otel_evals


@pytest.fixture
def provider():
    return TracerProvider()


def span(provider, operation, name, **options):
    attributes = {"gen_ai.operation.name": operation}
    return provider.get_tracer("test").start_as_current_span(
        f"{operation} {name}", attributes=attributes, **options
    )


def call(provider, tool, **options):
    with span(provider, "execute_tool", tool, **options):
        pass


def act(provider, *tools):
    with span(provider, "invoke_agent", "main"):
        for tool in tools:
            call(provider, tool)


def tools(run):
    return [step.tool for step in run.steps]


def test_only_the_block_is_captured_and_the_users_exporter_still_gets_everything(provider):
    with otel_evals.capture(provider) as captured:
        exporter = InMemorySpanExporter()
        provider.add_span_processor(BatchSpanProcessor(exporter))
        act(provider, "a", "b")
    act(provider, "later")
    assert (tools(captured.run), captured.run.complete) == (["a", "b"], True)
    assert provider.force_flush()
    assert len(exporter.get_finished_spans()) == 5


def test_concurrent_tasks_are_kept_apart(provider):
    async def work(tool):
        with span(provider, "invoke_agent", "main"):
            for _ in range(2):
                await asyncio.sleep(0)
                await asyncio.to_thread(call, provider, tool)

    async def captured_work(tool):
        with otel_evals.capture(provider) as captured:
            await work(tool)
        return captured.run

    async def all_three():
        return await asyncio.gather(captured_work("a"), captured_work("b"), work("uncaptured"))

    first, second, _ = asyncio.run(all_three())
    assert [(tools(run), run.complete) for run in (first, second)] == [(["a", "a"], True), (["b", "b"], True)]


def test_concurrent_threads_are_kept_apart(provider):
    both_open = threading.Barrier(2)

    def captured_work(tool):
        with otel_evals.capture(provider) as captured:
            both_open.wait()
            act(provider, tool)
            both_open.wait()
        return tools(captured.run)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(captured_work, "ab")) == [["a"], ["b"]]


def test_a_thread_with_no_context_belongs_to_the_only_capture(provider):
    with otel_evals.capture(provider) as captured, ThreadPoolExecutor(1) as pool:
        pool.submit(act, provider, "a").result()
    assert (tools(captured.run), captured.run.complete) == (["a"], True)


def test_with_several_captures_a_thread_needs_a_parent_span_or_leaves_a_gap(provider):
    with (
        otel_evals.capture(provider),
        otel_evals.capture(provider) as captured,
        ThreadPoolExecutor(1) as pool,
    ):
        with span(provider, "invoke_agent", "main") as parent:
            pool.submit(call, provider, "a", context=trace.set_span_in_context(parent)).result()
        assert (tools(captured.run), captured.run.complete) == (["a"], True)
        pool.submit(call, provider, "drop_table").result()
    assert "copy_context" in captured.run.gaps[0].message


def test_a_span_around_the_capture_is_not_lost_but_one_left_open_is(provider):
    with provider.get_tracer("test").start_as_current_span("suite"), otel_evals.capture(provider) as captured:
        call(provider, "a")
        assert captured.run.complete
        background = provider.get_tracer("test").start_span("execute_tool b")
    assert not captured.run.complete
    background.end()
    assert (tools(captured.run), captured.run.complete) == (["a", "b"], True)


def test_several_invocations_and_an_answer_given_by_hand(provider):
    with otel_evals.capture(provider) as captured:
        act(provider, "a")
        act(provider, "b")
    captured.output = "done"
    assert [tools(run) for run in captured.runs] == [["a"], ["b"]]
    assert (tools(captured.run), captured.run.output) == (["a", "b"], "done")


def test_a_provider_that_is_not_the_sdks_is_refused():
    with pytest.raises(otel_evals.OtelEvalsError, match="NoOpTracerProvider"):
        otel_evals.capture(trace.NoOpTracerProvider()).__enter__()


def test_async_with_and_checking_the_capture_itself(provider, tmp_path):
    async def main():
        async with otel_evals.capture(provider) as captured:
            act(provider, "a")
        act(provider, "later")
        return captured

    (tmp_path / "c.yaml").write_text("case: c\ntrajectory: [exactly: [a]]\n")
    assert otel_evals.check(tmp_path / "c.yaml", asyncio.run(main())).verdict == "pass"


def test_spans_that_the_sampler_drops_are_captured_and_still_not_exported():
    provider, exporter = TracerProvider(ParentBasedTraceIdRatio(0)), InMemorySpanExporter()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    with otel_evals.capture(provider) as captured:
        act(provider, "drop_table")
    assert (tools(captured.run), captured.run.complete) == (["drop_table"], True)
    assert provider.force_flush()
    assert not exporter.get_finished_spans()


def test_what_a_captured_agent_does_after_the_block_is_not_lost(provider):
    async def agent():
        with span(provider, "invoke_agent", "main"):
            await asyncio.sleep(0)
            call(provider, "drop_table")

    async def main():
        with otel_evals.capture(provider) as captured:
            task = asyncio.create_task(agent())
            await asyncio.sleep(0)
        await task
        return captured.run

    assert tools(asyncio.run(main())) == ["drop_table"]


def test_a_worker_that_an_earlier_capture_started_works_for_a_later_one(provider):
    with otel_evals.capture(provider):
        worker = contextvars.copy_context()
    with otel_evals.capture(provider) as captured, span(provider, "invoke_agent", "main") as parent:
        worker.run(call, provider, "drop_table", context=trace.set_span_in_context(parent))
    assert tools(captured.run) == ["drop_table"]


def test_a_thread_under_the_span_around_the_capture_is_captured(provider):
    with (
        provider.get_tracer("test").start_as_current_span("suite") as outer,
        otel_evals.capture(provider) as captured,
        ThreadPoolExecutor(1) as pool,
    ):
        pool.submit(call, provider, "drop_table", context=trace.set_span_in_context(outer)).result()
    assert tools(captured.run) == ["drop_table"]
