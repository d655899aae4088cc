// Which tool followed which. Tools stand in a column: links that skip ahead arc right, links back arc left.

const NODE = { width: 168, height: 30, pitch: 66 };

function pathsView(testCase) {
  const { paths, counts } = testCase;
  const [used, all] = [total(paths.runs), total(counts)];
  if (!used) return note("This page had no room for the paths of this case.");
  const source =
    used === all
      ? `Drawn from ${all === 1 ? "the only run" : `all ${number(all)} runs`} (${tally(paths.runs)}).`
      : `Drawn from ${number(used)} of ${counted(all, "run")} (${tally(paths.runs)}): a random sample, with each kind of failure.`;
  const key = [
    ["fail", "only failed runs"],
    ["plain", "mixed or undecided"],
    ["pass", "only passing runs"],
  ];
  return [
    el("p", source),
    el(
      "div.paths",
      el(
        "div",
        el("div.section", el("h3", "What followed what")),
        el("div.card.scrolls", { tabindex: "0" }, pathGraph(paths)),
        el(
          "p.note.legend",
          key.map(([tone, text]) => el("span", el(`span.swatch.${tone}`), text)),
        ),
        note("Figures count runs. ", rest(paths.linkCount - paths.links.length, "rarer link")),
      ),
      el(
        "div",
        el("div.section", el("h3", counted(paths.routeCount, "distinct path"))),
        el(
          "ol.card.routes",
          paths.routes.map((one) => route(one, testCase)),
        ),
        note(
          paths.routes.some(({ stages }) => stages.some(([tools]) => tools.length > 1)) &&
            "Calls in [brackets] overlap. ",
          rest(paths.routeCount - paths.routes.length, "rarer path"),
        ),
      ),
    ),
  ];
}

const toneOf = (runs) => ["fail", "pass"].find((verdict) => runs[verdict] === total(runs)) ?? "plain";

function route({ stages, more, runs, example }, testCase) {
  const parts = stages.map(([tools, times]) =>
    el(
      "code.stage",
      tools.length > 1 ? `[${clipped(tools.join(" + "), 100)}]` : tools[0],
      times > 1 && el("strong", ` ×${number(times)}`),
    ),
  );
  const verdicts = VERDICTS.filter((verdict) => runs[verdict]).map((verdict) =>
    tag(tally({ [verdict]: runs[verdict] }), verdict),
  );
  return el(
    "li",
    el(
      "p.route-runs",
      verdicts,
      el("a", { href: link({ case: testCase.name, run: example }) }, "Open a run"),
    ),
    el(
      "p.stages",
      parts.length ? parts : note("no tool call"),
      more && el("span.faint", `and ${number(more)} more`),
    ),
  );
}

function pathGraph({ tools, links, runs }) {
  const names = ["start", ...tools, "end"];
  const reach = (ahead) => {
    const arcs = links.filter(({ source, target }) => (ahead ? target > source + 1 : target < source));
    return Math.max(24, ...arcs.map((one) => bulge(one) + 34));
  };
  const left = reach(false);
  const [width, height] = [left + NODE.width + reach(true), names.length * NODE.pitch];
  const y = (node) => (node + 0.5) * NODE.pitch;
  const shapes = links.map((one) => ({ ...one, ...linkShape(one, left, y), tone: toneOf(one.runs) }));
  const arrows = shapes.map((shape) =>
    svg(
      `g.link.${shape.tone}`,
      svg("title", `${names[shape.source]} → ${names[shape.target]}: ${tally(shape.runs)}`),
      svg("path", { d: shape.d, "stroke-width": 1.25 + (3.25 * total(shape.runs)) / total(runs) }),
      svg("polygon", { points: "0,0 -9,-5 -9,5", transform: shape.head }),
    ),
  );
  const figures = shapes.map(({ tone, label, runs }) =>
    svg(`text.figure.${tone}`, label, number(total(runs))),
  );
  const nodes = names.map((name, at) => {
    const terminal = at === 0 || at === names.length - 1;
    const box = {
      x: left,
      y: y(at) - NODE.height / 2,
      width: NODE.width,
      height: NODE.height,
      rx: terminal ? 15 : 6,
    };
    const text = svg("text", { x: left + NODE.width / 2, y: y(at) + 4 }, clipped(name, 20));
    return svg(`g.node.${terminal ? "terminal" : ""}`, svg("title", name), svg("rect", box), text);
  });
  const label = "Graph of which tool followed which. The list of distinct paths says the same in words.";
  return svg(
    "svg.graph",
    { width, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    arrows,
    figures,
    nodes,
  );
}

/** Short arcs are the commonest, so they get room for a figure between them. */
function bulge({ source, target }) {
  const span = Math.abs(target - source);
  return Math.min(34 * span - 12, 76 + 12 * span);
}

function linkShape({ source, target }, left, y) {
  if (target === source + 1) {
    const [x, from, to] = [left + NODE.width / 2, y(source) + NODE.height / 2, y(target) - NODE.height / 2];
    const label = { x: x + 11, y: (from + to) / 2 + 2 };
    return { d: `M${x} ${from}V${to - 8}`, head: `translate(${x} ${to}) rotate(90)`, label };
  }
  if (target === source) {
    const [x, top] = [left + 24, y(source) - NODE.height / 2];
    const d = `M${x + 20} ${top}C${x + 20} ${top - 28} ${x} ${top - 28} ${x} ${top - 8}`;
    return {
      d,
      head: `translate(${x} ${top}) rotate(90)`,
      label: { x: x - 9, y: top - 10, "text-anchor": "end" },
    };
  }
  const side = target > source ? 1 : -1;
  const x = side > 0 ? left + NODE.width : left;
  // Links leave and arrive off the middle of a node, so that a line does not run into an arrowhead.
  const offset = 7 * side;
  const [from, to] = [y(source) + offset, y(target) - offset];
  const far = x + (side * bulge({ source, target }) * 4) / 3;
  return {
    d: `M${x} ${from}C${far} ${from} ${far} ${to} ${x + 8 * side} ${to}`,
    head: `translate(${x} ${to}) rotate(${side > 0 ? 180 : 0})`,
    label: {
      x: x + side * (bulge({ source, target }) + 7),
      y: (from + to) / 2 + 4,
      "text-anchor": side > 0 ? "start" : "end",
    },
  };
}
