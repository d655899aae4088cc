// A run turn by turn: what the user said, the steps that followed, and the answer.

const LONGEST_SPEECH = 320;

function conversation(drawing, troubles) {
  const [pointed, byTurn] = [pointedBy(troubles), Map.groupBy(drawing.steps, (step) => step.turn)];
  const turns = drawing.turns.map((turn, at) => {
    const skipped = at && turn.number - drawing.turns[at - 1].number - 1;
    const steps = byTurn.get(turn.number) ?? [];
    const check = troubles.find((one) => one.turn === turn.number);
    return [
      skipped && el("p.skip", `${counted(skipped, "turn")} left out`),
      el(
        "section.turn",
        { id: `turn-${turn.number}`, tabindex: "-1" },
        drawing.turnCount > 1 && turnHeading(turn, check),
        speech("user", "User", turn.input, `input-${turn.number}`),
        turn.added && speech("user", "User", turn.added, `added-${turn.number}`),
        steps.length && stepList(steps, turn, drawing, pointed),
        !drawing.stepCount && drawing.turnCount === 1 && el("p.skip", "No tool call was seen."),
        (turn.output || !(turn.closing || turn.error || drawing.pending)) &&
          speech("reply", "Agent", turn.output, `answer-${turn.number}`),
        turn.error && speech("reply.fail", "Error", turn.error, `error-${turn.number}`),
      ),
    ];
  });
  return el("div.conversation", { on: { keydown: arrowKeys("summary", UP_AND_DOWN) } }, turns);
}

function turnHeading(turn, check) {
  const mark = check && el("span", { role: "img", "aria-label": "pointed at" }, "▶ ");
  return el(`h4.${check?.tone ?? "plain"}`, mark, `Turn ${turn.number}`);
}

/** What one side said. A long text shows its start, and opens to the rest. */
function speech(kind, speaker, texts, id) {
  const caption = el("span.caption", speaker);
  if (!texts || !data.content)
    return el(`p.said.${kind}`, caption, el("span.faint", texts ? "withheld" : "not recorded"));
  const [{ text, cut }] = texts;
  if (!cut && text.length <= LONGEST_SPEECH && text.split("\n").length <= 4)
    return el(`p.said.${kind}`, caption, text ? el("span.words", text) : el("span.faint", "empty"));
  const start = el("span.words", clipped(text.replace(/\s+/g, " "), LONGEST_SPEECH));
  return el(
    "details.step",
    { id },
    el(`summary.said.${kind}`, caption, start),
    el("div.body", recorded(speaker, texts)),
  );
}

function goToTurn(turnNumber) {
  const turn = document.getElementById(`turn-${turnNumber}`);
  turn.focus({ preventScroll: true });
  turn.scrollIntoView({ block: "center" });
}
