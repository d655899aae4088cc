// A run beside a passing run of the same case. comparison.py aligned them, and found their differences.

const DIFFERENCES = {
  agent: "other agent",
  arguments: "other arguments",
  status: "other status",
  result: "other result",
  overlap: "other overlap with calls beside it",
};
const SIDES = ["own", "other"];
const SPEAKERS = { input: "User", answer: "Agent" };

function compareView(testCase, run) {
  const drawing = drawings.get(run.id);
  const heading = runHeading(testCase, run, drawing, "compare");
  if (!drawing) return [heading, notDrawn(run)];
  if (!run.alignments)
    return [
      heading,
      note(
        "No passing run on this page can be compared with this one: none is drawn, or the runs are too long.",
      ),
    ];

  const troubles = troublesOf(testCase, run);
  const chosen = () =>
    run.alignments.find(({ other }) => other === asked().get("against")) ?? run.alignments[0];
  const result = el("div.alignment", alignment(run, chosen(), testCase, troubles));
  const options = run.alignments.map((one, at) =>
    el(
      "option",
      { value: one.other, selected: one === chosen() && "" },
      shortId(one.other),
      !at && " (the most alike)",
    ),
  );
  const change = ({ target }) => {
    amendAddress({ case: testCase.name, run: run.id, against: target.value });
    result.replaceChildren(...alignment(run, chosen(), testCase, troubles));
  };
  const picker = el("label.picker", "Against passing run ", el("select", { on: { change } }, options));
  return [heading, troubles.length && checkList(troubles), el("div", picker, result)];
}

function alignment(run, { other, rows, more }, testCase, troubles) {
  const [pointed, both] = [pointedBy(troubles), [run.id, other].map((id) => drawings.get(id))];
  const passing = el("a", { href: link({ case: testCase.name, run: other }) }, "The passing run");
  const headings = [[sign(run.verdict), " This run"], "Difference", [sign("pass"), " ", passing]];
  const body = el(
    "tbody",
    rows.map((row) => alignedRows(row, both, pointed)),
  );
  return present([
    el("p", { role: "status" }, parting(rows)),
    !data.content && note("Content is withheld, so only tools, agents and their status are compared."),
    el("div.card", table("aligned", headings, body)),
    more && note(rest(more, "more row")),
  ]);
}

function difference({ kind, own, other, differs = [] }) {
  if (!other) return "only in this run";
  if (!own) return "only in the passing run";
  return kind && differs.length ? `other ${kind}` : differs.map((aspect) => DIFFERENCES[aspect]).join(", ");
}

/** One sentence on where the runs part. */
function parting(rows) {
  const unequal = rows.filter((row) => typeof row !== "number" && difference(row));
  const { tool, own, other } = unequal.find((row) => !row.kind && !(row.own && row.other)) ?? {};
  if (own) return `The paths first differ at step ${own}, where only this run called ${tool}.`;
  if (other) return `The paths first differ where only the passing run called ${tool}, its step ${other}.`;
  const differing = unequal.length
    ? `They differ in ${counted(unequal.length, "place")}.`
    : "Nothing that is compared differs.";
  return `Both runs called the same tools in the same order. ${differing}`;
}

function alignedRows(row, [own, other], pointed) {
  if (typeof row === "number") return el("tr", el("td.skip", { colspan: 3 }, counted(row, "equal row")));
  const kind = !row.other ? "extra" : !row.own ? "missing" : row.differs ? "changed" : "";
  const cells = [alignedCell(row, row.own, own, pointed), alignedCell(row, row.other, other)];
  const words = cells.map((cell) => cell.querySelector(".words"));
  if (row.kind && !kind && !words.some(Boolean)) return null;
  // A short message is shown whole, so its change is marked in place.
  const [only, ...further] = row.changes ?? [];
  const isInPlace =
    only &&
    !further.length &&
    SIDES.every((side, at) => words[at]?.textContent === only.before + only[side] + only.after);
  if (isInPlace) SIDES.forEach((side, at) => words[at].replaceChildren(...marked(only, side)));
  return [
    el(`tr.${kind}`, cells[0], el("td.difference", difference(row)), cells[1]),
    !isInPlace && row.changes?.map(changeRow),
  ];
}

function alignedCell({ kind, tool }, at, drawing, pointed) {
  if (!at) return el("td.absent");
  const found = (kind ? drawing.turns : drawing.steps).find((one) => one.number === at);
  if (!found) return el("td", el("p.skip", kind ? `turn ${at}` : `${at} ${tool}`, " (not drawn)"));
  if (!kind) return el("td", stepItem(found, pointed?.get(at)));
  const texts = kind === "input" ? found.input : (found.output ?? found.error);
  return el("td", speech(kind === "input" ? "user" : "reply", SPEAKERS[kind], texts));
}

function changeRow(change) {
  const [own, other] = SIDES.map((side) => marked(change, side)).map((parts) =>
    el("td", parts.length ? el("pre", parts) : note("nothing")),
  );
  return el("tr.change", own, el("td", el("code.key", change.name)), other);
}

const marked = (change, side) =>
  present([change.before, change[side] && el("mark", change[side]), change.after]);
