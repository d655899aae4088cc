// The list of cases, and of runs that have none.

const CASE_FILTERS = [
  ["Failed", (one) => one.verdict === "fail"],
  ["Inconclusive", (one) => one.verdict === "inconclusive"],
  ["Passed", (one) => one.verdict === "pass"],
  ["Warnings", (one) => one.problems.some((problem) => problem.kind === "warn")],
  ["To review", (one) => one.problems.some((problem) => problem.kind === "review")],
  ["Regressed", (one) => ["broke", "fell"].includes(one.baseline?.change)],
];
const BASELINE_TAGS = {
  broke: ["broke", "fail"],
  fell: ["fell", "fail"],
  fixed: ["fixed", "pass"],
  known_failure: ["known failure"],
  new: ["new"],
  changed: ["edited"],
};

function sidebar() {
  const lists = el("div.lists", { on: { keydown: arrowKeys("a", UP_AND_DOWN) } });
  const status = el("p.note", { role: "status" });
  const hint = data.cases.length ? "Search cases, rules, tools, run ids" : "Search runs and tools";
  const search = finder("search", hint, data.cases, CASE_FILTERS, (words, test) => {
    const cases = data.cases.filter((one) => test(one) && caseHolds(one, words));
    const unfiltered = data.cases.every(test);
    const loose = unfiltered ? data.loose.filter((run) => runHolds(run, words)) : [];
    const entry = (one) => caseEntry(one, words);
    lists.replaceChildren(
      ...present([
        group(
          "Cases",
          cases.filter((one) => !one.holdout),
          entry,
        ),
        group(
          "Held-out cases",
          cases.filter((one) => one.holdout),
          entry,
        ),
        group(data.cases.length ? "Runs with no case" : "Runs", loose, looseEntry),
      ]),
    );
    const found = cases.length + loose.length;
    status.textContent = !words.length ? "" : found ? `${number(found)} found` : "Nothing matches.";
    markCurrent();
  });
  return [search, status, lists];
}

function group(title, items, draw) {
  const list = el("ul", { "aria-label": title });
  return items.length && el("section", el("h2", title), list, paged(list, items, draw, 200));
}

function caseHolds(one, words) {
  if (!words.length) return true;
  const said = [one.name, one.place, one.rules.map((rule) => rule.text), one.paths.tools];
  const text = [said, one.findings.map((finding) => finding.message)].flat(2).join("\n");
  return holdsAll(text, words) || runNamed(one, words);
}

// A few hexadecimal digits would be found in some run's id by chance.
const runNamed = (one, words) =>
  words.length === 1 &&
  words[0].length >= 6 &&
  one.runs.find((run) => run.id.toLowerCase().startsWith(words[0]));

function runHolds(run, words) {
  const tools = drawings.get(run.id)?.steps.map((step) => step.tool) ?? [];
  return holdsAll([run.id, run.about, ...tools].join("\n"), words);
}

function caseEntry(one, words) {
  const change = BASELINE_TAGS[one.baseline?.change];
  const href = link({ case: one.name, run: runNamed(one, words)?.id });
  const aside = one.verdict === "pass" && one.problems.find((problem) => problem.kind !== "tolerated");
  return el(
    "li",
    el(
      "a.entry",
      { href, "data-key": link({ case: one.name }) },
      sign(one.verdict),
      el("span.name", one.name, " ", change && tag(...change), aside && tag(WORDS[aside.kind], aside.kind)),
      el("span.about", one.passed),
      one.interval && el("span.about.rated", rateBar(one), one.rate),
    ),
  );
}

function looseEntry(run) {
  const href = link({ run: run.id });
  const about = run.about && el("span.about", run.about);
  return el("li", el("a.entry.loose", { href, "data-key": href }, el("code.name", shortId(run.id)), about));
}

function markCurrent() {
  const place = located();
  const key = link(place?.testCase ? { case: place.testCase.name } : { run: place?.run?.id });
  for (const entry of document.querySelectorAll(".entry")) {
    entry.ariaCurrent = entry.dataset.key === key ? "true" : null;
  }
}
