// Changing the live page under its reader: what did not change is not touched.

const drawnAs = new WeakMap();

/** Gives `parent` these children, but keeps each present one that was drawn from the same markup. */
function patch(parent, children) {
  const old = new Map([...parent.children].map((child) => [drawnAs.get(child), child]));
  const next = present(children).map((child) => {
    if (child.parentNode === parent) return child;
    const markup = child.outerHTML;
    drawnAs.set(child, markup);
    const kept = old.get(markup);
    old.delete(markup);
    return kept ?? child;
  });
  const staying = new Set(next);
  for (const child of [...parent.children]) if (!staying.has(child)) child.remove();
  next.forEach(
    (child, at) => parent.children[at] === child || parent.insertBefore(child, parent.children[at]),
  );
}

/** What tells an element from its neighbours after it has been drawn anew. */
const keyOf = (element) =>
  element.id || element.getAttribute("href") || element.parentElement?.id || element.textContent.slice(0, 40);
const detailsKey = (details) => details.id || details.querySelector("summary").textContent.slice(0, 40);

const readersPlace = () => ({
  open: [...document.querySelectorAll("details[open]")].map(detailsKey),
  scroll: scrollY,
});

function reopen({ open }) {
  for (const details of document.querySelectorAll("details")) {
    if (open.includes(detailsKey(details))) details.open = true;
  }
}

/** Runs `redraw`, then opens and focuses again whatever it replaced. */
function keepingPlace(redraw) {
  const [place, focused] = [readersPlace(), document.activeElement];
  const key = keyOf(focused);
  redraw();
  reopen(place);
  if (focused.isConnected) return;
  const twins = [...document.querySelectorAll(focused.localName)];
  twins.find((twin) => keyOf(twin) === key)?.focus({ preventScroll: true });
}

/** Keeps the reader's place over a reload. Returns the function that restores it. */
function placeBeforeReload() {
  const session = storage("sessionStorage");
  const saved = JSON.parse(session.place ?? "null");
  addEventListener("pagehide", () => {
    session.place = JSON.stringify({ ...readersPlace(), hash: location.hash });
  });
  if (saved?.hash !== location.hash) return scrollToView;
  return () => {
    reopen(saved);
    // A step draws its body on the toggle event, which comes later.
    setTimeout(() => requestAnimationFrame(() => scrollTo(0, saved.scroll)));
  };
}

/** Returns a function that runs a task at once or, so that no click is lost, when the pointer is released. */
function betweenClicks() {
  let [pressed, waiting] = [false, null];
  addEventListener("pointerdown", ({ button }) => (pressed = button === 0));
  for (const event of ["pointerup", "pointercancel", "pointermove", "blur"]) {
    addEventListener(event, ({ buttons }) => {
      if (buttons || !pressed) return;
      pressed = false;
      const task = waiting;
      waiting = null;
      if (task) setTimeout(task);
    });
  }
  return (task) => (pressed ? (waiting = task) : task());
}
