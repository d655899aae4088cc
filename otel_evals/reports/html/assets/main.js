// Starts the page, and draws whatever the address names.

const main = document.getElementById("main");
const reportTitle = document.title;

function show() {
  const place = located();
  main.replaceChildren(...present([viewOf(place)]));
  document.title = dotted(place?.testCase?.name, reportTitle);
  markCurrent();
}

function viewOf(place) {
  if (!place)
    return el(
      "div.callout",
      el("strong", "This page does not list that case or run. "),
      el("a", { href: "#" }, "Go to the first"),
    );
  if (place.testCase) return caseView(place.testCase, place.run, place.view);
  return place.run ? runView(null, place.run) : note("There is no run yet.");
}

/** The focus stays on a tab or a pager button, so that it can be pressed again. Otherwise it goes to the view. */
function navigated() {
  const { id } = document.activeElement;
  show();
  const same = id && main.querySelector(`a[href]#${id}`);
  (same || main).focus({ preventScroll: true });
  const { top } = main.getBoundingClientRect();
  if (!same && (top < 0 || top > innerHeight / 3)) main.scrollIntoView();
}

function offerTheme() {
  const button = document.getElementById("theme");
  button.ariaPressed = matchMedia("(prefers-color-scheme: dark)").matches;
  button.addEventListener("click", () => {
    const dark = button.ariaPressed !== "true";
    button.ariaPressed = dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
  });
}

function shortcut(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("[type=search], select"))
    return;
  event.preventDefault();
  document.getElementById("search").focus();
}

document.getElementById("sidebar").append(...sidebar());
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", navigated);
addEventListener("keydown", shortcut);
offerTheme();
show();
