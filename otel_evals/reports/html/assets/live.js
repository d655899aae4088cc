// Starts the page of `serve`. For the view in the address, the server sends a frame whenever it changes.

const SILENCE_MS = 10_000;
const RETRY_MS = 1000;

const alarm = el("p.alarm", { role: "alert", hidden: "" });
const whenFree = betweenClicks();
// The heading's parts come from the server's own template, which escapes all text.
const trusted = globalThis.trustedTypes?.createPolicy("heading", { createHTML: (markup) => markup });
const live = { stream: null, timer: null, parts: {}, drawn: null, onArrival: null };

/** Changes the address in place, and asks for what it now shows. */
function follow(changes) {
  amendAddress(changes);
  connect();
}

function connect() {
  disconnect();
  // A browser keeps only six connections to a host, so a tab that nobody sees gives up its own.
  if (document.hidden && live.drawn !== null) {
    document.title = "Paused · otel-evals";
    return;
  }
  const stream = (live.stream = new EventSource(`${location.origin}${location.pathname}events?${asked()}`));
  const expectMore = () => {
    clearTimeout(live.timer);
    live.timer = setTimeout(lose, SILENCE_MS);
  };
  stream.addEventListener("frame", (event) => {
    expectMore();
    whenFree(() => stream === live.stream && receive(JSON.parse(event.data)));
  });
  stream.addEventListener("ping", expectMore);
  stream.addEventListener("failure", (event) => lose(`Runs are stored, but ${JSON.parse(event.data)}.`));
  stream.addEventListener("error", () => lose());
  expectMore();
}

function disconnect() {
  live.stream?.close();
  clearTimeout(live.timer);
}

function lose(reason = "The server does not answer.") {
  disconnect();
  live.timer = setTimeout(connect, RETRY_MS);
  if (document.body.classList.contains("stale")) return;
  document.body.classList.add("stale");
  document.querySelector("h1").textContent = "Disconnected";
  document.title = "Disconnected · otel-evals";
  live.parts = {};
  soundAlarm(
    `${reason} This page shows how things stood at ${new Date().toLocaleTimeString()}, and keeps trying.`,
  );
}

function soundAlarm(text) {
  alarm.hidden = !text;
  if (text && alarm.textContent !== text) alarm.textContent = text;
}

function receive(frame) {
  Object.assign(data, frame);
  drawings.clear();
  for (const drawing of data.drawings) drawings.set(drawing.id, drawing);
  for (const one of data.cases) {
    if (one.verdict !== "fail" && (data.isBehind || data.pendingCases.includes(one.name)))
      one.verdict = "pending";
  }
  document.body.classList.remove("stale");
  soundAlarm(data.server.refusing && `Data is being refused: ${data.server.refusing}.`);
  keepingPlace(showHeading);
  const moved = betterAddress();
  if (moved) return follow(moved);
  const { onArrival } = live;
  live.onArrival = null;
  if (onArrival) onArrival();
  else keepingPlace(showLive);
}

function showHeading() {
  for (const [id, markup] of Object.entries(data.parts)) {
    if (live.parts[id] !== markup)
      document.getElementById(id).innerHTML = trusted?.createHTML(markup) ?? markup;
  }
  live.parts = data.parts;
}

/** The address names a run in full, so that the reader stays with it as others arrive or it gains a turn. */
function betterAddress() {
  const [name, id] = [asked().get("case"), asked().get("run")];
  if (id) {
    const { opened } = data;
    const left =
      name && opened && opened.state !== "pending" && !opened.results.some((one) => one.case === name);
    return opened && (opened.id !== id || left) && { run: opened.id, case: left ? null : name };
  }
  const runs = data.cases.find((one) => one.name === name)?.runs ?? [];
  const [worst] = present(VERDICTS.map((verdict) => runs.find((run) => run.verdict === verdict)));
  return worst && { run: worst.id };
}

function showLive() {
  const name = asked().get("case") ?? data.opened?.results[0]?.case;
  const testCase = data.cases.find((one) => one.name === name);
  // Steps draw their bodies when they are opened, so equal markup does not show that they are the same.
  const drawn = JSON.stringify(data.drawings);
  if (drawn !== live.drawn) main.replaceChildren();
  live.drawn = drawn;
  patch(main, [liveView(testCase)]);
  showSidebar(link({ case: testCase?.name, run: !testCase && asked().get("run") }));
  document.title = dotted(testCase?.name, data.title, "otel-evals");
}

function liveView(testCase) {
  const [name, id, view] = ["case", "run", "view"].map((key) => asked().get(key));
  if (!name && !id) {
    if (!sum(data.byState)) return data.isBehind ? note("Reading the store…") : welcomeView();
    return [el("h2.latest", "Latest runs"), feedView()];
  }
  const run = testCase?.runs.find((one) => one.id === id);
  if (testCase && (run || !id)) return caseView(testCase, run, view);
  if (testCase && view === "runs") return [caseHeading(testCase), feedView()];
  if (data.opened) return [whyNoVerdict(data.opened.state), runView(null, data.loose[0])];
  return el(
    "div.callout",
    el("strong", "The store has no such case or run. "),
    el("a", { href: "#" }, "Go to the latest runs"),
  );
}

function whyNoVerdict(state) {
  const reasons = {
    pending: [
      "Pending",
      "This run gets its verdict once it has ended and gone quiet or, if it is very large, when serve stops.",
    ],
    unmatched: [
      "No case takes this run",
      "Give a case an input or a match that fits it, or match: all for every run. A saved change applies at once.",
    ],
  };
  const [title, text] = reasons[state] ?? [];
  return title && el(`div.callout.${state}.leading`, el("strong", title), el("p", text));
}

function showSidebar(current) {
  const { pending } = data.byState;
  const about = dotted(counted(sum(data.byState), "run"), pending && `${number(pending)} pending`);
  const latest = el(
    "a.entry.loose",
    { href: "#", "data-key": "#" },
    el("span.name", "Latest runs"),
    el("span.about", about),
  );
  const cases = (title, holdout) => {
    const entries = data.cases.filter((one) => one.holdout === holdout).map((one) => caseEntry(one));
    return entries.length && el("section", el("h2", title), el("ul", { "aria-label": title }, entries));
  };
  const sidebar = document.getElementById("sidebar");
  patch(sidebar, [latest, cases("Cases", false), cases("Held-out cases", true)]);
  for (const entry of sidebar.querySelectorAll(".entry")) {
    entry.ariaCurrent = entry.dataset.key === current ? "true" : null;
  }
}

function start() {
  CASE_VIEWS.runs = feedView;
  document.getElementById("notices").before(alarm);
  document.getElementById("sidebar").addEventListener("keydown", arrowKeys("a", UP_AND_DOWN));
  addEventListener("hashchange", () => {
    live.onArrival = () => navigated(showLive);
    connect();
  });
  document.addEventListener("visibilitychange", connect);
  const restorePlace = placeBeforeReload();
  live.onArrival = () => {
    showLive();
    restorePlace();
  };
  if (data.server && !asked().size) receive(data);
  connect();
}

prepareFrame();
start();
