// The address of each view. Its fragment holds all that the reader chose, so it can be copied.

const asked = () => new URLSearchParams(location.hash.slice(1));

/** The fragment for {case, run, view}, and for a list's {search, only, most}. Empty values are dropped. */
function link(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

/** The link to a run, or to another view of it, that keeps how the reader narrowed its case's runs. */
function runLink(testCase, id, view) {
  const now = Object.fromEntries(asked());
  const { search, only } = now.case === testCase?.name ? now : {};
  return link({ case: testCase?.name, run: id, view: view !== "run" && view, search, only });
}

/** Changes the address in place, so that Back skips the change. */
function amendAddress(changes) {
  history.replaceState(history.state, "", link({ ...Object.fromEntries(asked()), ...changes }));
}

/** What the fragment names. A run may be given by the start of its id, and without its case. */
function located() {
  const { case: name, run: id, view = "run" } = Object.fromEntries(asked());
  const cases = name ? data.cases.filter((one) => one.name === name) : data.cases;
  const groups = [...cases.map((one) => [one, one.runs]), ...(name ? [] : [[null, data.loose]])];
  if (!id) return groups.length ? { testCase: groups[0][0], run: groups[0][1][0], view } : null;
  for (const fits of [(run) => run.id === id, (run) => isNamedBy(run, id)]) {
    for (const [testCase, runs] of groups) {
      const run = runs.find(fits);
      if (run) return { testCase, run, view };
    }
  }
  return null;
}

/** Whether `typed` is the start of the run's id, or the id as the page shortens it. */
function isNamedBy({ id }, typed) {
  const [start, end = ""] = typed.toLowerCase().split(ELLIPSIS);
  return id.toLowerCase().startsWith(start) && id.toLowerCase().endsWith(end);
}
