// One case: its standing, what went wrong across its runs, and a tab for each view.

const CASE_VIEWS = {
  run: runView,
  compare: compareView,
  runs: runsView,
  paths: pathsView,
  history: historyView,
};

function caseView(testCase, run, view) {
  const count = total(testCase.counts);
  const troubled = run && (run.verdict !== "pass" || troublesOf(testCase, run).length);
  const comparable = troubled && !run.absent && testCase.counts.pass > (run.verdict === "pass" ? 1 : 0);
  const tabs = present([
    run && { name: "run", title: "Run" },
    comparable && { name: "compare", title: "Against a passing run" },
    count > 1 && { name: "runs", title: `All ${number(count)} runs` },
    count > 1 && { name: "paths", title: "Paths" },
    testCase.trend.length > 1 && { name: "history", title: "History" },
  ]);
  const current = tabs.find((tab) => tab.name === view) ?? tabs[0];
  const links = tabs.map(({ name, title }) => {
    const href = runLink(testCase, run?.id, name);
    return el("a", { id: `tab-${name}`, href, "aria-current": name === current.name && "page" }, title);
  });
  return [
    caseHeading(testCase),
    !count && noRun(),
    count > 1 &&
      testCase.problems.length &&
      el(
        "ul.card.problems",
        testCase.problems.map((one) => problem(one, testCase)),
      ),
    tabs.length > 1 ? el("nav.tabs", { "aria-label": "Views of this case" }, links) : el("hr"),
    current && CASE_VIEWS[current.name](testCase, run),
  ];
}

function caseHeading(testCase) {
  const { name, verdict, baseline, needs, trend } = testCase;
  const tags = [
    tag(WORDS[verdict], verdict),
    testCase.excused && tag("let through: no regression"),
    testCase.holdout && tag("held out"),
    testCase.policy && tag("policy"),
  ];
  const [share, range] = testCase.rate.split(" ");
  return el(
    "div.case-heading",
    el(
      "div.title",
      el("div.named", el("h2", name), tags),
      note(dotted(testCase.place, testCase.passed, needs < 1 && `needs ${+(needs * 100).toFixed(4)}%`)),
    ),
    testCase.interval &&
      el(
        "div.figure",
        el("p", el("strong", share), el("span.faint", ` passed, 95% interval ${range.slice(1, -1)}`)),
        rateBar(testCase),
      ),
    trend.length > 1 && el("div.figure", sparkline(trend), note(`last ${number(trend.length)} rounds`)),
    baseline && againstBaseline(baseline),
  );
}

function againstBaseline({ heading, before, notes }) {
  return el(
    "p.baseline",
    el("strong", "Against the baseline: "),
    dotted(heading, before && `was ${before}`, notes),
  );
}

function noRun() {
  const why =
    "A run belongs to the case that its test.case.name attribute names, or whose input its first user message contains.";
  return el("div.callout.inconclusive", el("strong", "No run belongs to this case"), el("p", why));
}

function problem({ kind, rule, because, runs, ways, rows }, testCase) {
  const others = runs - ways.reduce((sum, way) => sum + way.runs, 0);
  const line = (way) =>
    el(
      "p",
      el("span", { title: way.message }, way.message),
      el("strong", way.runs > 1 ? `${number(way.runs)} runs like this` : "1 run"),
      el(
        "a",
        { href: link({ case: testCase.name, run: way.example }), "aria-label": `Example of ${rule}` },
        "Example",
      ),
    );
  const more = others && note(`and ${counted(others, "run")} with other messages`);
  return el(
    "li",
    sign(kind),
    el("code", rule),
    el("div", because && el("p.because", because), ways.map(line), more, rows && note(rows)),
  );
}
