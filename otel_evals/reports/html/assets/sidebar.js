// The list of cases, and of runs that have none.

const hasProblem = (kind) => (one) => one.problems.some((problem) => problem.kind === kind);
const CASE_FILTERS = [
  ...VERDICT_FILTERS,
  { key: "warn", label: "Warnings", test: hasProblem("warn") },
  { key: "review", label: "To review", test: hasProblem("review") },
  { key: "regressed", label: "Regressed", test: (one) => ["broke", "fell"].includes(one.baseline?.change) },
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
  const fill = ({ search = "", only }) => {
    const words = wordsOf(search);
    const cases = data.cases.filter(testOf(CASE_FILTERS, only)).filter((one) => caseHolds(one, search));
    const loose = only ? [] : data.loose.filter((run) => looseHolds(run, words));
    const entry = (one) => caseEntry(one, runNamed(one, search));
    const [heldOut, others] = [true, false].map((holdout) => cases.filter((one) => one.holdout === holdout));
    lists.replaceChildren(
      ...present([
        group("Cases", others, entry),
        group("Held-out cases", heldOut, entry),
        group(data.cases.length ? "Runs with no case" : "Runs", loose, looseEntry),
      ]),
    );
    const found = cases.length + loose.length;
    const outcome = found ? `${number(found)} found.` : "Nothing matches.";
    const caveat = words.length && searchedTools([...data.cases.flatMap((one) => one.runs), ...data.loose]);
    status.textContent = words.length ? present([outcome, caveat]).join(" ") : "";
    markCurrent();
  };
  fill({});
  return [finder("search", hint, data.cases, CASE_FILTERS, {}, fill), status, lists];
}

function group(title, items, draw) {
  const list = el("ul", { "aria-label": title });
  return items.length && el("section", el("h2", title), list, paged(list, items, draw, 200));
}

function caseHolds(one, search) {
  const words = wordsOf(search);
  if (!words.length) return true;
  const ofRuns = new Set(one.runs.flatMap((run) => [toolsByRun.get(run.id), run.row]));
  const rules = one.rules.map((rule) => [rule.text, rule.because]);
  const messages = one.findings.map((finding) => finding.message);
  return holdsAll([one.name, one.place, rules, messages, ...ofRuns], words) || runNamed(one, search);
}

/** The case's run that was typed. A few hexadecimal digits would start some run's id by chance. */
function runNamed(one, search) {
  const typed = search.trim();
  return one.runs.find((run) => run.id === typed || (typed.length >= 6 && isNamedBy(run, typed)));
}

const looseHolds = (run, words) => holdsAll([run.id, run.about, toolsByRun.get(run.id)], words);

function caseEntry(one, run) {
  const change = BASELINE_TAGS[one.baseline?.change];
  const href = link({ case: one.name, run: run?.id });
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
