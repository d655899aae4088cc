// The list of a run's steps, each of which opens to its arguments and result.

const TEST_MARKS = {
  passed: ["tests passed", "pass"],
  failed: ["tests failed", "fail"],
  empty: ["no test ran", "inconclusive"],
  blocked: ["tests failed or never ran", "fail"],
  silent: ["tests ran", "plain"],
  running: ["tests unfinished", "inconclusive"],
};

/** The words and the tone of each thing to know about a step at a glance, the most telling last. */
function marksOf({ tool, status, exit, coding }) {
  if (status === "requested") return [["never seen to run", "inconclusive"]];
  const tests = coding?.tests && (TEST_MARKS[coding.tests] ?? ["tests, verdict unknown", "inconclusive"]);
  const failure = exit ? [`exit ${exit}`, "fail"] : status === "error" && ["error", "fail"];
  const edit = coding?.edits && !/edit/i.test(tool) && ["edit", "edited"];
  return [edit, (exit || tests?.[1] !== "fail") && failure, tests].filter(Boolean);
}

function oneLine(texts) {
  if (!data.content || !texts) return "";
  // Coding agents start command after command with the same long cd, which would fill the line.
  const start = (text) => text.replace(/^cd [^&;\n]{20,}(&&|;|\n)/, "cd … $1").slice(0, 300);
  const literal = (text, quoted) => (quoted ? `"${start(text)}"` : start(text));
  const line = texts
    .map(({ name, text, quoted }) => (name ? `${name}=` : "") + literal(text, quoted))
    .join(" ");
  return line === "{}" ? "" : line.replace(/\s*\n\s*/g, " ").slice(0, 300);
}

/** The name of each step's lane, where the run has several. */
function lanesByStep({ lanes }) {
  const ofLane = ({ agent, marks }) =>
    marks.filter(({ kind }) => kind === "step").map(({ of }) => [of, agent]);
  return new Map(lanes.length > 1 ? lanes.flatMap(ofLane) : []);
}

function stepList(steps, turn, drawing, pointed) {
  const [first, lanes] = [drawing.steps.indexOf(steps[0]), lanesByStep(drawing)];
  const items = steps.map((step, at) => {
    const skipped = step.number - (drawing.steps[first + at - 1]?.number ?? 0) - 1;
    const looped = drawing.loops.find((loop) => loop.steps.includes(step.number));
    const tags = [
      lanes.get(step.number) && tag(lanes.get(step.number)),
      looped && tag(looped.tag, looped.tone),
    ];
    const took = el("span.took", step.status !== "requested" && duration(step.took));
    const item = stepItem(
      step,
      pointed.get(step.number),
      tags,
      drawing.took !== null && [clock(step, turn), took],
    );
    item.id = `step-${step.number}`;
    return [skipped && el("li.skip", `${counted(skipped, "step")} left out`), el("li", item)];
  });
  return el("ol.steps", items);
}

/** A step in one line, with `tags` after its tool and `aside` at its end. It opens to its details. */
function stepItem(step, checks, tags, aside) {
  const printed = step.coding?.output && [{ text: step.coding.output }];
  const [request, outcome] = [oneLine(step.arguments), oneLine(printed || (step.result ?? step.error))];
  const summary = el(
    "summary",
    el(
      "span.number",
      checks && el("span", { role: "img", "aria-label": "pointed at" }, "▶ "),
      `${step.number}`,
    ),
    el(
      "span.what",
      el("code.tool", step.tool),
      tags,
      marksOf(step).map((mark) => tag(...mark)),
      el("code.brief.call", request && el("span", request), outcome && el("span.faint", `→ ${outcome}`)),
    ),
    aside,
  );
  const item = el(`details.step.${checks ? `pointed.${checks[0].tone}` : ""}`, summary);
  item.addEventListener("toggle", () => item.append(stepBody(step, checks)), { once: true });
  return item;
}

/** Where the step lies in its turn's real time. */
function clock(step, turn) {
  const share = (time) => Math.min(time / (turn.took || 1), 1);
  const style = { left: percent(share(step.start)), width: percent(share(step.took)) };
  return el("span.clock", { "aria-hidden": "true" }, el("span", { style }));
}

function stepBody(step, checks) {
  const facts = dotted(
    step.start && `started after ${duration(step.start)}`,
    step.agent && `agent ${step.agent}`,
    step.inside && `inside step ${step.inside}`,
    step.span ? `span ${step.span}` : "no span of its own",
  );
  return el(
    "div.body",
    checks?.map((check) => el(`p.${check.tone}`, el("code", check.rule.name), `: ${check.message}`)),
    step.caveats?.map((caveat) => el("p.inconclusive", caveat)),
    el(
      "div.values",
      recorded("Arguments", step.arguments),
      (step.result || !step.error) && recorded("Result", step.result),
      step.error && recorded("Error", step.error),
    ),
    note(facts),
  );
}

function recorded(title, texts) {
  const shown = texts?.map(({ name, text, cut }) => [
    name && el("code.key", name),
    text
      ? el("pre", { tabindex: (text.length > 400 || text.split("\n").length > 12) && "0" }, text)
      : note("empty"),
    cut && note(`${counted(cut, "character")} left out at […]`),
  ]);
  return el("div.value", el("p.caption", title), shown ?? note("not recorded"));
}

function openStep(stepNumber) {
  const item = document.getElementById(`step-${stepNumber}`);
  item.open = true;
  item.querySelector("summary").focus({ preventScroll: true });
  // The body is added on the toggle event, which comes later, so it needs room below.
  item.scrollIntoView({ block: "center" });
}
