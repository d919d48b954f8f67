// The selected op: each value that it reads or writes as a heat map, beside that of its gradient.

const NUMBER_WIDTH = 46,
  NUMBER_HEIGHT = 19,
  MOST_HEIGHT = 200;

function cellsOf(crop) {
  const bytes = Uint8Array.from(atob(crop.cells), (letter) => letter.charCodeAt(0));
  const isDouble = bytes.length > 4 * crop.size[0] * crop.size[1];
  return isDouble ? new Float64Array(bytes.buffer) : new Float32Array(bytes.buffer);
}

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

// A function from a number to its fill, and the colour of text on that.
function palette(range) {
  const largest = Math.max(...(range ?? [0]).map(Math.abs)) || 1;
  const [zero, negative, positive] = ["--zero", "--negative", "--positive"].map((name) =>
    channels(themed(name)),
  );
  const [nan, inf, ink] = ["--nan", "--inf", "--ink"].map(themed);
  return (value) => {
    if (!Number.isFinite(value)) return Number.isNaN(value) ? [nan, "#fff"] : [inf, "#000"];
    const share = Math.min(Math.abs(value) / largest, 1),
      end = value < 0 ? negative : positive;
    return [`rgb(${zero.map((start, k) => Math.round(start + share * (end[k] - start)))})`, ink];
  };
}

function fitted(value, context, width) {
  const texts = [3, 2, 1].map((digits) => short(value, digits).replace(/^(-?)0\./, "$1."));
  return texts.find((text) => context.measureText(text).width <= width - 8) ?? texts.at(-1);
}

function heatMap(number, room) {
  const crop = data.crops[number],
    [rows, columns] = crop.size,
    cells = cellsOf(crop);
  const colours = palette(data.tensors[number].range),
    margin = crop.sequences ? 24 : 0;
  const hasNumbers = columns * (NUMBER_WIDTH - 8) <= room - margin && rows <= 24;
  const wide = Math.min(
    (room - margin) / columns,
    hasNumbers ? NUMBER_WIDTH + (columns < 3 ? 24 : 0) : 20,
  );
  const tall = hasNumbers ? NUMBER_HEIGHT : clamped(Math.floor(MOST_HEIGHT / rows), 1, 16);
  const width = margin + wide * columns,
    height = tall * rows,
    gap = wide >= 9 && tall >= 9 ? 1 : 0;
  const canvas = html("canvas", {
    style: `width: ${width}px; height: ${height}px`,
    "aria-hidden": "true",
  });
  const context = surface(canvas, width, height),
    edge = (column) => Math.round(margin + column * wide);
  Object.assign(context, {
    font: `11px ${themed("--mono")}`,
    textAlign: "center",
    textBaseline: "middle",
  });

  const paint = (value, index) => {
    const row = Math.floor(index / columns),
      column = index % columns,
      [fill, ink] = colours(value);
    context.fillStyle = fill;
    context.fillRect(
      edge(column),
      row * tall,
      Math.max(edge(column + 1) - edge(column) - gap, 1),
      tall - gap,
    );
    context.fillStyle = ink;
    if (hasNumbers)
      context.fillText(
        fitted(value, context, wide),
        edge(column + 0.5),
        (row + 0.5) * tall,
        wide - 4,
      );
  };
  cells.forEach(paint);
  cells.forEach((value, index) => Number.isFinite(value) || paint(value, index)); // on top, where cells overlap

  for (let row = 0, end = 0; crop.sequences && row < rows; row = end) {
    const sequence = crop.sequences[row];
    while (crop.sequences[end] === sequence) end++;
    context.fillStyle = themed(sequenceProperty(sequence));
    context.fillRect(0, row * tall, margin - 4, (end - row) * tall - gap);
    context.fillStyle = themed("--on-sequence");
    if ((end - row) * tall >= 11)
      context.fillText(sequence, (margin - 4) / 2, ((row + end) / 2) * tall, margin - 5);
  }

  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const row = clamped(Math.floor(offsetY / tall), 0, rows - 1);
    const column = clamped(Math.floor((offsetX - margin) / wide), 0, columns - 1);
    canvas.title = `${rowName(crop, row)}, column ${crop.columns?.[column] ?? column}: ${short(cells[row * columns + column], 7)}`;
  });
  return canvas;
}

const rowName = (crop, row) =>
  `row ${crop.rows?.[row] ?? row}${crop.sequences ? ` (seq ${crop.sequences[row]})` : ""}`;

// The same cells as a table, for the keyboard, for screen readers and for copying.
function numbersTable(crop) {
  const [rows, columns] = crop.size,
    cells = cellsOf(crop);
  return html(
    "table",
    {},
    html(
      "tr",
      {},
      html("th", {}),
      upTo(columns).map((column) => html("th", {}, String(crop.columns?.[column] ?? column))),
    ),
    upTo(rows).map((row) =>
      html(
        "tr",
        {},
        html("th", {}, rowName(crop, row)),
        upTo(columns).map((column) => html("td", {}, short(cells[row * columns + column], 6))),
      ),
    ),
  );
}

function figure(title, number, room) {
  if (number == null) return null;
  const { size, range, nan, inf } = data.tensors[number],
    crop = data.crops[number];
  if (!size[0] || !size[1])
    return html("figure", {}, html("figcaption", {}, html("b", {}, title), " has no elements"));
  const span =
    range &&
    (range[0] === range[1] ? `all ${short(range[0])}` : `${short(range[0])} to ${short(range[1])}`);
  const table = html("div", { class: "numbers", tabindex: 0 });
  const ontoggle = () => show(table, numbersTable(crop));
  const isCropped = String(size) !== String(crop.size);
  return html(
    "figure",
    { style: `width: ${room}px` },
    html(
      "figcaption",
      {},
      html("b", {}, title),
      " ",
      size[0] * size[1] > 1 && span,
      nan > 0 && html("span", { class: "flag" }, `${nan} NaN`),
      inf > 0 && html("span", { class: "flag" }, `${inf} inf`),
    ),
    heatMap(number, room),
    html(
      "details",
      { ontoggle },
      html(
        "summary",
        {},
        isCropped ? `${crop.size.join(" \u00d7 ")} of ${size.join(" \u00d7 ")} numbers` : "numbers",
      ),
      table,
    ),
  );
}

function rankTable({ sequences }) {
  return html(
    "p",
    { class: "ranks" },
    sequences.map(([, owner, length]) =>
      html("span", { style: `background: ${sequenceColour(owner)}` }, `seq ${owner}: ${length}`),
    ),
  );
}

function card(value, gradientTitle, width) {
  const { name, called, role } = variableOf(value),
    parts = value.parts ?? [];
  const room =
    width >= 380 && parts.some((part) => part[2] != null) ? Math.floor((width - 16) / 2) : width;
  return html(
    "article",
    {},
    html(
      "h4",
      {},
      html("span", { class: "name" }, called || name),
      role && html("span", { class: "role" }, role),
      called && html("span", { class: "note" }, name),
      html("span", { class: "note" }, data.texts[value.type]),
    ),
    value.stopped &&
      html(
        "p",
        { class: "note" },
        "No gradient is kept: this variable is stopped, or leads to nothing that asks for one.",
      ),
    value.batch != null && rankTable(data.batches[value.batch]),
    parts.map(([slot, held, gradient]) =>
      html(
        "div",
        { class: "pair" },
        figure(slot == null ? "value" : `slot ${slot}`, held, room),
        figure(gradientTitle, gradient, room),
      ),
    ),
  );
}

function drawValues(event) {
  const panel = byId("values"),
    width = panel.clientWidth - 30;
  const group = (title, numbers, gradientTitle) =>
    numbers.length > 0 && [
      html("h3", {}, title),
      numbers.map((number) => card(data.values[number], gradientTitle, width)),
    ];
  const twin =
    event.twin &&
    html(
      "button",
      { type: "button", onclick: () => select(event.twin) },
      event.backward ? "To the forward op" : "To its gradient",
    );
  show(
    panel,
    html(
      "div",
      { class: "about" },
      twin,
      html("span", { class: "type" }, event.type),
      " ",
      html(
        "span",
        { class: "note" },
        event.backward && `The gradient of ${event.operator.type}. `,
        data.texts[event.operator.about],
      ),
    ),
    event.fails &&
      html(
        "p",
        { class: "notice trouble" },
        "This op fails, with the error at the top of the page.",
      ),
    event.remark && html("p", { class: "notice trouble" }, `This op ${event.remark}.`),
    event.backward
      ? [
          group("Sends gradient to", event.out, "sent"),
          group("Receives the gradient of", event.in, "gradient"),
        ]
      : [group("Writes", event.out, "gradient"), group("Reads", event.in, "gradient")],
  );
}
