// The embedded data (document.py has its shape), and the address of each view of it.

const data = JSON.parse(document.getElementById("data").textContent) ?? { drawings: [] };
const drawings = new Map(data.drawings.map((drawing) => [drawing.id, drawing]));

/** The fragment for {case, run, view}. */
function link(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

/** What the fragment names. A run may be given by the start of its id, and without its case. */
function located() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [name, id] = [asked.get("case"), asked.get("run")];
  const cases = name === null ? data.cases : data.cases.filter((one) => one.name === name);
  const groups = [...cases.map((one) => [one, one.runs]), ...(name === null ? [[null, data.loose]] : [])];
  const view = asked.get("view") ?? "run";
  if (!id) return groups.length ? { testCase: groups[0][0], run: groups[0][1][0], view } : null;
  for (const fits of [(run) => run.id === id, (run) => run.id.startsWith(id)]) {
    for (const [testCase, runs] of groups) {
      const run = runs.find(fits);
      if (run) return { testCase, run, view };
    }
  }
  return null;
}

/** The run's finding for each rule, with the tone that it is shown in. */
function checksOf(testCase, run) {
  return run.findings.map((index, at) => {
    const [rule, finding] = [testCase.rules[at], testCase.findings[index]];
    const tone = finding.outcome === "pass" || rule.severity === "block" ? finding.outcome : rule.severity;
    return { rule, tone, ...finding };
  });
}

/** The checks that did not pass, the gravest first. */
function troublesOf(testCase, run) {
  const checks = testCase ? checksOf(testCase, run) : [];
  return ["fail", "inconclusive", "warn", "review"].flatMap((tone) =>
    checks.filter((one) => one.tone === tone),
  );
}

/** For each step's number, the checks that point at it. */
function pointedBy(troubles) {
  const pointed = new Map();
  for (const check of troubles) {
    for (const step of check.steps) pointed.set(step, [...(pointed.get(step) ?? []), check]);
  }
  return pointed;
}

const shortId = (id) => (/^[0-9a-f]{32}$/.test(id) ? `${id.slice(0, 8)}…${id.slice(-4)}` : clipped(id, 44));
