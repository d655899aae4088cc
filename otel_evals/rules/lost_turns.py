"""Tells where lost telemetry leaves the turns of a conversation in doubt."""

from otel_evals.model.run import Gap, Run, Turn

UNSEEN_TURNS = Gap("lost_turn", "it continues a conversation whose earlier turns were not seen")


def merged_turns(run: Run) -> dict[int, Gap]:
    """Returns the numbers of the turns that may really be several, each with the gap that is the reason.

    Work whose agent span was lost shows no message of the user, so it is read as part of a turn beside it.
    """
    lost = {gap.turn: gap for gap in reversed(run.gaps) if gap.kind in ("no_end", "lost_parent")}
    if not lost:
        return {}
    gaps = ((turn, lost.get(turn.number) or lost.get(None)) for turn in run.turns)
    return {turn.number: gap for turn, gap in gaps if gap and _has_stray_work(turn)}


def _has_stray_work(turn: Turn) -> bool:
    """Says whether some of the turn's spans hang from a lost one, and others do not."""
    seen = {span.span_id for span in turn.spans}
    tops = {span.parent_id or span.span_id for span in turn.spans if span.parent_id not in seen}
    return len(tops) > 1 and not tops <= seen


def misnumbered_turns(run: Run) -> dict[int, Gap]:
    """Returns the turns that may be several or that follow a lost one. Later numbers are in doubt too."""
    after_a_loss = {gap.span_id: gap for gap in run.gaps if gap.kind == "lost_turn"}
    following = {
        turn.number: after_a_loss[turn.span_id] for turn in run.conversation if turn.span_id in after_a_loss
    }
    return following | merged_turns(run)


def gap_hiding_a_turn(run: Run) -> Gap | None:
    """Returns a gap in which a whole turn, or the line between two, may have been lost."""
    if not run.gaps:
        return None
    anywhere = [gap for gap in run.gaps if gap.turn is None and gap.kind != "hidden_tools"]
    return next(
        iter(anywhere if anywhere and len(run.conversation) > 1 else merged_turns(run).values()), None
    )


def gap_in_numbering(misnumbered: dict[int, Gap], number: int) -> Gap | None:
    """Returns the gap that makes it doubtful which turn has this number, given `misnumbered_turns`."""
    return next((gap for first, gap in misnumbered.items() if first <= number), None)
