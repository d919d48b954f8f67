// The data, and helpers for every panel. Texts only ever reach the page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(node, ...children) {
  node.replaceChildren();
  filled(node, {}, children);
}

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const sequenceProperty = (sequence) => `--sequence-${sequence % 10}`;
const sequenceColour = (sequence) => `var(${sequenceProperty(sequence)})`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const clamped = (value, low, high) => Math.min(Math.max(value, low), high);

// A canvas of so many CSS pixels, as sharp as the screen allows.
function surface(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

function short(number, digits = 3) {
  const value = Number(number),
    size = Math.abs(value);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "inf");
  if (Number.isInteger(value) && size < 10 ** (digits + 3)) return String(value);
  if (size >= 10 ** (digits + 1) || size < 0.001) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  return String(Number(value.toPrecision(digits)));
}

// Scroll only the panel, never the window.
function reveal(panel, node) {
  const outer = panel.getBoundingClientRect(),
    inner = node.getBoundingClientRect();
  const margin = outer.height / 5;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    panel.scrollTop += inner.top - outer.top - outer.height / 2 + inner.height / 2;
  }
}

// The steps of the loops around an event, outermost first.
function turnsOf(number) {
  if (number == null) return [];
  const turn = data.turns[number];
  return [...turnsOf(data.loops[turn.loop].within), turn];
}

const events = data.events;
const eventById = new Map(events.map((event) => [event.id, event]));

// A moment is a stretch of ops in one direction and at one place in the loops: a stop of the slider.
const moments = [];
events.forEach((event, index) => {
  event.index = index;
  event.operator = data.operators[event.op];
  event.backward = "of" in event;
  event.type ??= event.operator.type + (event.backward ? "_grad" : "");
  event.time = event.of ?? event.id;
  event.twin ??= eventById.get(event.of);
  if (event.twin) event.twin.twin ??= event;

  let moment = moments.at(-1);
  const updates = event.operator.updates && event.turn == null;
  const kind = event.backward ? "backward" : updates ? "update" : "forward";
  if (!moment || moment.kind !== kind || moment.turn !== event.turn) {
    moment = {
      index: moments.length,
      kind,
      turn: event.turn,
      turns: turnsOf(event.turn),
      events: [],
    };
    moments.push(moment);
  }
  moment.events.push(event);
  event.moment = moment;
  for (const turn of moment.turns) data.loops[turn.loop].began ??= event.time;
});

const loopsWithin = new Map(data.loops.map((loop) => [loop.within, []]));
for (const loop of data.loops) loopsWithin.get(loop.within).push(loop);

// Of the loops directly inside an event's own step, the latest that has run, or else the first.
function loopNear(event, wanted = () => true) {
  const loops = (loopsWithin.get(event.turn ?? null) ?? []).filter(wanted);
  const loop = loops.findLast((each) => each.began < event.time) ?? loops[0];
  return loop && { loop, hasRun: loop.began < event.time };
}

const variableOf = (value) => data.variables[value.var];
const calledOf = (variable) => variable.called || variable.name;
const isTrouble = (event) => Boolean(event.fails || event.remark);

// Whether a value, or else its gradient, holds a NaN or an infinity.
function nonFinite(value, ofGradient) {
  const figures = (value.parts ?? []).map((part) => data.tensors[part[ofGradient ? 2 : 1]]);
  if (figures.some((each) => each?.nan)) return "NaN";
  return figures.some((each) => each?.inf) ? "inf" : "";
}

const nonFiniteResult = (event) =>
  event.out.map((number) => nonFinite(data.values[number], event.backward)).find(Boolean);
