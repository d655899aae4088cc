// What surrounds every view: the focus, the theme and the keyboard.

const main = document.getElementById("main");

/** The focus stays on a tab or a pager button, so that it can be pressed again. Otherwise it goes to the view. */
function navigated(draw) {
  const { id } = document.activeElement;
  draw();
  const same = id && main.querySelector(`a[href]#${id}`);
  (same || main).focus({ preventScroll: true });
  if (!same || history.state) scrollToView();
}

/** Scrolls to where the reader left this address or else to what it names, if that is out of sight. */
function scrollToView() {
  if (history.state) return scrollTo(0, history.state.scroll);
  if (!asked().size) return scrollTo(0, 0);
  const run = asked().has("run") && main.querySelector(".run-heading");
  const topOf = (element) => element.getBoundingClientRect().top;
  if (topOf(main) < 0 || topOf(main) > innerHeight / 3) main.scrollIntoView();
  if (run && topOf(run) > innerHeight / 2) run.scrollIntoView();
}

/** The browser would restore the scroll before the view is drawn, when the page may be too short for it. */
function rememberScroll() {
  history.scrollRestoration = "manual";
  const remember = () => history.replaceState({ scroll: scrollY }, "");
  addEventListener("click", ({ target }) => target.closest("a[href]") && remember());
  addEventListener("pagehide", remember);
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
  rememberScroll();
}
