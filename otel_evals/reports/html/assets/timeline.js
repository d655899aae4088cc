// A run's lanes on a grid. timeline.py gave each mark its columns and its row.

function timeline(drawing, pointed, open) {
  const steps = new Map(drawing.steps.map((step) => [step.number, step]));
  const cells = drawing.turnCount > 1 ? turnLabels(drawing) : [];
  const marks = [];
  let top = cells.length ? 2 : 1;
  for (const lane of drawing.lanes) {
    const loops = loopsIn(lane, drawing);
    const height = Math.max(...lane.marks.map((mark) => mark.row)) + 1;
    // A lane has a row of padding at each side. The upper one holds the labels of loops.
    const gridRow = `${top} / span ${height + 2}`;
    const name = lane.agent ?? "agent";
    cells.push(
      el("div.lane", { style: { gridRow } }),
      el("div.agent", { style: { gridRow }, title: name }, el("span", name)),
      el("div.padding", { style: { gridRow: top } }),
      el("div.padding", { style: { gridRow: top + height + 1 } }),
      rail(lane, top + 1),
      loops.map((loop) => loopBand(loop, top, height)),
    );
    marks.push(...lane.marks.map((mark) => ({ ...mark, row: top + 1 + mark.row, agent: name })));
    top += height + 2;
  }
  marks.sort((one, other) => one.first - other.first || one.row - other.row);
  const drawn = marks.map((mark) => {
    const cell = markCell(mark, drawing, steps, pointed, open);
    Object.assign(cell.style, { gridRow: mark.row, gridColumn: `${mark.first + 2} / ${mark.last + 3}` });
    return cell;
  });
  const columns = Math.max(...marks.map((mark) => mark.last)) + 1;
  const style = { gridTemplateColumns: `max-content repeat(${columns}, max-content) minmax(8px, 1fr)` };
  return scroller(el("div.grid", { style }, cells, drawn));
}

/** A first row that names each turn above its calls. */
function turnLabels({ lanes }) {
  const byTurn = Map.groupBy(
    lanes.flatMap((lane) => lane.marks),
    (mark) => mark.turn,
  );
  const labels = [...byTurn].map(([turn, marks]) => {
    const [first, last] = [
      Math.min(...marks.map((one) => one.first)),
      Math.max(...marks.map((one) => one.last)),
    ];
    return el(
      "div.turn-label",
      { style: { gridRow: 1, gridColumn: `${first + 2} / ${last + 3}` } },
      el("span", `turn ${turn}`),
    );
  });
  return [el("div.agent", { style: { gridRow: 1 } }), labels];
}

/** A line through the lane's first row, which shows that its marks are a sequence. */
function rail({ marks }, gridRow) {
  const last = Math.max(...marks.map((mark) => mark.last));
  return el("div.rail", { style: { gridRow, gridColumn: `${marks[0].first + 2} / ${last + 3}` } });
}

/** The timeline is one tab stop, which starts at the first step that a check points at. */
function scroller(grid) {
  const chips = [...grid.querySelectorAll(".chip")];
  let stop = chips.find((chip) => chip.matches(".pointed")) ?? chips[0];
  const moveStop = (chip) => {
    stop.tabIndex = -1;
    stop = chip;
    stop.tabIndex = 0;
  };
  const on = {
    keydown: arrowKeys(".chip", { ...UP_AND_DOWN, ArrowLeft: -1, ArrowRight: 1 }),
    focusin: ({ target }) => target.matches(".chip") && moveStop(target),
  };
  const label = "Timeline. Arrow keys move between steps.";
  const box = el("div.timeline", { role: "group", "aria-label": label, tabindex: !stop && "0", on }, grid);
  if (stop) {
    moveStop(stop);
    requestAnimationFrame(() => {
      const hidden = stop.offsetLeft + stop.offsetWidth > box.clientWidth;
      if (hidden) box.scrollLeft = stop.offsetLeft - box.clientWidth / 2;
    });
  }
  return box;
}

function markCell(mark, drawing, steps, pointed, open) {
  if (mark.kind === "skip") return el("div.skip", `${counted(mark.of, "step")} left out`);
  const time = (took) => drawing.took !== null && duration(took);
  if (mark.kind === "step") return chip(steps.get(mark.of), mark.agent, pointed.get(mark.of), open, time);
  const { model, took, tokens } = drawing.modelCalls[mark.of];
  const usage = tokens.map((count, at) => count !== null && `${number(count)} tokens ${at ? "out" : "in"}`);
  const title = dotted("Model call", model, time(took), usage);
  return el(`div.model.${mark.first === mark.last ? "point" : ""}`, {
    role: "img",
    title,
    "aria-label": title,
  });
}

function chip(step, agent, checks, open, time) {
  const marks = marksOf(step);
  const state = marks.at(-1);
  const blamed = checks?.map((check) => `${check.rule.name}: ${WORDS[check.tone]}`);
  const title = dotted(
    `Step ${step.number}`,
    step.tool,
    step.coding?.gist,
    agent,
    marks.map(([words]) => words),
    blamed,
  );
  return el(
    `button.chip.${step.status}.${checks ? `pointed.${checks[0].tone}` : ""}`,
    { type: "button", tabindex: "-1", title, on: { click: () => open(step.number) } },
    el("span.label", clipped(step.tool, 26)),
    step.coding?.gist && el("span.gist", step.coding.gist),
    el("span.number", checks && "▶ ", `${step.number}`),
    state ? el(`span.took.state.${state[1]}`, state[0]) : el("span.took", time(step.took)),
  );
}

function loopsIn(lane, drawing) {
  return drawing.loops.flatMap((loop) => {
    const marks = lane.marks.filter((mark) => mark.kind === "step" && loop.steps.includes(mark.of));
    return marks.length
      ? [{ ...loop, first: marks[0].first, last: Math.max(...marks.map((m) => m.last)) }]
      : [];
  });
}

function loopBand(loop, top, height) {
  const gridColumn = `${loop.first + 2} / ${loop.last + 3}`;
  return [
    el(`div.loop.${loop.tone}`, { style: { gridColumn, gridRow: `${top} / span ${height + 2}` } }),
    el(`div.loop-label.${loop.tone}`, { style: { gridColumn, gridRow: top } }, el("span", `↻ ${loop.label}`)),
  ];
}
