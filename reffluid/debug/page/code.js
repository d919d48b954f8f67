// The source, and beside it the ops of the current step.

const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/,
    /\b(?<keyword>and|as|class|def|elif|else|for|from|if|import|in|is|lambda|not|or|return|while|with|yield|None|True|False)\b/,
    /\b(?<number>\d[\d_.]*(?:e-?\d+)?)/,
    /\w+|[^]/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

// For each line, its text nodes and coloured spans.
function highlighted(texts) {
  const lines = [[]];
  for (const match of texts.join("\n").matchAll(TOKEN)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    match[0].split("\n").forEach((piece, index) => {
      if (index) lines.push([]);
      const line = lines.at(-1);
      if (kind) line.push(html("span", { class: kind }, piece));
      else line.push((typeof line.at(-1) === "string" ? line.pop() : "") + piece);
    });
  }
  return lines;
}

const isOnLine = (event, file, line) =>
  event.operator.file === file && event.operator.line === line;

function goToLine(file, line) {
  const cost = (event) =>
    Math.abs(event.moment.index - selected.moment.index) +
    1e9 * (event.backward !== selected.backward);
  // Of a line's ops the last gives its result, so it wins a tie.
  select(
    events
      .filter((event) => isOnLine(event, file, line))
      .reduce((a, b) => (cost(b) <= cost(a) ? b : a)),
  );
}

function sourceRows(number) {
  const { lines } = data.files[number],
    coloured = highlighted(lines.map(([, text]) => text));
  const live = new Set(
    events.filter((event) => event.operator.file === number).map((event) => event.operator.line),
  );
  return new Map(
    lines.map(([line], k) => {
      const parts = [
        html("span", { class: "number-of-line" }, String(line)),
        html("code", {}, coloured[k]),
      ];
      const row = live.has(line)
        ? html(
            "button",
            { class: "line", type: "button", onclick: () => goToLine(number, line) },
            parts,
          )
        : html("div", { class: "line" }, parts);
      row.classList.toggle("after-gap", k > 0 && lines[k - 1][0] !== line - 1);
      return [line, row];
    }),
  );
}

function drawSource(event) {
  const panel = byId("source"),
    { file: number, line } = event.operator,
    file = data.files[number];
  file.rows ??= sourceRows(number);
  if (panel.dataset.file !== String(number)) {
    panel.dataset.file = number;
    byId("file").textContent = file.name;
    const missing = html("p", { class: "empty" }, "The text of this file is not available.");
    show(
      panel,
      file.rows.size ? html("div", { class: "lines" }, [...file.rows.values()]) : missing,
    );
  }
  for (const row of panel.querySelectorAll(".ran")) row.classList.remove("ran", "current");
  for (const { operator } of event.moment.events) {
    if (operator.file === number) file.rows.get(operator.line)?.classList.add("ran");
  }
  file.rows.get(line)?.classList.add("current");
  if (file.rows.has(line)) reveal(panel, file.rows.get(line));
}

function matchesSearch(event) {
  const wanted = byId("find").value.trim().toLowerCase();
  if (!wanted) return true;
  const variables = [...event.out, ...event.in].map((number) => variableOf(data.values[number]));
  const texts = [event.type, ...variables.flatMap(({ name, called }) => [name, called])];
  return texts.some((text) => text.toLowerCase().includes(wanted));
}

function opRow(event, startsLine) {
  const results = event.out.map((number) => data.values[number]).filter((value) => !value.stopped);
  const prefix = event.backward ? "\u2202" : "",
    flag = event.fails ? "fails" : nonFiniteResult(event);
  const shape = results.length === 1 && data.texts[results[0].type].match(/^\w+(\[.*?\])/)?.[1];
  return html(
    "div",
    {
      id: `op-${event.id}`,
      class: startsLine ? "op first" : "op",
      role: "option",
      onclick: () => select(event),
    },
    html("span", { class: "number-of-line" }, startsLine && String(event.operator.line)),
    html("span", { class: "type" }, event.type),
    html(
      "span",
      { class: "results" },
      results.map((value) => {
        const variable = variableOf(value);
        return html(
          "span",
          { class: variable.called ? "called" : null },
          `${prefix}${calledOf(variable)} `,
        );
      }),
    ),
    (flag || event.remark) &&
      html("span", { class: isTrouble(event) ? "flag origin" : "flag" }, flag || "!"),
    html("span", { class: "shape" }, shape),
  );
}

function drawOps(event) {
  const panel = byId("ops"),
    key = `${event.moment.index} ${byId("find").value}`;
  if (panel.dataset.key !== key) {
    panel.dataset.key = key;
    const listed = event.moment.events.filter(matchesSearch);
    const rows = listed.map((each, k) =>
      opRow(each, !k || !isOnLine(listed[k - 1], each.operator.file, each.operator.line)),
    );
    show(
      panel,
      rows.length
        ? rows
        : html(
            "p",
            { class: "empty" },
            "Nothing at this step matches. Enter goes to the next match.",
          ),
    );
  }
  panel.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  const row = byId(`op-${event.id}`);
  panel.setAttribute("aria-activedescendant", row?.id ?? "");
  row?.setAttribute("aria-selected", "true");
  if (row) reveal(panel, row);
}
