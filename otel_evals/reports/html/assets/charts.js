// Pass rates with their intervals, now and over the rounds in the history.

/** The rate as a dot within its interval. The figures always stand beside it as text. */
function rateBar({ counts, interval: [low, high], needs, verdict }) {
  return el(
    `span.rate.${verdict}`,
    { "aria-hidden": "true" },
    el("span.interval", { style: { left: percent(low), width: percent(high - low) } }),
    needs < 1 && el("span.needs", { style: { left: percent(needs) } }),
    el("span.dot", { style: { left: percent(counts.pass / total(counts)) } }),
  );
}

const LETTER_WIDTH = 7;

const roundName = (round) => round.label ?? round.commit?.slice(0, 8) ?? `#${round.id}`;
const passesOf = ({ counts }) => `${number(counts.pass)}/${number(total(counts))} passed`;

function historyView({ trend, needs }) {
  const rows = trend
    .toReversed()
    .map((round) =>
      el(
        "tr",
        el("td", sign(round.verdict), ` #${round.id} `, round.edited && tag("case edited")),
        el("td", passesOf(round)),
        el("td.wide", total(round.counts) > 1 && rateBar({ ...round, needs })),
        el("td.label", dotted(round.label, round.commit?.slice(0, 8))),
        el("td.faint", round.recorded.slice(0, 16).replace("T", " ")),
      ),
    );
  const headings = ["Round", "Runs", "Rate and 95% interval", "Label and commit", "Recorded (UTC)"];
  return [
    el(
      "div.section",
      el("h3", "Pass rate by round"),
      note("Bars are 95% intervals. The line breaks where the case was edited"),
    ),
    el("div.card", trendChart(trend)),
    el("div.card.scrolls", { tabindex: "0" }, table("rounds", headings, el("tbody", rows))),
  ];
}

function trendChart(trend) {
  const [width, height, left] = [Math.min(900, innerWidth - 30), 210, 56];
  const x = (at) => left + ((at + 0.5) * (width - left - 16)) / trend.length;
  const y = (share) => 20 + (1 - share) * (height - 56);
  const guides = [0, 0.5, 1].map((share) => [
    svg("line.guide", { x1: left, x2: width - 16, y1: y(share), y2: y(share) }),
    svg("text", { x: left - 10, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
  ]);
  const every = Math.ceil(trend.length / Math.floor((width - left) / 84));
  const labels = roundLabels(trend, Math.floor(((x(every) - x(0)) * 0.9) / LETTER_WIDTH));
  const names = trend.map(
    (_, at) =>
      (trend.length - 1 - at) % every === 0 &&
      svg("text", { x: x(at), y: height - 12, "text-anchor": "middle" }, labels[at]),
  );
  const bars = trend.map(
    ({ verdict, interval: [low, high], counts }, at) =>
      total(counts) > 1 && svg(`line.range.${verdict}`, { x1: x(at), x2: x(at), y1: y(low), y2: y(high) }),
  );
  const attributes = {
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": "Pass rate by round, as in the table below",
  };
  return svg("svg.trend", attributes, guides, names, bars, trendLine(trend, x, y, 4.5));
}

/** The rounds' names in `most` letters each, cut so that names which differ still do. */
function roundLabels(trend, most) {
  const names = trend.map(roundName);
  const shared = Math.min(sharedStart(names), ...names.map((name) => name.length - 1));
  const from = (name, at) => (name.length > most ? clipped(`…${name.slice(at)}`, most) : name);
  const cuts = [(name) => clipped(name, most), (name) => from(name, shared), (name) => from(name, 1 - most)];
  const cut = cuts.find((one) => new Set(names.map(one)).size === new Set(names).size);
  return cut ? names.map(cut) : trend.map((round) => `#${round.id}`);
}

function sparkline(trend) {
  const x = (at) => 8 + (at * 104) / (trend.length - 1);
  const label = `Pass rate over the last ${counted(trend.length, "round")}`;
  const line = trendLine(trend, x, (share) => 28 - share * 22, 2.5);
  return svg("svg.sparkline", { viewBox: "0 0 120 34", role: "img", "aria-label": label }, line);
}

function trendLine(trend, x, y, radius) {
  const points = trend.flatMap((round, at) =>
    total(round.counts) ? [{ round, cx: x(at), cy: y(round.counts.pass / total(round.counts)) }] : [],
  );
  const d = points.map(({ round, cx, cy }, at) => `${at && !round.edited ? "L" : "M"}${cx} ${cy}`).join("");
  const dots = points.map(({ round, cx, cy }) =>
    svg(
      `circle.${round.verdict}`,
      { cx, cy, r: radius },
      svg("title", `${roundName(round)}: ${passesOf(round)}`),
    ),
  );
  return [svg("path.line", { d }), dots];
}
