// Reviewing: a queue of events, the chosen one large, and the keys that settle it.

import { download, get, isRefusal, poll, post, refusal } from "./api.js";
import { ask, el, explained, field, options, problemLine, redraw, show } from "./dom.js";
import { checkAny, filterBar } from "./filters.js";
import { reviewQueue } from "./queue.js";
import { drawHeading, drawPictures } from "./stage.js";
import { teachingPanel } from "./teaching.js";

const KINDS = [
  ["defect", "Alarms"],
  ["sample", "Near misses"],
];
/** Nobody has seen an event that has been on the screen for less than this. */
const GLANCE_MS = 250;
const MOST_UNDOS = 200;
const MOST_BUTTONS = 18;

const asShown = ({ review, labels }) => ({ review, labels });

/** This tab's own reviews, each with the event before and after it. They outlast a reload. */
const undos = {
  all: () => JSON.parse(sessionStorage.getItem("undos") ?? "[]"),
  keep: (steps) => sessionStorage.setItem("undos", JSON.stringify(steps.slice(-MOST_UNDOS))),
};

function askForKeys({ keys, classes }) {
  const pairs = [["", "–"], ...classes.map((name) => [name, name])];
  const choice = (label, index) => field(`Key ${index + 1}`, el("select", { name: index }, options(pairs, label)));
  const body = [
    el("p", {}, "They are the same for every event and reviewer."),
    el("div", { class: "keys" }, keys.map(choice)),
  ];
  ask("Number keys", body, "Save", (chosen) => post("keys", { keys: keys.map((_, index) => chosen[index] || null) }));
}

function downloadButton(bar) {
  const problem = problemLine();
  const onclick = explained(problem, async () => {
    const { kind, review, ...rest } = bar.filter();
    const filter = { ...rest, review: !review || review === "open" ? "done" : review };
    const advice = "No reviewed images fit these filters. Confirm, relabel or dismiss some events first.";
    await checkAny(
      KINDS.map(([each]) => ({ ...filter, kind: each })),
      advice,
    );
    download("reviewed.zip", filter);
  });
  return [el("button", { onclick }, "Download the reviewed images"), problem];
}

export function reviewView({ params, signal, onLine }) {
  params = { review: "open", ...params };
  const [heading, pictures, actions] = ["heading", "pictures", "actions"].map((name) => el("div", { class: name }));
  const problem = problemLine();
  const teaching = teachingPanel(signal);
  const queue = reviewQueue(draw, fill);
  const bar = filterBar("review", params, KINDS, onLine, () => (queue.reset(), fill()));
  let line = { keys: [], classes: [] };
  let keys = {};
  let [saving, loaded] = [false, false];
  let [shown, glance] = [null, null];

  async function save(row, review) {
    saving = true;
    try {
      const changed = await post(`events/${row}/review`, review);
      queue.update(changed);
      teaching.refresh();
      return changed;
    } catch (error) {
      if (error.status === 409) queue.choose(await refetch(row));
      throw error;
    } finally {
      saving = false;
    }
  }

  async function refetch(row) {
    const event = await get(`events/${row}`);
    queue.update(event);
    return event;
  }

  /** `event` is as it was drawn. The console refuses the review if it has changed since. */
  async function settle(event, action, label) {
    const changed = await save(event.row, { action, label, seen: asShown(event) });
    const [before, after] = [asShown(event), asShown(changed)];
    if (JSON.stringify(before) !== JSON.stringify(after))
      undos.keep([...undos.all(), { row: event.row, before, after }]);
    if (changed.review && queue.current()?.row === event.row) queue.advance();
    else draw();
  }

  /** Put one's own last review back as it was, unless someone has changed it since. */
  async function undo() {
    const steps = undos.all();
    if (!steps.length) return;
    const { row, before, after } = steps.pop();
    try {
      const restored = await save(row, { action: "undo", to: before.review, label: before.labels[0], seen: after });
      undos.keep(steps);
      queue.choose(restored);
    } catch (error) {
      if (isRefusal(error)) undos.keep(steps);
      draw();
      throw error;
    }
  }

  function askForClass(event) {
    const names = line.classes.map((value) => el("option", { value }));
    const input = el("input", { name: "label", required: true, maxlength: 64, list: "classes", autocomplete: "off" });
    const body = [field("A known class, or a new one", input), el("datalist", { id: "classes" }, names)];
    ask("What is it?", body, "Save", ({ label }) => settle(event, "relabel", label));
  }

  function drawActions(event) {
    const step = (by) => () => (show(problem), queue.step(by));
    keys = { ArrowDown: step(1), ArrowUp: step(-1), j: step(1), k: step(-1) };
    function button(key, text, work, style = "", disabled = !!glance) {
      const act = () => saving || disabled || explained(problem, work)();
      if (key) keys[key] = act;
      const onclick = (click) => (click.detail < 2 || work === undo) && act(); // a double click is one review
      return el("button", { class: style, disabled, onclick }, key && el("kbd", {}, key.toUpperCase()), text);
    }
    const undoButton = button("u", "Undo", undo, "quiet", !undos.all().length);
    if (!event) return el("div", {}, undoButton);
    const passed = event.kind === "sample";
    const relabel = (key, label) => label && button(key, label, () => settle(event, "relabel", label));
    const keyless = line.classes.filter((name) => name !== "unknown" && !line.keys.includes(name));
    return [
      el(
        "div",
        { class: "verdicts" },
        !passed && button("c", "Confirm: it is a defect", () => settle(event, "confirm"), "confirm"),
        button("d", passed ? "It is good" : "Dismiss: false alarm", () => settle(event, "dismiss"), "dismiss"),
      ),
      el(
        "div",
        {},
        el("small", {}, passed ? "It is a missed" : "Relabel as"),
        line.keys.map((label, index) => relabel(String(index + 1), label)),
        keyless.slice(0, MOST_BUTTONS - line.keys.length).map((label) => relabel(null, label)),
        button("r", "Another class…", () => askForClass(event)),
      ),
      el(
        "div",
        {},
        undoButton,
        event.review && button("x", "Clear its review", () => settle(event, "undo"), "quiet"),
        button(null, "Number keys…", () => askForKeys(line), "quiet", false),
      ),
    ];
  }

  /** Hold the verdicts back for a moment whenever the event, or what it is called, has just changed. */
  function noteShown(event) {
    const now = JSON.stringify(event && [event.row, asShown(event)]);
    if (now === shown) return;
    shown = now;
    clearTimeout(glance);
    glance = event && setTimeout(() => ((glance = null), draw()), GLANCE_MS);
  }

  function draw() {
    const event = queue.current();
    noteShown(event);
    const rest = el("p", { class: "empty" }, "Nothing is waiting for review. New events appear here as they come.");
    redraw(heading, [event, loaded], () => (event ? drawHeading(event) : loaded && rest));
    redraw(pictures, event?.row ?? null, () => event && drawPictures(event));
    redraw(actions, [shown, line.keys, line.classes, !!glance, undos.all().length > 0], () => drawActions(event));
  }

  async function fill() {
    const found = await bar.load(async (filter) => {
      if (params.row && !loaded) {
        if (!/^\d{1,15}$/.test(params.row)) throw refusal("This address names no event. Choose one under Live.");
        queue.choose(await get(`events/${params.row}`));
      }
      return queue.read(filter);
    });
    if (found === undefined) return;
    loaded = !!found;
    if (found) queue.take(found);
    else queue.reset();
  }

  function onKey(press) {
    const elsewhere = press.target.closest("input:not([type=checkbox]), select, dialog");
    const act = keys[press.key.length === 1 ? press.key.toLowerCase() : press.key];
    const held = press.repeat && !press.key.startsWith("Arrow");
    if (!act || elsewhere || held || press.ctrlKey || press.metaKey || press.altKey) return;
    press.preventDefault();
    act();
  }

  onLine((latest) => ((line = latest), draw()));
  addEventListener("keydown", onKey, { signal });
  poll(signal, fill);
  const stage = el("section", { class: "card stage" }, heading, pictures, actions, problem);
  const side = el("aside", { class: "teaching" }, teaching.element, downloadButton(bar));
  return [bar.element, el("div", { class: "review" }, queue.element, stage, side)];
}
