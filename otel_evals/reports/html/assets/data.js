// The embedded data (document.py has its shape), and what each view reads from it.

const data = JSON.parse(document.getElementById("data").textContent) ?? { drawings: [] };
const drawings = new Map(data.drawings.map((drawing) => [drawing.id, drawing]));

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
  // Where no rule could be applied, each says the same.
  const checks = testCase ? checksOf(testCase, run).filter((one, at) => !at || !one.unjudged) : [];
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

const shortId = (id) =>
  /^[0-9a-f-]{32,36}$/.test(id) ? `${id.slice(0, 8)}…${id.slice(-4)}` : clipped(id, 44);
