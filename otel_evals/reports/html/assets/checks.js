// What each rule found in one run.

function checkList(checks, drawing) {
  // Several rules may lack the same evidence, and one hint on how to record it is enough.
  const firstWith = (setting) => checks.find((one) => one.setting === setting);
  const items = checks.map((check) =>
    el(
      `li.check.${check.tone}`,
      sign(check.tone),
      el(
        "div",
        check.outcome !== "pass" && check.rule.because && el("p.because", check.rule.because),
        ruleLine(check),
        check.message && el("p", check.message, " ", jumps(check, drawing)),
        check.output && el("pre.output", { tabindex: "0" }, check.output),
        check.setting && firstWith(check.setting) === check && note(`To record it: ${check.setting}`),
        check.judge && note(check.judge),
      ),
    ),
  );
  return el("ul.checks", items);
}

function ruleLine({ rule, tone, outcome, message, figure }) {
  return el(
    "p.rule",
    el("code", rule.text),
    tone !== outcome && tag(dotted(WORDS[tone], outcome === "inconclusive" && outcome), tone),
    !message && figure != null && el("span.faint", `measured ${number(figure)}`),
    el("span.place", rule.place),
  );
}

/** Buttons that lead to the steps, and to the turn, that a check points at. */
function jumps({ steps, turn }, drawing) {
  const button = (label, text, click) =>
    el("button.jump", { type: "button", "aria-label": label, on: { click } }, text);
  const drawn = steps.filter((step) => drawing?.steps.some((one) => one.number === step)).slice(0, 8);
  const hasTurn = drawing?.turnCount > 1 && drawing.turns.some((one) => one.number === turn);
  return [
    hasTurn && button(`Go to turn ${turn}`, `turn ${turn}`, () => goToTurn(turn)),
    drawn.map((step, at) =>
      button(`Open step ${step}`, at ? `${step}` : `step ${step}`, () => openStep(step)),
    ),
  ];
}

function passedChecks(checks) {
  const summary = el("summary", `${counted(checks.length, "rule")} passed`);
  return checks.length && el("details.passed", summary, checkList(checks));
}
