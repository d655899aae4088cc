"""Which step came first.

A is before B when A ended no later than B started, or B's span descends from A's. Other steps are
parallel. Coarse clocks tie, so steps are compared by the moments `opened` and `closed`, which take
model turns into account and mean nothing outside their run:

    a.closed <  b.opened    A is before B
    a.closed == b.opened    the clocks tie and no model turn decides: A may be before B
    a.closed >  b.opened    A is not before B, unless B descends from it
"""

from otel_evals.model.run import Step


def descends(step: Step, ancestor: Step) -> bool:
    parent = step.parent
    while parent is not None and parent.number > ancestor.number:
        parent = parent.parent
    return parent is not None and parent.number == ancestor.number


def before(first: Step, second: Step) -> bool:
    return first.closed < second.opened or descends(second, first)


def may_be_before(first: Step, second: Step) -> bool:
    return first.number != second.number and (first.closed <= second.opened or descends(second, first))
