// The one piece of state, the selected event, and every way to change it.

let selected = null;
let followed = null; // the op that the user last picked, which steps keep showing where they have it
let addressTimer = 0;

function draw() {
  if (!byId("batch-panel").hidden) drawBatch(selected);
  for (const panel of [drawTimeline, drawGradients, drawSource, drawOps, drawValues])
    panel(selected);
}

function select(event, follow = true) {
  if (!event) return;
  if (event.op !== selected?.op) byId("values").scrollTop = 0;
  selected = event;
  if (follow) followed = event.op;
  draw();
  clearTimeout(addressTimer);
  if (location.protocol === "about:") return; // in a notebook, the page has no address
  addressTimer = setTimeout(() => history.replaceState(null, "", `#${event.id}`), 300);
}

// The op of a step that says most: the trouble, or the last float result that the source names.
function bestOf({ events: all }) {
  const isNamed = (event) =>
    event.out
      .map((number) => data.values[number])
      .some((value) => variableOf(value).called && data.texts[value.type].startsWith("float"));
  const listed = all.filter(matchesSearch);
  return listed.find(isTrouble) ?? listed.findLast(isNamed) ?? listed[0] ?? all[0];
}

function goToMoment(index) {
  const moment = moments[clamped(index, 0, moments.length - 1)];
  if (moment !== selected.moment)
    select(moment.events.find((event) => event.op === followed) ?? bestOf(moment), false);
}

function goAlong(direction, wanted, wraps = false) {
  const after = events.slice(selected.index + 1),
    before = events.slice(0, selected.index);
  select((direction < 0 ? before.reverse() : wraps ? [...after, ...before] : after).find(wanted));
}

function goSideways(direction, outermost) {
  const [turn] = selected.moment.turns,
    before = selected;
  if (outermost && turn) goToStep(0, turn.step + (selected.backward ? -direction : direction));
  if (selected === before) goToMoment(selected.moment.index + direction);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  if (selected) draw();
}

const switchTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");

const KEYS = {
  ArrowLeft: (press) => goSideways(-1, press.shiftKey),
  ArrowRight: (press) => goSideways(1, press.shiftKey),
  ArrowUp: () => goAlong(-1, matchesSearch),
  ArrowDown: () => goAlong(1, matchesSearch),
  Home: () => goToMoment(0),
  End: () => goToMoment(Infinity),
  g: () => select(selected.twin),
  n: () => goAlong(1, isTrouble, true),
  t: switchTheme,
  "/": () => byId("find").select(),
  "?": () => byId("keys").toggleAttribute("open"),
};

const SEARCH_KEYS = {
  ArrowUp: KEYS.ArrowUp,
  ArrowDown: KEYS.ArrowDown,
  Enter: () => goAlong(1, matchesSearch, true),
  Escape: () => {
    byId("find").value = "";
    byId("ops").focus();
    draw();
  },
};

function onKey(press) {
  const { key, target } = press,
    isSideways = ["ArrowLeft", "ArrowRight", "Home", "End"].includes(key);
  const hasOwnKeys =
    target.matches("select, .numbers") || (isSideways && target.matches(".level input"));
  const action = (target.id === "find" ? SEARCH_KEYS : KEYS)[
    key.length === 1 ? key.toLowerCase() : key
  ];
  if (!action || hasOwnKeys || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  action(press);
}

function drawNotices() {
  const goTo = (event) =>
    event && html("button", { type: "button", onclick: () => select(event) }, "Show");
  const alarms = data.alarms
    .map((id) => eventById.get(id))
    .map((event) => {
      const steps = event.moment.turns
        .map((turn) => `, at step ${turn.step} of the ${data.loops[turn.loop].kind}`)
        .reverse();
      return html(
        "p",
        { class: "notice trouble" },
        goTo(event),
        `${event.type} on line ${event.operator.line}${steps.join("")}, ${event.remark}.`,
      );
    });
  show(
    byId("notices"),
    data.error &&
      html(
        "div",
        { class: "notice trouble" },
        goTo(events.find((event) => event.fails)),
        html("pre", {}, data.error),
      ),
    alarms,
    data.leftOut.length > 0 &&
      html(
        "p",
        { class: "notice", id: "left-out" },
        html("b", {}, `Summarised, within ${data.megabytes} MB. `),
        data.leftOut.join(" "),
      ),
  );
}

function start() {
  document.title = `${data.title} \u00b7 reffluid trace`;
  byId("title").textContent = data.title;
  byId("run").textContent = byId("run").title = data.run;
  byId("theme").addEventListener("click", switchTheme);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  setTheme(prefersDark.matches);
  drawNotices();
  document.body.classList.toggle("no-ops", !events.length);
  if (!events.length)
    return byId("notices").append(html("p", { class: "notice" }, "There are no ops to show."));

  byId("gradient-panel").hidden = ![data, ...data.loops].some(({ curves }) => curves.length);
  byId("batch-panel").hidden = !data.batches.length && !data.feeds.length;
  byId("pictures").hidden = byId("batch-panel").hidden && byId("gradient-panel").hidden;
  const isNested = data.loops.some(
    (loop) =>
      loop.batch != null &&
      turnsOf(loop.within).some((turn) => data.loops[turn.loop].batch != null),
  );
  byId("pictures").classList.toggle(
    "tall",
    isNested || data.batches.some(({ count }) => count > 10),
  );
  byId("slider").addEventListener("input", (change) => goToMoment(Number(change.target.value)));
  byId("ribbon").addEventListener("click", ({ offsetX, target }) =>
    goToMoment(Math.floor((offsetX / target.clientWidth) * moments.length)),
  );
  byId("earlier").addEventListener("click", () => goSideways(-1));
  byId("later").addEventListener("click", () => goSideways(1));
  byId("curve").addEventListener("change", ({ target }) => {
    chosenCurve = target.value;
    drawGradients(selected);
  });
  byId("find").addEventListener("input", () =>
    select(matchesSearch(selected) ? selected : bestOf(selected.moment)),
  );
  document.addEventListener("keydown", onKey);
  addEventListener("resize", draw);
  const addressed = () => eventById.get(parseInt(location.hash.slice(1)));
  addEventListener("hashchange", () => select(addressed()));
  const trouble = events.find((event) => event.fails) ?? eventById.get(data.alarms[0]);
  select(
    addressed() ?? trouble ?? bestOf(moments.find((moment) => moment.turns.length) ?? moments[0]),
  );
}

start();
