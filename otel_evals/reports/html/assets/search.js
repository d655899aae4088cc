// Searching and filtering a list.

const toolsByRun = new Map(
  Object.entries(data.called ?? {}).flatMap(([tools, ids]) => ids.map((id) => [id, tools])),
);

// The page shortens ids and texts with an ellipsis, and people search for what they see.
const wordsOf = (typed) => typed.toLowerCase().split(ELLIPSIS).join(" ").split(/\s+/).filter(Boolean);

function holdsAll(texts, words) {
  const text = present(texts).join("\n").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** Says so if the tools of some of these runs are not on the page, and so cannot be searched. */
function searchedTools(runs) {
  const known = runs.filter((run) => toolsByRun.has(run.id)).length;
  return (
    known < runs.length && `Tools are searched in only ${number(known)} of ${counted(runs.length, "run")}.`
  );
}

/**
 * A search box, and a choice of those `filters` that narrow `items`. Each is a {key, label, test}.
 * `changed({search, only})` is called on every change, with the typed text and the chosen key.
 */
function finder(name, placeholder, items, filters, { search = "", only = "" }, changed) {
  const box = el("input", {
    type: "search",
    id: name,
    placeholder,
    "aria-label": placeholder,
    value: search,
  });
  const useful = filters
    .map((filter) => ({ ...filter, count: items.filter(filter.test).length }))
    .filter(({ key, count }) => key === only || (count > 0 && count < items.length));
  const labels = [{ key: "", label: "All", count: items.length }, ...useful].map(({ key, label, count }) =>
    el(
      "label",
      el("input", { type: "radio", name, value: key, checked: key === only && "" }),
      el("span", `${label} `, el("span.count", `(${number(count)})`)),
    ),
  );
  const choices = el("div.filters", { role: "radiogroup", "aria-label": "Show only" }, labels);
  const update = () => changed({ search: box.value, only: choices.querySelector(":checked")?.value });
  return el("div.finder", { on: { input: update } }, box, useful.length && choices);
}

const testOf = (filters, only) => filters.find(({ key }) => key === only)?.test ?? (() => true);

const VERDICT_FILTERS = [
  ["fail", "Failed"],
  ["inconclusive", "Inconclusive"],
  ["pass", "Passed"],
].map(([key, label]) => ({ key, label, test: (one) => one.verdict === key }));
