// The latest runs, newest first. The server searches and filters them, by what the address says.

Object.assign(SIGNS, { pending: "···", unmatched: "–", unchecked: "·" });
Object.assign(WORDS, { pending: "pending", unmatched: "no case", unchecked: "not checked" });

const FEED_FILTERS = { fail: "Failed", inconclusive: "Inconclusive", pass: "Passed", pending: "Pending" };
const FEED_PAGE = 200;

const sum = (counts) => Object.values(counts).reduce((all, count) => all + count, 0);

// These outlive each update, so that typing and scrolling go on undisturbed.
const feed = {
  filters: el("div.filters", { role: "radiogroup", "aria-label": "Show only" }),
  rows: el("tbody"),
};
feed.search = el("input", {
  type: "search",
  id: "search",
  placeholder: "Search ids, inputs, cases, tools and findings",
  "aria-label": "Search runs",
  on: { input: () => follow({ search: feed.search.value, most: null }) },
});
feed.finder = el("div.finder", feed.search, feed.filters);
feed.card = el("div.card", table("feed", ["Run", "Arrived", "Steps", "About"], feed.rows));

function feedView() {
  const { rows, counts } = data.feed;
  const [search, only] = ["search", "only"].map((name) => asked().get(name) ?? "");
  if (document.activeElement !== feed.search) feed.search.value = search;
  const choices = Object.entries({ "": "All", ...FEED_FILTERS, unmatched: "No case" });
  const useful = choices.filter(([state]) => !state || state === only || counts[state]);
  const countOf = (state) => (state ? (counts[state] ?? 0) : sum(counts));
  patch(
    feed.filters,
    useful.map(([state, label]) => feedFilter(state, label, countOf(state), state === only)),
  );
  patch(feed.rows, rows.map(feedRow));
  feed.card.hidden = !rows.length;
  const [shown, fitting] = [rows.length, countOf(only)];
  const status =
    shown < fitting ? `Latest ${number(shown)} of ${counted(fitting, "run")}` : counted(shown, "run");
  const more = {
    type: "button",
    id: "more",
    on: { click: () => follow({ most: feed.rows.children.length + FEED_PAGE }) },
  };
  return [
    feed.finder,
    el("p.note", { role: "status" }, shown ? `${status}, newest first.` : "Nothing matches."),
    feed.card,
    shown < fitting && shown >= (asked().get("most") ?? 0) && el("button.more", more, "Show more"),
  ];
}

function feedFilter(state, label, count, chosen) {
  const choose = () => follow({ only: state, most: null });
  const attributes = { type: "radio", name: "only", id: `only-${state}`, checked: chosen && "" };
  return el(
    "label",
    el("input", { ...attributes, on: { change: choose } }),
    el("span", `${label} `, el("span.count", `(${number(count)})`)),
  );
}

function feedRow({ id, time, state, steps, turns, agent, input, results }) {
  const name = asked().get("case") ?? results[0]?.case;
  const href = name ? runLink({ name }, id) : link({ run: id });
  const result = (one) =>
    el(
      "p",
      el(`a.tag.${one.verdict}`, { href: link({ case: one.case, run: id }) }, one.case),
      one.message && ` ${one.message}`,
    );
  return el(
    "tr",
    el("td", sign(state), " ", el("a", { href }, el("code", shortId(id)))),
    el("td.faint", arrival(time)),
    el("td.faint", dotted(counted(steps, "step"), turns > 1 && counted(turns, "turn"))),
    el(
      "td.wide",
      results.length > 0 && el("div.results", results.map(result)),
      el(
        "p.faint.asked",
        ["pending", "unmatched"].includes(state) && [tag(WORDS[state], state), " "],
        dotted(agent, input && `“${input}”`),
      ),
    ),
  );
}

function arrival(seconds) {
  const moment = new Date(seconds * 1000);
  const today = moment.toDateString() === new Date().toDateString();
  const text = moment.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
  return el("time", { datetime: moment.toISOString() }, text);
}

/** What to do while there is no run. */
function welcomeView() {
  const { grpcPort, needsToken } = data.server;
  const variables = [
    `export OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}`,
    "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
    needsToken && 'export OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20$OTEL_EVALS_TOKEN"',
  ];
  const endpoint = (name, address) => el("p", el("span.caption", name), el("code", address));
  return [
    el("h2", data.noAgent ? "Spans arrived, but no run" : "Waiting for the first run"),
    data.noAgent && el("div.callout.inconclusive", el("pre", data.noAgent)),
    el("div.section", el("h3", "Send traces here")),
    el(
      "div.callout.endpoints",
      endpoint("OTLP/HTTP", location.origin),
      endpoint("OTLP/gRPC", `${location.protocol}//${location.hostname}:${grpcPort}`),
    ),
    el("p", "Set this where the agent starts. Each run then appears here by itself."),
    el("div.callout", el("pre.command", present(variables).join("\n"))),
    el("div.section", el("h3", "Cases")),
    casesAdvice(),
  ];
}

function casesAdvice() {
  if (data.cases.length)
    return el(
      "p",
      `Runs are checked against ${counted(data.cases.length, "case")}. A saved change applies at once.`,
    );
  return el(
    "p",
    "There are none, so runs are only stored. ",
    el("code", "otel-evals init"),
    " writes a case to start from, and ",
    el("code", "otel-evals serve cases/"),
    " checks each run against it.",
  );
}
