// Building elements. Strings only ever become text nodes or attribute values, never markup.

const SIGNS = { pass: "✓", fail: "✕", inconclusive: "?", warn: "!", review: "i", tolerated: "–" };
const WORDS = {
  pass: "passed",
  fail: "failed",
  inconclusive: "inconclusive",
  warn: "warning",
  review: "for review",
  tolerated: "tolerated",
};
const ELLIPSIS = /…|\.{3}/;
const VERDICTS = ["fail", "inconclusive", "pass"];

/** el("a.pill.fail", {href}, "text", [more]). The attributes are optional; false and null are skipped. */
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), classes, rest);
}

function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function filled(element, classes, rest) {
  const { style, on, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes.filter(Boolean));
  // The policy forbids style attributes in markup, but not the object model.
  Object.assign(element.style, style);
  for (const [event, listener] of Object.entries(on ?? {})) element.addEventListener(event, listener);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);
const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${share * 100}%`;
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const total = (counts) => VERDICTS.reduce((sum, verdict) => sum + (counts[verdict] ?? 0), 0);
const rest = (count, noun) => count && `${counted(count, noun)} left out.`;
const dotted = (...parts) => present(parts).join(" · ");

/** How many characters all the texts start with. */
function sharedStart([first, ...others]) {
  const at = first.split("").findIndex((letter, index) => others.some((text) => text[index] !== letter));
  return at < 0 ? first.length : at;
}

function tally(counts) {
  const some = VERDICTS.filter((verdict) => counts[verdict]);
  return some.map((verdict) => `${number(counts[verdict])} ${WORDS[verdict]}`).join(", ");
}

function duration(milliseconds) {
  if (milliseconds < 1) return "<1 ms";
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 120_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${number(Math.round(milliseconds / 60_000))} min`;
}

const sign = (kind) => el(`span.sign.${kind}`, { role: "img", "aria-label": WORDS[kind] }, SIGNS[kind]);
const tag = (text, tone = "plain") => el(`span.tag.${tone}`, text);
const note = (...children) => el("p.note", children);

function table(name, headings, body) {
  const head = el(
    "tr",
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  return el(`table.${name}`, el("thead", head), body);
}

/** Fills `container` with `first` items, and returns the button that adds `size` more. */
function paged(container, items, draw, size = 100, first = size) {
  const more = el("button.more", { type: "button" });
  const add = (count) => {
    const added = items.slice(container.children.length, container.children.length + count).map(draw);
    container.append(...added);
    more.textContent = `Show more (${number(items.length - container.children.length)} left)`;
    more.hidden = container.children.length >= items.length;
    return added;
  };
  more.addEventListener("click", () => add(size)[0].querySelector("a").focus());
  add(first);
  return more;
}

/** The keys in `moves` carry the focus along the elements that match `selector`. */
function arrowKeys(selector, moves) {
  return (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || !(event.key in moves)) return;
    const all = [...event.currentTarget.querySelectorAll(selector)];
    const at = all.indexOf(event.target);
    if (at < 0) return;
    event.preventDefault();
    all[Math.max(0, Math.min(all.length - 1, at + moves[event.key]))].focus();
  };
}

const UP_AND_DOWN = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity };
