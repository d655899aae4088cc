// A run beside a passing run of the same case. comparison.py aligned them, and found their differences.

const DIFFERENCES = {
  agent: "other agent",
  arguments: "other arguments",
  status: "other status",
  result: "other result",
  "exact result": "other result",
  overlap: "other overlap with calls beside it",
};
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
  const [left, right] = [alignedCell(row, row.own, own, pointed), alignedCell(row, row.other, other)];
  const isUnrecorded = row.kind && !kind && ![left, right].some((cell) => cell.querySelector(".words"));
  return [
    !isUnrecorded && el(`tr.${kind}`, left, el("td.difference", difference(row)), right),
    row.changes?.map((change) =>
      el(
        "tr.change",
        changedText(change, "own"),
        el("td", el("code.key", change.name)),
        changedText(change, "other"),
      ),
    ),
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

function changedText(change, side) {
  const { before, after } = change;
  const text = before || change[side] || after;
  return el(
    "td",
    text ? el("pre", before, change[side] && el("mark", change[side]), after) : note("nothing"),
  );
}
