// The size (L2 norm) of one variable's gradient at each step, on a logarithmic scale.

let chosenCurve = null;

// The curves of the loops around the event, innermost first, then of the nearest, then the rest.
function curvesAround(event) {
  const groups = event.moment.turns.map((turn, depth) => ({
    loop: data.loops[turn.loop],
    step: turn.step,
    depth,
  }));
  groups.reverse().push(loopNear(event, (loop) => loop.curves.length));
  return [
    ...groups.filter(Boolean).map((group) => ({
      ...group,
      curves: group.loop.curves,
      label: `In the ${group.loop.kind} on line ${group.loop.line}`,
    })),
    { curves: data.curves, label: "By row of each sequence" },
  ].filter((group) => group.curves.length);
}

function chart(curve, group, width, height) {
  const left = 46,
    right = width - 10,
    top = 10,
    bottom = height - 22;
  const lines = [...Object.entries(curve.sequences), [null, curve.whole]];
  const powers = lines
    .flatMap(([, sizes]) => sizes)
    .map(Math.log10)
    .filter(Number.isFinite);
  const low = Math.floor(powers.length ? Math.min(...powers) : -1);
  const high = Math.max(Math.ceil(powers.length ? Math.max(...powers) : 0), low + 1);
  const last = Math.max((group.loop?.steps ?? 0) - 1, curve.steps.at(-1), 1);
  const x = (step) => left + 8 + ((right - left - 16) * step) / last;
  // Zero has no logarithm, so it lies on a floor of its own under the scale.
  const hasZero = lines.some(([, sizes]) => sizes.includes(0)),
    floor = hasZero ? bottom - 16 : bottom;
  const level = (power) => floor - ((floor - top) * (power - low)) / (high - low);
  const y = (size) => (size === 0 ? bottom : level(Math.log10(size)));

  const rule = (at, text) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: at, y2: at }),
    svg("text", { class: "faint", x: left - 6, y: at, "text-anchor": "end" }, text),
  ];
  const everyPower = Math.ceil((high - low) / 5),
    everyStep = Math.ceil(last / Math.floor((right - left) / 34));
  const rules = upTo(Math.floor((high - low) / everyPower) + 1).map((k) => high - k * everyPower);
  const ticks = upTo(Math.floor(last / everyStep) + 1).map((k) =>
    svg(
      "text",
      { class: "faint", x: x(k * everyStep), y: height - 8, "text-anchor": "middle" },
      String(k * everyStep),
    ),
  );

  const drawn = lines.map(([sequence, sizes]) => {
    const whole = sequence === null,
      colour = whole ? "var(--ink)" : sequenceColour(sequence);
    const isNumber = (k) => typeof sizes[k] === "number";
    const path = curve.steps.map((step, k) =>
      isNumber(k) ? `${isNumber(k - 1) ? "L" : "M"}${x(step)},${y(sizes[k])}` : "",
    );
    const dots = curve.steps.map((step, k) => {
      if (sizes[k] === null) return null;
      const title = svg(
        "title",
        {},
        `step ${step}, ${whole ? "whole batch" : `sequence ${sequence}`}: ${short(sizes[k])}`,
      );
      if (!isNumber(k))
        return whole && svg("text", { class: "broken", x: x(step), y: top }, "\u00d7", title);
      const radius = curve.steps.length > 60 ? 1 : whole ? 3 : 2.5;
      return svg("circle", { cx: x(step), cy: y(sizes[k]), r: radius, fill: colour }, title);
    });
    return [
      svg("path", { class: whole ? "curve whole" : "curve", stroke: colour, d: path.join("") }),
      dots,
    ];
  });

  const onclick = (click) => {
    const share =
      (click.clientX - click.currentTarget.getBoundingClientRect().left - x(0)) / (x(last) - x(0));
    if (group.depth != null) goToStep(group.depth, Math.round(share * last));
  };
  const sizes = curve.steps
    .slice(0, 30)
    .map((step, k) => `${short(curve.whole[k])} at step ${step}`);
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": `Gradient size: ${sizes.join(", ")}`, onclick },
    group.step != null &&
      svg("rect", {
        class: "here",
        x: x(group.step) - 7,
        y: top - 6,
        width: 14,
        height: bottom - top + 10,
        rx: 4,
      }),
    rules.map((power) =>
      rule(level(power), Math.abs(power) <= 3 ? String(Number(`1e${power}`)) : `1e${power}`),
    ),
    hasZero && rule(bottom, "0"),
    svg("text", { class: "faint", x: left - 6, y: height - 8, "text-anchor": "end" }, "step"),
    ticks,
    drawn,
  );
}

function drawGradients(event) {
  const panel = byId("chart"),
    menu = byId("curve"),
    groups = curvesAround(event);
  const choices = groups.flatMap((group) => group.curves.map((curve) => ({ group, curve })));
  menu.hidden = !choices.length;
  if (!choices.length) {
    return show(
      panel,
      html("p", { class: "empty" }, "No gradient goes through a loop or a sequence here."),
    );
  }
  const option = ({ name, called }) => html("option", { value: name }, called || name);
  show(
    menu,
    groups.map(({ label, curves }) => html("optgroup", { label }, curves.map(option))),
  );
  const { group, curve } =
    choices.find((choice) => choice.curve.name === chosenCurve) ?? choices[0];
  menu.value = curve.name;
  const now = curve.whole[curve.steps.indexOf(group.step)];
  const caption = html(
    "p",
    { class: "note" },
    html("i", { class: "stroke" }),
    `whole batch${now == null ? "" : `: ${short(now)}`}`,
    Object.keys(curve.sequences).length > 0 && "; in colour, each sequence",
    curve.whole.some((size) => typeof size === "string") && "; \u00d7 is not finite",
  );
  show(panel, chart(curve, group, panel.clientWidth - 28, panel.clientHeight - 30), caption);
}
