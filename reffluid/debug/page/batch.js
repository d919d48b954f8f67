// The ragged batch of a DynamicRNN: as given, ranked, shrunk to one step, and put back in order.

const LABEL_WIDTH = 44,
  HEADING_HEIGHT = 24,
  LEAST_WIDTH = 540;

// Whole pixels, so that thin rows stay sharp.
const rowHeight = (room, rows) => clamped(Math.floor((room - HEADING_HEIGHT) / rows), 2, 28);
const filledHeight = (height) => height - (height >= 12 ? 3 : height >= 5 ? 1 : 0);

// One sequence as a row of cells. `shade(step)` gives each cell's class.
function sequenceRow(x, y, cell, height, length, owner, shade) {
  const gap = cell >= 6 ? 2 : 0,
    tall = filledHeight(height);
  const pieces = [];
  for (let step = 0; step < length; step++) {
    const last = pieces.at(-1),
      kind = shade(step);
    if (!gap && last?.kind === kind) last.count++;
    else pieces.push({ step, kind, count: 1 });
  }
  const cells = pieces.map(({ step, kind, count }) =>
    svg("rect", {
      class: `cell ${kind}`,
      x: x + step * cell,
      y: y - tall / 2,
      height: tall,
      width: Math.max(count * cell - gap, kind === "now" ? 2 : 0),
      rx: tall > 8 && gap ? 3 : 0,
    }),
  );
  const title = svg("title", {}, `sequence ${owner}: ${counted(length, "step")}`);
  const nothing = !length && height >= 11 && svg("text", { x, y, class: "faint" }, "empty");
  const style = `--outline: ${Math.min(tall, cell) < 5 ? 0 : Math.min(tall, cell, 18) / 10}px`;
  return svg("g", { fill: sequenceColour(owner), style }, title, cells, nothing);
}

function link(x0, y0, x1, y1, owner, kind, height) {
  const middle = (x0 + x1) / 2;
  return svg("path", {
    class: `link ${kind}`,
    stroke: sequenceColour(owner),
    "stroke-width": clamped(height / 9, 0.6, 2),
    d: `M${x0},${y0} C${middle},${y0} ${middle},${y1} ${x1},${y1}`,
  });
}

const heading = (x, text, isActive) =>
  svg("text", { x, y: 9, class: isActive ? "heading active" : "heading" }, text);

// `step` is -1 before the loop, and Infinity after it.
function batchPicture(batch, step, backward, isInner, width, room) {
  const ranked = batch.sequences.map(([place, owner, length], rank) => ({
    place,
    owner,
    length,
    rank,
  }));
  [...ranked].sort((a, b) => a.place - b.place).forEach((sequence, row) => (sequence.row = row));
  const height = rowHeight(room, ranked.length),
    isRoomy = height >= 11;
  const y = (row) => HEADING_HEIGHT + (row + 0.5) * height;
  const curve = width * 0.075,
    column = 116,
    longest = Math.max(ranked[0]?.length ?? 0, 1);
  const grid = (width - LABEL_WIDTH - 2 * curve - column - 30) / 3,
    cell = Math.min(grid / longest, 44);
  const given = LABEL_WIDTH,
    rankedAt = given + grid + curve,
    runningAt = rankedAt + grid + 20;
  const outputAt = runningAt + column + curve,
    inLoop = step >= 0 && step < Infinity;
  const progress = (at) =>
    at === step ? "now" : at < step !== (backward && inLoop) ? "done" : "later";
  const reading = inLoop ? progress : () => "whole",
    writing = step === Infinity ? reading : progress;

  const rows = ranked.map(({ owner, length, rank, row }) => {
    const isRunning = inLoop && length > step,
      tall = filledHeight(height);
    const strength = isRunning || !inLoop ? "strong" : "weak";
    const state = isRunning ? `seq ${owner}` : inLoop || step > 0 ? `ended after ${length}` : "";
    return [
      isRoomy && svg("text", { x: 0, y: y(row), class: "label" }, `seq ${owner}`),
      link(
        given + (length ? length * cell : 36),
        y(row),
        given + grid,
        y(row),
        owner,
        "weak",
        height,
      ),
      link(given + grid, y(row), rankedAt - 3, y(rank), owner, strength, height),
      link(
        runningAt + column + 2,
        y(rank),
        outputAt - 3,
        y(row),
        owner,
        step < 0 ? "weak" : strength,
        height,
      ),
      sequenceRow(given, y(row), cell, height, length, owner, (at) =>
        at === step ? "now" : "whole",
      ),
      sequenceRow(rankedAt, y(rank), cell, height, length, owner, reading),
      sequenceRow(outputAt, y(row), cell, height, length, owner, writing),
      svg("rect", {
        class: isRunning ? "running" : "ended",
        fill: sequenceColour(owner),
        "data-sequence": owner,
        x: runningAt,
        y: y(rank) - tall / 2,
        width: column,
        height: tall,
        rx: tall > 8 ? 3 : 0,
      }),
      isRoomy &&
        svg("text", { x: runningAt + 8, y: y(rank), class: isRunning ? "inside" : "faint" }, state),
    ];
  });
  const total = HEADING_HEIGHT + ranked.length * height;
  const label = `${counted(batch.count, "sequence")}, ranked as ${ranked.map((s) => s.owner).join(", ")}`;
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${total}`, width, height: total, role: "img", "aria-label": label },
    heading(given, isInner ? "1  Inside that step" : "1  As given", false),
    heading(rankedAt, "2  Longest first", step < 0),
    heading(runningAt, inLoop ? `3  Rows at step ${step}` : "3  Step by step", inLoop),
    heading(outputAt, "4  Back in order", step === Infinity),
    rows,
  );
}

function feedsPicture(width, room) {
  const each = width / data.feeds.length,
    most = Math.max(...data.feeds.map((feed) => feed.lengths.length));
  const height = rowHeight(room, most),
    total = HEADING_HEIGHT + most * height;
  const feeds = data.feeds.map(({ name, lengths }, index) => {
    const x = index * each + LABEL_WIDTH,
      cell = Math.min((each - LABEL_WIDTH - 24) / Math.max(...lengths, 1), 44);
    const rows = lengths.map((length, row) => {
      const y = HEADING_HEIGHT + (row + 0.5) * height;
      return [
        height >= 11 && svg("text", { x: index * each, y, class: "label" }, `seq ${row}`),
        sequenceRow(x, y, cell, height, length, row, () => "whole"),
      ];
    });
    return [heading(x, name, false), rows];
  });
  return svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${total}`,
      width,
      height: total,
      role: "img",
      "aria-label": "The sequences that were fed",
    },
    feeds,
  );
}

// Each DynamicRNN around the event, and the nearest one that is not running.
function batchesAround(event) {
  const around = event.moment.turns
    .map((turn) => ({ batch: data.loops[turn.loop].batch, step: turn.step, running: turn.running }))
    .filter(({ batch }) => batch != null);
  const used = [...event.in, ...event.out]
    .map((number) => data.values[number].batch)
    .find((n) => n != null);
  const near = loopNear(event, (loop) => loop.batch != null);
  if (used != null && !around.some(({ batch }) => batch === used)) {
    around.push({
      batch: used,
      step: event.operator.type === "array_to_lod_tensor" ? Infinity : -1,
    });
  } else if (near) {
    around.push({ batch: near.loop.batch, step: near.hasRun ? Infinity : -1 });
  }
  return around;
}

function drawBatch(event) {
  const panel = byId("batch"),
    around = batchesAround(event);
  const width = Math.max(panel.clientWidth - 28, LEAST_WIDTH),
    shrink = (panel.clientWidth - 28) / width;
  const room = (panel.clientHeight - 14) / shrink;
  const notes = around.map(({ batch, running }, depth) => {
    const { count } = data.batches[batch],
      noun = depth ? "inner sequence" : "sequence";
    return running == null
      ? counted(count, noun)
      : `${running} of ${counted(count, noun)} still running`;
  });
  byId("batch-note").textContent = notes.join("; ");
  if (around.length) {
    const share = Math.max(room / around.length - 4, 70);
    show(
      panel,
      around.map(({ batch, step }, depth) =>
        batchPicture(data.batches[batch], step, event.backward, depth > 0, width, share),
      ),
    );
  } else if (data.feeds.length) {
    byId("batch-note").textContent = "as it was fed; no DynamicRNN takes it apart here";
    show(panel, feedsPicture(width, room));
  } else {
    show(panel, html("p", { class: "empty" }, "No DynamicRNN runs near this op."));
  }
}
