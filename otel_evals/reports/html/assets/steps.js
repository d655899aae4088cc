// The list of a run's steps, each of which opens to its arguments and result.

/** The words and the tone for a step that did not simply succeed. */
function stateOf(step) {
  if (step.status === "requested") return ["never seen to run", "inconclusive"];
  if (step.exit) return [`exit ${step.exit}`, "fail"];
  return step.status === "error" ? ["error", "fail"] : null;
}

function oneLine(texts) {
  if (!data.content || !texts) return "";
  const literal = (text, quoted) => (quoted ? `"${text}"` : text).slice(0, 300);
  const line = texts
    .map(({ name, text, quoted }) => (name ? `${name}=` : "") + literal(text, quoted))
    .join(" ");
  return line === "{}" ? "" : line.replace(/\s*\n\s*/g, " ").slice(0, 300);
}

function stepList(drawing, pointed) {
  const agents = drawing.lanes.length > 1;
  const items = drawing.steps.map((step, at) => {
    const skipped = at && step.number - drawing.steps[at - 1].number - 1;
    return [
      skipped && el("li.skip", `${counted(skipped, "step")} left out`),
      el("li", stepItem(step, drawing, pointed.get(step.number), agents)),
    ];
  });
  return el("ol.steps", { on: { keydown: arrowKeys("summary", UP_AND_DOWN) } }, items);
}

function stepItem(step, drawing, checks, agents) {
  const state = stateOf(step);
  const [asked, outcome] = [oneLine(step.arguments), oneLine(step.result ?? step.error)];
  const looped = drawing.loops.find((loop) => loop.steps.includes(step.number));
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
      agents && step.agent && tag(step.agent),
      state && tag(...state),
      looped && tag(looped.tag, looped.tone),
      el("code.brief.call", asked && el("span", asked), outcome && el("span.faint", `→ ${outcome}`)),
    ),
    clock(step, drawing),
    el("span.took", step.status !== "requested" && duration(step.took)),
  );
  const tone = checks ? `pointed.${checks[0].tone}` : "";
  const item = el(`details.step.${tone}`, { id: `step-${step.number}` }, summary);
  item.addEventListener("toggle", () => item.append(stepBody(step, checks)), { once: true });
  return item;
}

/** Where the step lies in the run's real time. */
function clock(step, drawing) {
  const share = (time) => Math.min(time / (drawing.took || 1), 1);
  const style = { left: percent(share(step.start)), width: percent(share(step.took)) };
  return el("span.clock", { "aria-hidden": "true" }, el("span", { style }));
}

function stepBody(step, checks) {
  const facts = dotted(
    `started ${duration(step.start)} into the run`,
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
