// One run: what its checks found, then what it did.

function runView(testCase, run) {
  const drawing = drawings.get(run.id);
  const troubles = troublesOf(testCase, run);
  const checks = testCase && checksOf(testCase, run);
  return [
    runHeading(testCase, run, drawing),
    run.failure && el("div.callout.fail", el("strong", "The agent did not finish"), el("pre", run.failure)),
    troubles.length && checkList(troubles, drawing),
    checks && passedChecks(checks.filter((check) => check.tone === "pass")),
    drawing
      ? trajectory({ ...drawing, loops: drawing.loops.map((loop) => named(loop, checks)) }, troubles)
      : notDrawn(run),
  ];
}

/** Loops are found with the default options, and the case's own `no_loops` has the last word on each. */
function named(loop, checks) {
  const times = `${number(loop.times)} times`;
  const asLoop = (sure, aside = "") => ({
    ...loop,
    tone: "looped",
    tag: sure ? "loop" : "loop?",
    label: `${sure ? "loop" : "possible loop"}, ${times}${aside}`,
  });
  const own = checks?.filter((check) => check.rule.name === "no_loops") ?? [];
  if (!own.length) return asLoop(loop.sure, checks ? " (not checked)" : "");
  const blaming = own.filter((check) => check.steps.some((step) => loop.steps.includes(step)));
  if (blaming.length) return asLoop(blaming.some((check) => check.outcome === "fail"));
  // A rule points only at its first loop, so only a pass shows that this one is allowed.
  const aside = own.every((check) => check.outcome === "pass") ? " (allowed)" : "";
  return { ...loop, tone: "plain", tag: "repeat", label: `repeated ${times}${aside}` };
}

function runHeading(testCase, run, drawing, view) {
  const listed = testCase ? listedRuns(testCase) : data.loose;
  const runs = listed.includes(run) ? listed : (testCase?.runs ?? []);
  const isNarrowed = testCase && runs.length < testCase.runs.length;
  const at = runs.indexOf(run);
  const move = (id, text, other) =>
    el("a.button", { id, href: other && runLink(testCase, other.id, view) }, text);
  const self = el(
    "a",
    { href: link({ case: testCase?.name, run: run.id }), title: "Link to this run" },
    run.id,
  );
  return el(
    "div.run-heading",
    el(
      "div",
      el(testCase ? "h3" : "h2", run.verdict && [sign(run.verdict), " "], "Run ", el("code", self)),
      run.row && el("p", run.row),
      drawing && note(runFacts(drawing)),
    ),
    runs.length > 1 &&
      el(
        "div.pager",
        el("span.faint", `${number(at + 1)} of ${number(runs.length)}${isNarrowed ? " that match" : ""}`),
        move("previous", "Previous", runs[at - 1]),
        move("next", "Next", runs[at + 1]),
      ),
  );
}

function runFacts(drawing) {
  return dotted(
    drawing.turnCount > 1 && counted(drawing.turnCount, "turn"),
    counted(drawing.stepCount, "step"),
    drawing.modelCallCount && counted(drawing.modelCallCount, "model call"),
    drawing.tokens !== null && (drawing.partialTokens ? "at least " : "") + counted(drawing.tokens, "token"),
    drawing.took && duration(drawing.took),
    drawing.began && `${new Date(drawing.began).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    drawing.dialects.join(" + "),
  );
}

function trajectory(drawing, troubles) {
  const pointed = pointedBy(troubles);
  const gaps = el(
    "ul",
    drawing.gaps.map((gap) => el("li", gap)),
  );
  const [title, span] = drawing.turnCount > 1 ? ["Conversation", "turn"] : ["Steps", "run"];
  const partial = `${number(drawing.steps.length)} of ${counted(drawing.stepCount, "step")} are drawn`;
  return [
    drawing.gaps.length &&
      el(
        "div.callout.inconclusive",
        el("strong", "The trace is incomplete, so any step may be missing"),
        gaps,
      ),
    drawing.lanes.length && [
      el("div.section", el("h3", "Timeline"), legend(drawing, pointed)),
      timeline(drawing, pointed, openStep),
    ],
    drawing.steps.length < drawing.stepCount &&
      note(`${partial}: both ends, and those around a step that a check points at. `, showCommand(drawing)),
    el(
      "div.section",
      el("h3", title),
      drawing.steps.length && drawing.took && note(`Bars show time within the ${span}`),
    ),
    conversation(drawing, troubles),
    drawing.workspace && workspaceView(drawing.workspace),
    drawing.lacks.length && lacking(drawing.lacks),
  ];
}

function legend(drawing, pointed) {
  const [first] = pointed.values();
  return el(
    "p.note.legend",
    el("span", "In order, not to scale"),
    drawing.lanes.some((lane) => lane.marks.some((mark) => mark.row)) && el("span", "stacked calls overlap"),
    drawing.modelCalls.length && el("span", el("span.model"), "model call"),
    first && el("span", el(`span.${first[0].tone}`, "▶"), "a check points here"),
  );
}

function lacking(lacks) {
  const settings = [...new Set(present(lacks.map((lack) => lack.setting)))];
  const item = (lack) => el("li", el("strong", lack.message), el("span.faint", `: ${lack.affects}`));
  return [
    el("div.section", el("h3", "Not recorded, and what that can leave undecided")),
    el(
      "div.callout",
      el("ul", lacks.map(item)),
      settings.map((setting) => el("p", `To record it: ${setting}`)),
    ),
  ];
}

function notDrawn(run) {
  if (run.absent) return null;
  return el(
    "div.callout",
    el("strong", "This run's steps were left out to keep the page small"),
    el("p", showCommand(run)),
  );
}

function showCommand({ id }) {
  if (!data.traces) return "The traces were not kept, so there is no more to see. --store DIR keeps them.";
  // People paste this into a shell, so the id ends where it could have an effect there. Its start is enough.
  const [start] = id.match(/^[\p{L}\p{N}_ .:/@#=+,-]*/u);
  const word = /^\w[\w.:/-]*$/.test(start) ? start : `"${start}"`;
  return ["For all of it: ", el("code.command", `otel-evals show ${data.traces} --run ${word}`)];
}
