// Starts the report, and draws whatever the address names.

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

document.getElementById("sidebar").append(...sidebar());
addEventListener("hashchange", () => navigated(show));
prepareFrame();
show();
scrollToView();
