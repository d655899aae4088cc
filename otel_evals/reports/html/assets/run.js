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
      ? trajectory(
          { ...drawing, loops: drawing.loops.map((loop) => named(loop, checks)) },
          pointedBy(troubles),
        )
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
  const runs = testCase?.runs ?? data.loose;
  const at = runs.indexOf(run);
  const move = (id, text, other) =>
    el("a.button", { id, href: other && link({ case: testCase?.name, run: other.id, view }) }, text);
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
      drawing && note(runFacts(drawing)),
    ),
    runs.length > 1 &&
      el(
        "div.pager",
        el("span.faint", `${number(at + 1)} of ${number(runs.length)}`),
        move("previous", "Previous", runs[at - 1]),
        move("next", "Next", runs[at + 1]),
      ),
  );
}

function runFacts(drawing) {
  return dotted(
    counted(drawing.stepCount, "step"),
    drawing.modelCallCount && counted(drawing.modelCallCount, "model call"),
    drawing.tokens !== null && (drawing.partialTokens ? "at least " : "") + counted(drawing.tokens, "token"),
    drawing.took && duration(drawing.took),
    drawing.began && `${new Date(drawing.began).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    drawing.dialects.join(" + "),
  );
}

function checkList(checks, drawing) {
  const drawn = new Set(drawing?.steps.map((step) => step.number));
  const stepButton = (step, at) => {
    const attributes = {
      type: "button",
      "aria-label": `Open step ${step}`,
      on: { click: () => openStep(step) },
    };
    return el("button.jump", attributes, at ? `${step}` : `step ${step}`);
  };
  const items = checks.map(({ rule, tone, outcome, message, steps, setting, figure, judge }, at) =>
    el(
      `li.check.${tone}`,
      sign(tone),
      el(
        "div",
        el(
          "p.rule",
          el("code", rule.text),
          tone !== outcome && tag(dotted(WORDS[tone], outcome === "inconclusive" && outcome), tone),
          !message && figure != null && el("span.faint", `measured ${number(figure)}`),
          el("span.place", rule.place),
        ),
        message &&
          el(
            "p",
            message,
            " ",
            steps
              .filter((step) => drawn.has(step))
              .slice(0, 8)
              .map(stepButton),
          ),
        setting &&
          checks.findIndex((one) => one.setting === setting) === at &&
          note(`To record it: ${setting}`),
        judge && note(judge),
      ),
    ),
  );
  return el("ul.checks", items);
}

function passedChecks(checks) {
  const summary = el("summary", `${counted(checks.length, "rule")} passed`);
  return checks.length && el("details.passed", summary, checkList(checks));
}

function trajectory(drawing, pointed) {
  const gaps = el(
    "ul",
    drawing.gaps.map((gap) => el("li", gap)),
  );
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
    el("div.section", el("h3", "Steps"), drawing.steps.length && note("The bars are to scale in time")),
    el(
      "div.card",
      said("Input", drawing.input),
      drawing.steps.length ? stepList(drawing, pointed) : el("p.skip", "No tool call was seen."),
      said("Answer", drawing.output),
    ),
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

function said(title, texts) {
  const brief = data.content && texts ? el("span.brief", oneLine(texts)) : null;
  if (!brief)
    return el("p.said", el("span.caption", title), el("span.faint", texts ? "withheld" : "not recorded"));
  return el(
    "details.step",
    el("summary.said", el("span.caption", title), brief),
    el("div.body", recorded(title, texts)),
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
  return el(
    "div.callout",
    el("strong", "This run's steps were left out to keep the page small"),
    el("p", showCommand(run)),
  );
}

// People paste this into a shell, so an id goes in only if it has no effect there.
function showCommand({ id }) {
  return [
    "For all of it: ",
    el("code", `otel-evals show ${data.traces} --run ${/^\w[\w.:/-]*$/.test(id) ? id : "ID"}`),
  ];
}
