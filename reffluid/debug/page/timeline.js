// The slider over the whole run, the ribbon above it, and a slider for each loop that is running.

function describeMoment(event) {
  const { kind, turns } = event.moment,
    near = loopNear(event);
  if (kind === "update") return "the gradients are complete";
  const beside =
    near && `${near.hasRun ? "after" : "before"} the ${near.loop.kind} on line ${near.loop.line}`;
  return beside || (turns.length ? "" : "outside any loop");
}

// Whether steps were left out just before a moment.
const skipsTo = ({ index, turns }) =>
  turns.some((turn, depth) => {
    const before = moments[index - 1]?.turns[depth];
    return before?.loop === turn.loop && Math.abs(before.step - turn.step) > 1;
  });

function drawRibbon(current) {
  const canvas = byId("ribbon"),
    width = canvas.clientWidth,
    each = width / moments.length,
    hasCaptions = each >= 16;
  const context = surface(canvas, width, canvas.clientHeight),
    height = canvas.clientHeight - (hasCaptions ? 14 : 0);
  Object.assign(context, { font: `10.5px ${themed("--sans")}`, textAlign: "center" });
  const gap = each > 5 ? 2 : 0,
    depth = 1 + moments.reduce((most, m) => Math.max(most, m.turns.length), 0);
  const colours = Object.fromEntries(
    ["forward", "backward", "update", "trouble", "ink", "faint"].map((name) => [
      name,
      themed(`--${name}`),
    ]),
  );
  // A loop's steps stand on the level of the code around it, lower as fewer sequences are running.
  const levelOf = (turn) => {
    const batch = data.batches[data.loops[turn.loop].batch];
    return batch ? 0.15 + (0.85 * turn.running) / Math.max(batch.count, 1) : 1;
  };
  const base = depth > 1 ? 6 : height,
    level = (height - base) / Math.max(depth - 1, 1);
  const bar = (colour, alpha, left, wide, tall) => {
    Object.assign(context, { fillStyle: colour, globalAlpha: alpha }).beginPath();
    context.roundRect(left + gap / 2, height - tall, wide - gap, tall, gap);
    context.fill();
  };
  for (const moment of moments) {
    moment.isBad ??= moment.events.some((event) => isTrouble(event) || nonFiniteResult(event));
    const tall = base + level * moment.turns.reduce((sum, turn) => sum + levelOf(turn), 0);
    const left = Math.round(moment.index * each),
      wide = Math.round((moment.index + 1) * each) - left;
    bar(colours[moment.kind], moment === current ? 1 : 0.42, left, wide, tall);
    if (moment.isBad) bar(colours.trouble, 1, left, Math.max(wide, 2), 4);
    if (skipsTo(moment)) bar(colours.faint, 1, left - gap / 2, 1 + gap, height);
    const caption =
      moment.turns.map((turn) => turn.step).join(",") || (moment.kind === "update" ? "update" : "");
    if (hasCaptions && context.measureText(caption).width + 6 <= wide) {
      Object.assign(context, {
        fillStyle: moment === current ? colours.ink : colours.faint,
        globalAlpha: 1,
      });
      context.fillText(caption, left + wide / 2, height + 12);
    }
  }
  if (each < 5) {
    context.globalAlpha = 1;
    context.fillStyle = colours.ink;
    context.fillRect((current.index + 0.5) * each - 1, 0, 2, height);
  }
}

// Go to another step of the loop at `depth`, staying as nearly as can be at the same place inside it.
function goToStep(depth, step) {
  const here = selected.moment,
    { loop, step: from } = here.turns[depth];
  const distance = (moment) => {
    const away = moment.turns[depth].step - step;
    const inner = upTo(Math.max(here.turns.length, moment.turns.length)).slice(depth + 1);
    const differences = inner.map((k) =>
      Math.abs((here.turns[k]?.step ?? -1e3) - (moment.turns[k]?.step ?? -1e3)),
    );
    const lacksOp = !moment.events.some((event) => event.op === selected.op);
    return Math.abs(away) * 1e9 + lacksOp * 1e7 + differences.reduce((a, b) => a + b, 0);
  };
  const choices = moments.filter(
    ({ kind, turns }) =>
      kind === here.kind &&
      turns[depth]?.loop === loop &&
      Math.sign(turns[depth].step - from) === Math.sign(step - from),
  );
  if (choices.length)
    goToMoment(choices.reduce((a, b) => (distance(b) < distance(a) ? b : a)).index);
}

function drawLevels(turns) {
  const levels = byId("levels");
  while (levels.children.length > turns.length) levels.lastChild.remove();
  turns.forEach((turn, depth) => {
    const loop = data.loops[turn.loop];
    // The inputs are kept, so that one that is being dragged stays under the pointer.
    if (!levels.children[depth]) {
      const oninput = (change) => goToStep(depth, Number(change.target.value));
      levels.append(
        html(
          "label",
          { class: "level" },
          html("span", {}),
          html("input", { type: "range", min: 0, oninput }),
          html("b", {}),
        ),
      );
    }
    const [name, input, step] = levels.children[depth].children;
    name.textContent = `${loop.kind}, line ${loop.line}`;
    input.max = loop.steps - 1;
    input.value = turn.step;
    show(step, `step ${turn.step}`, html("small", {}, ` of 0\u2013${loop.steps - 1}`));
  });
}

function drawTimeline(event) {
  const { moment } = event,
    slider = byId("slider"),
    words = describeMoment(event);
  const steps = moment.turns.map((turn) => `step ${turn.step}`);
  byId("timeline").dataset.kind = byId("direction").textContent = moment.kind;
  byId("moment").textContent = words;
  slider.max = moments.length - 1;
  slider.value = moment.index;
  slider.style.setProperty("--stops", moments.length);
  slider.setAttribute("aria-valuetext", [moment.kind, ...steps, words].filter(Boolean).join(", "));
  drawLevels(moment.turns);
  drawRibbon(moment);
}
