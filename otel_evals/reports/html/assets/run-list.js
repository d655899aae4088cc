// All the runs of a case, narrowed by the search and the filter in the address.

const RUNS_A_PAGE = 100;

function runFilters(testCase) {
  const ofRules = testCase.rules.flatMap((rule, at) =>
    ["fail", "inconclusive"].map((outcome) => ({
      key: `${outcome}-${at + 1}`,
      label: `${outcome === "fail" ? "Broke" : "Undecided:"} ${ruleLabel(rule, at, testCase.rules)}`,
      test: (run) => testCase.findings[run.findings[at]].outcome === outcome,
    })),
  );
  const drawn = { key: "drawn", label: "Steps drawn", test: (run) => drawings.has(run.id) };
  return [...VERDICT_FILTERS, drawn, ...ofRules];
}

/** The start of a rule's text. Where another rule starts alike, the part in which they differ is kept. */
function ruleLabel({ name, text, place }, at, rules) {
  const start = clipped(text, 40);
  const twins = rules.filter((other, index) => index !== at && clipped(other.text, 40) === start);
  if (!twins.length) return start;
  const shared = Math.max(...twins.map((twin) => sharedStart([text, twin.text])));
  if (shared === text.length) return `${start} (${place || `rule ${at + 1}`})`;
  return `${name}: …${clipped(text.slice(Math.max(shared - 12, 0)), 32)}`;
}

function listedRuns(testCase) {
  const words = wordsOf(asked().get("search") ?? "");
  const texts = (run) => [
    run.id,
    run.row,
    toolsByRun.get(run.id),
    findingsOf(testCase, run).map(({ text }) => text),
  ];
  const runs = testCase.runs.filter(testOf(runFilters(testCase), asked().get("only")));
  return words.length ? runs.filter((run) => holdsAll(texts(run), words)) : runs;
}

function runsView(testCase) {
  const list = el("div", { on: { keydown: arrowKeys("a", UP_AND_DOWN) } });
  const status = el("p.note", { role: "status" });
  const fill = () => {
    const [runs, body] = [listedRuns(testCase), el("tbody")];
    const first = Math.max(Number(asked().get("most")) || 0, RUNS_A_PAGE);
    const more = paged(body, runs, (run) => runRow(testCase, run), RUNS_A_PAGE, first);
    more.addEventListener("click", () => amendAddress({ most: body.children.length }));
    list.replaceChildren(el("div.card", table("runs", ["Run", "Steps", "Found"], body)), more);
    status.textContent = present([
      `${counted(runs.length, "run")}, worst first.`,
      rest(total(testCase.counts) - testCase.runs.length, "more run"),
      asked().get("search") && searchedTools(testCase.runs),
    ]).join(" ");
  };
  const narrow = (choice) => {
    amendAddress({ case: testCase.name, view: "runs", ...choice, most: null });
    fill();
  };
  fill();
  const [hint, chosen] = ["Search run ids, tools and messages", Object.fromEntries(asked())];
  return [finder("search-runs", hint, testCase.runs, runFilters(testCase), chosen, narrow), status, list];
}

function findingsOf(testCase, run) {
  const found = troublesOf(testCase, run).map(({ rule, tone, message }) => ({
    tone,
    text: `${rule.name}${tone === "fail" ? "" : ` (${WORDS[tone]})`}: ${message}`,
  }));
  return present([run.failure && { tone: "fail", text: run.failure.split("\n")[0] }, found]);
}

function runRow(testCase, run) {
  const drawing = drawings.get(run.id);
  const name = el("a", { href: runLink(testCase, run.id) }, el("code", shortId(run.id)));
  const findings = findingsOf(testCase, run).map(({ tone, text }) => el(`p.${tone}`, clipped(text, 220)));
  return el(
    "tr",
    el("td", sign(run.verdict), " ", name),
    el("td.faint", drawing ? number(drawing.stepCount) : run.absent ? "no run" : "not drawn"),
    el("td.wide", run.row && el("p.faint", run.row), findings),
  );
}
