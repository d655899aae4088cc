"""Decides which traces get a gap for a span that cannot be read."""

from otel_evals.telemetry.records import Batch, Defect


def attribute_defects(batch: Batch) -> Batch:
    """Charges a defect of unknown trace to every trace of its request: it may belong to any of them."""
    stray = next((defect for defect in batch.defects if not defect.trace_id), None)
    if stray is None:
        return batch
    traces = dict.fromkeys(span.trace_id for span in batch.spans)
    traces |= dict.fromkeys(log.trace_id for log in batch.logs if log.trace_id)
    if traces:
        # One gap a trace is enough, and keeps a request of many strays from growing quadratically.
        others = sum(not defect.trace_id for defect in batch.defects) - 1
        message = f"{stray.message} (and {others} more)" if others else stray.message
        batch.defects = [defect for defect in batch.defects if defect.trace_id]
        batch.defects += [Defect(trace_id, message, stray=True) for trace_id in traces]
    return batch
