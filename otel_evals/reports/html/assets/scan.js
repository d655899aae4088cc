// Starts the page of a scan: an overview, and for each finding its example runs.

const scanTitle = document.title;

function showScan() {
  const place = location.hash.length > 1 ? located() : null;
  const view = place?.run ? exampleView(place.testCase, place.run) : overview();
  main.replaceChildren(...present([view]));
  document.title = dotted(place?.testCase?.name, scanTitle);
  const key = link({ case: place?.testCase?.name });
  for (const entry of document.querySelectorAll(".entry")) {
    entry.ariaCurrent = entry.dataset.key === key && (place?.testCase || !place) ? "true" : null;
  }
}

function scanSidebar() {
  const entry = (href, ...parts) => el("li", el("a.entry", { href, "data-key": href }, parts));
  const findings = data.findings.map(({ name, runs, share, tone }) =>
    entry(
      link({ case: name }),
      sign(tone),
      el("span.name", name),
      el("span.about", dotted(counted(runs, "run"), share)),
    ),
  );
  return el(
    "div.lists",
    { on: { keydown: arrowKeys("a", UP_AND_DOWN) } },
    el("ul", entry(link({}), el("span.name", "Overview"))),
    findings.length && el("section", el("h2", "Findings"), el("ul", findings)),
  );
}

function overview() {
  const section = (title, content) => [el("div.section", el("h3", title)), content];
  return [
    el("h2", "Overview"),
    section(
      "Findings, the gravest first",
      data.findings.length
        ? el("ul.card.found", data.findings.map(findingLine))
        : el("div.callout", "Nothing was found in what could be judged."),
    ),
    data.undecided.length && section("Could not judge", el("ul.card.found", data.undecided.map(doubtLine))),
    data.groups.length > 1 && section("Groups", figureTable("groups", data.groups)),
    data.tools.length > 1 && section("Tools", figureTable("tools", data.tools)),
    data.traces &&
      el(
        "p.note.gate",
        "To gate on these findings: ",
        el("code", `otel-evals scan ${data.traces} --write-cases policy.yaml`),
      ),
  ];
}

function findingLine({ name, meaning, runs, tone }, at) {
  const testCase = data.cases[at];
  return el(
    "li",
    sign(tone),
    el(
      "div",
      el(
        "p",
        el("a", { href: link({ case: name }) }, el("strong", name)),
        ` ${counted(runs, "run")} ${meaning}`,
      ),
      note(checksOf(testCase, testCase.runs[0])[0].message),
    ),
  );
}

function doubtLine({ reason, runs, findings, example, settings }) {
  return el(
    "li",
    sign("inconclusive"),
    el(
      "div",
      el(
        "p",
        `In ${counted(runs, "run")}, ${reason}. `,
        el("a", { href: link({ run: example }), "aria-label": `Example: ${reason}` }, "Example"),
      ),
      note(dotted(Object.entries(findings).map(([name, count]) => `${name} ${number(count)}`))),
      settings.slice(0, 3).map((setting) => note(`To record it: ${setting}`)),
    ),
  );
}

function figureTable(name, [headings, ...rows]) {
  const cells = (row) => row.map((cell) => el("td", cell));
  const body = el(
    "tbody",
    rows.map((row) => el("tr", cells(row))),
  );
  return el("div.card.scrolls", { tabindex: 0 }, table(`figures.${name}`, headings, body));
}

function exampleView(testCase, run) {
  if (!testCase) return runView(null, run);
  const { name, meaning, runs } = data.findings[data.cases.indexOf(testCase)];
  const drawn = runs > testCase.runs.length ? ` The newest ${testCase.runs.length} are drawn.` : "";
  return [
    el("h2", name),
    note(`${counted(runs, "run")} ${meaning}.${drawn}`),
    el("hr"),
    runView(testCase, run),
  ];
}

document.getElementById("sidebar").append(scanSidebar());
addEventListener("hashchange", () => navigated(showScan));
prepareFrame();
showScan();
scrollToView();
