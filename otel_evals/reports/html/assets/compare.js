// A run aligned, step by step, against a passing run of the same case.

const MOST_CANDIDATES = 20;

function passingRuns(testCase, run) {
  const others = testCase.runs.filter((one) => one !== run && one.verdict === "pass" && drawings.has(one.id));
  return others.slice(0, MOST_CANDIDATES);
}

function compareView(testCase, run) {
  const drawing = drawings.get(run.id);
  const heading = runHeading(testCase, run, drawing, "compare");
  if (!drawing) return [heading, notDrawn(run)];
  const own = comparable(drawing);
  const candidates = passingRuns(testCase, run)
    .map(({ id }) => ({ id, rows: aligned(own, comparable(drawings.get(id))) }))
    .sort((one, other) => distance(one.rows) - distance(other.rows));
  if (!candidates.length) return [heading, note("No other passing run of this case is drawn on this page.")];

  const troubles = troublesOf(testCase, run);
  const result = el("div");
  const options = candidates.map(({ id }, at) => el("option", shortId(id) + (at ? "" : " (the most alike)")));
  const choice = el("select", options);
  const update = () =>
    result.replaceChildren(...alignment(run, candidates[choice.selectedIndex], testCase, troubles));
  choice.addEventListener("change", update);
  update();
  const picker = el("label.picker", "Against passing run ", choice);
  return [heading, troubles.length && checkList(troubles), picker, result];
}

/** The steps, with calls that began together in a fixed order, since theirs means nothing. */
function comparable(drawing) {
  const marks = drawing.lanes.flatMap((lane) => lane.marks).filter((mark) => mark.kind === "step");
  const columns = new Map(marks.map((mark) => [mark.of, mark.first]));
  const keyed = (step) => ({
    ...step,
    column: columns.get(step.number),
    call: step.tool + sorted(step.arguments),
  });
  const depth = (step) => step.inside ?? 0;
  return drawing.steps
    .map(keyed)
    .sort(
      (one, other) =>
        one.column - other.column || depth(one) - depth(other) || one.call.localeCompare(other.call),
    );
}

const sorted = (texts) => JSON.stringify(texts?.map(({ name, text, quoted }) => [name, text, quoted]).sort());

/** Pairs of steps, either of which may be missing: a longest common subsequence that prefers equal arguments. */
function aligned(left, right) {
  const worth = (i, j) => (left[i].tool !== right[j].tool ? -1 : left[i].call === right[j].call ? 3 : 2);
  const best = Array.from({ length: left.length + 1 }, () => new Int16Array(right.length + 1));
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + worth(i, j));
    }
  }
  const rows = [];
  for (let i = 0, j = 0; i < left.length || j < right.length;) {
    const both = i < left.length && j < right.length;
    if (both && best[i][j] === best[i + 1][j + 1] + worth(i, j)) rows.push([left[i++], right[j++]]);
    else if (i < left.length && best[i][j] === best[i + 1][j]) rows.push([left[i++], null]);
    else rows.push([null, right[j++]]);
  }
  return rows;
}

const isUnpaired = ([one, other]) => !one || !other;
const distance = (rows) =>
  rows.reduce((sum, row) => sum + (isUnpaired(row) ? 3 : difference(row) ? 1 : 0), 0);

function difference([one, other]) {
  if (!other) return "only in this run";
  if (!one) return "only in the passing run";
  if (one.call !== other.call) return "other arguments";
  const outcome = (step) => [step.status, step.exit, sorted(step.result), sorted(step.error)].join();
  return outcome(one) === outcome(other) ? "" : "other result";
}

function alignment(run, { id, rows }, testCase, troubles) {
  const pointed = pointedBy(troubles);
  const body = rows.map((row) =>
    el(
      `tr.${!row[1] ? "extra" : !row[0] ? "missing" : ""}`,
      alignedStep(row[0], pointed.get(row[0]?.number)),
      el("td.difference", difference(row)),
      alignedStep(row[1]),
    ),
  );
  const passing = el("a", { href: link({ case: testCase.name, run: id }) }, "The passing run");
  const headings = [[sign(run.verdict), " This run"], "Difference", [sign("pass"), " ", passing]];
  const both = [run.id, id].map((one) => drawings.get(one));
  return present([
    el("p", { role: "status" }, parting(rows)),
    both.some((one) => one.steps.length < one.stepCount) &&
      note("Only the steps that are drawn are compared."),
    !data.content && note("Arguments and results are withheld, so only tools and their status are compared."),
    el("div.card", table("aligned", headings, el("tbody", body))),
  ]);
}

function parting(rows) {
  const [one, other] = rows.find(isUnpaired) ?? [];
  if (one) return `The paths first differ at step ${one.number}, where only this run called ${one.tool}.`;
  if (other)
    return `The paths first differ where only the passing run called ${other.tool}, its step ${other.number}.`;
  return "Both runs called the same tools in the same order.";
}

function alignedStep(step, checks) {
  if (!step) return el("td.absent");
  const state = stateOf(step);
  const summary = el(
    "summary",
    el("span.number", checks && "▶ ", `${step.number}`),
    el(
      "span.what",
      el("code.tool", step.tool),
      state && tag(...state),
      el("code.brief", oneLine(step.arguments)),
    ),
  );
  const item = el(`details.step.${checks ? `pointed.${checks[0].tone}` : ""}`, summary);
  item.addEventListener("toggle", () => item.append(stepBody(step, checks)), { once: true });
  return el("td", item);
}
