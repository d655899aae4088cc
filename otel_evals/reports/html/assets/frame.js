// What surrounds every view: the focus, the theme and the keyboard.

const main = document.getElementById("main");

/** The focus stays on a tab or a pager button, so that it can be pressed again. Otherwise it goes to the view. */
function navigated(draw) {
  const { id } = document.activeElement;
  draw();
  const same = id && main.querySelector(`a[href]#${id}`);
  (same || main).focus({ preventScroll: true });
  const { top } = main.getBoundingClientRect();
  if (!same && (top < 0 || top > innerHeight / 3)) main.scrollIntoView();
}

/** The browser's storage, or a stand-in where it is blocked, as in a CI system's sandbox. */
function storage(name) {
  try {
    return window[name] ?? {};
  } catch {
    return {};
  }
}

function offerTheme() {
  const [button, saved] = [document.getElementById("theme"), storage("localStorage")];
  const apply = (theme) => {
    button.ariaPressed = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    if (theme) saved.otelEvalsTheme = document.documentElement.dataset.theme = theme;
  };
  apply(saved.otelEvalsTheme);
  button.addEventListener("click", () => apply(button.ariaPressed === "true" ? "light" : "dark"));
}

function shortcut(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("[type=search], select"))
    return;
  event.preventDefault();
  document.getElementById("search")?.focus();
}

function prepareFrame() {
  document.getElementById("skip").addEventListener("click", () => main.focus());
  addEventListener("keydown", shortcut);
  offerTheme();
}
