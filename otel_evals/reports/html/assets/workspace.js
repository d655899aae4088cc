// What an attempt changed in its copy of the workspace.

const DIFF_TONES = { "+": "pass", "-": "fail", "@": "plain" };

function workspaceView({ files, count }) {
  const summary = count ? counted(count, "file") : "Nothing";
  return [
    el("div.section", el("h3", "Changed in the workspace"), note(summary)),
    count &&
      el(
        "ul.card.files",
        files.map((file, at) => changedFile(file, at, count === 1)),
      ),
    count > files.length && note(rest(count - files.length, "more file")),
  ];
}

function changedFile({ path, lines, diff }, at, isOpen) {
  const summary = el("summary", el("code.brief", path), el("span.faint", counted(lines, "line")));
  const [{ text, cut } = {}] = diff ?? [];
  const line = (one) => el(`span.${DIFF_TONES[one[0]] ?? ""}`, `${one}\n`);
  const hunks = text?.replace(/^--- .*\n\+\+\+ .*\n/, "").replace(/\n$/, "");
  const body = el(
    "div.body",
    diff
      ? el("pre.diff", { tabindex: "0" }, hunks.split("\n").map(line))
      : note("The file is binary, or its diff was too long to keep."),
    cut && note(`${counted(cut, "character")} left out at […]`),
  );
  return el("li", el("details.step", { id: `file-${at}`, open: isOpen && "" }, summary, body));
}
