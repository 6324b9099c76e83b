// Reviewing: a queue of events, the chosen one large, and the keys that settle it.

import { get, poll, post } from "./api.js";
import { ask, el, field, redraw, redrawEach, show } from "./dom.js";
import { apiFilter, filterBar } from "./filters.js";
import { boxedImage, preview, reviewBadge, title } from "./picture.js";
import { teachingPanel } from "./teaching.js";
import { metres, number, size, source, when } from "./words.js";

const PAGE = 30;
const KINDS = [
  ["defect", "Alarms"],
  ["sample", "Near misses"],
];

/** The preview at once, and the whole frame beside it if the station still has it. */
function drawPictures(event) {
  const caption = el("figcaption", {}, "Asking the station for the whole frame…");
  const whole = el("figure", { class: "whole" }, el("div", { class: "picture none" }), caption);
  const image = new Image();
  image.onload = () => {
    const view = [0, 0, image.naturalWidth, image.naturalHeight];
    const picture = boxedImage(image.src, view, event.message.regions);
    show(
      whole,
      el("a", { href: image.src, target: "_blank" }, picture),
      show(caption, "The whole frame, as the model saw it"),
    );
  };
  image.onerror = () => show(caption, "The station is away, or no longer has the whole frame.");
  image.src = `api/events/${event.row}/frame.png`;
  return [
    whole,
    el("figure", {}, preview(event), el("figcaption", {}, event.message.regions.length ? "Close-up" : "Preview")),
  ];
}

function drawHeading(event) {
  const { message } = event;
  const facts = [
    source(event),
    when(event.time_ms),
    `score ${number(message.score, 1)}${event.kind === "sample" ? `, alarm above ${number(message.threshold, 1)}` : ""}`,
    message.roll && `roll ${message.roll}`,
    event.along_mm != null && `${metres(event.along_mm)} along`,
    event.length_mm != null && size(event),
  ];
  return [
    el("div", { class: "row" }, el("h2", {}, title(event)), reviewBadge(event)),
    el("small", {}, facts.filter(Boolean).join(" · ")),
  ];
}

export function reviewView({ params, signal, onLine }) {
  params = { review: "open", ...params };
  const [queue, heading, pictures, actions] = ["queue", "heading", "pictures", "actions"].map((name) =>
    el("div", { class: name }),
  );
  const teaching = teachingPanel(signal);
  const undoable = [];
  let events = [];
  let current = null;
  let keys = {};
  let [saving, loaded, exhausted] = [false, false, false];
  let knownClasses = [];
  onLine((line) => (knownClasses = line.classes));

  function choose(event) {
    current = event ?? null;
    draw();
    queue.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  function step(by) {
    const index = events.findIndex(({ row }) => row === current?.row);
    choose(events[index + by] ?? current);
  }

  /** After a review, the next event that has none. Reviewed ones stay in the queue, so that a slip can be seen. */
  function advance(from) {
    const index = events.findIndex(({ row }) => row === from.row);
    choose([...events.slice(index + 1), ...events.slice(0, index).reverse()].find(({ review }) => !review));
  }

  async function save(event, review) {
    if (saving) return null; // a second key must not fall on an event that the person has not seen
    saving = true;
    const changed = await post(`events/${event.row}/review`, review).finally(() => (saving = false));
    events = events.map((each) => (each.row === changed.row ? changed : each));
    teaching.refresh();
    return changed;
  }

  async function settle(event, action, label) {
    if (!(await save(event, { action, label }))) return;
    undoable.push(event);
    advance(event);
  }

  /** Put the last review back as it was or, on a reviewed event, clear its review. */
  async function undo() {
    if (saving) return;
    const before = current?.review ? { ...current, review: null } : undoable.pop();
    const action = { confirmed: "confirm", relabelled: "relabel", dismissed: "dismiss" }[before?.review] ?? "undo";
    if (before) choose(await save(before, { action, label: before.labels[0] }));
  }

  function askForClass(event) {
    const names = el(
      "datalist",
      { id: "classes" },
      knownClasses.map((value) => el("option", { value })),
    );
    const input = el("input", { name: "label", required: true, maxlength: 64, list: "classes", autocomplete: "off" });
    ask("What is it?", [field("A known class, or a new one", input), names], "Save", ({ label }) =>
      settle(event, "relabel", label),
    );
  }

  function drawActions(event, classes) {
    keys = { ArrowDown: () => step(1), ArrowUp: () => step(-1), j: () => step(1), k: () => step(-1) };
    function button(key, text, act, style = "", disabled = false) {
      keys[key] = act;
      return el("button", { class: style, disabled, onclick: act }, el("kbd", {}, key.toUpperCase()), text);
    }
    const undoButton = button("u", "Undo", undo, "quiet", !undoable.length && !event?.review);
    if (!event) return el("div", {}, undoButton);
    const passed = event.kind === "sample";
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
        classes.map((label, index) => button(String(index + 1), label, () => settle(event, "relabel", label))),
        button("r", "Another class…", () => askForClass(event)),
        undoButton,
      ),
    ];
  }

  function drawQueued({ event, chosen }) {
    return el(
      "button",
      { "aria-current": String(chosen), onclick: () => choose(event) },
      preview(event),
      el(
        "span",
        {},
        el("strong", {}, title(event)),
        el("small", {}, when(event.time_ms)),
        reviewBadge(event) ?? el("small", {}, event.station),
      ),
    );
  }

  function draw() {
    redrawEach(
      queue,
      events.map((event) => ({ event, chosen: event.row === current?.row })),
      drawQueued,
    );
    const rest = el("p", { class: "empty" }, "Nothing is waiting for review. New events appear here as they come.");
    redraw(heading, [current, loaded], () => (current ? drawHeading(current) : loaded && rest));
    redraw(pictures, current?.row ?? null, () => current && drawPictures(current));
    const classes = (teaching.classesOf(current?.model) ?? knownClasses.filter((name) => name !== "unknown")).slice(
      0,
      9,
    );
    redraw(actions, [current, classes, undoable.length > 0], () => drawActions(current, classes));
  }

  /** Add what is new at the top and, when the end is near, older events at the bottom. */
  async function fill() {
    const filter = { ...apiFilter(params), limit: PAGE };
    const found = await get("events", filter);
    if (!loaded && params.row) found.push((current = await get(`events/${encodeURIComponent(params.row)}`)));
    if (!exhausted && events.length && events.slice(-PAGE / 3).some(({ row }) => row === current?.row)) {
      const older = await get("events", { ...filter, after: events.at(-1).row });
      exhausted = older.length < PAGE;
      found.push(...older);
    }
    const byRow = new Map([...found, ...events].map((event) => [event.row, event]));
    events = [...byRow.values()].sort((a, b) => b.time_ms - a.time_ms || b.row - a.row);
    const index = events.findIndex(({ row }) => row === current?.row);
    const kept = events.filter((_, place) => place < PAGE || Math.abs(place - index) < 4 * PAGE);
    exhausted &&= kept.at(-1) === events.at(-1);
    events = kept;
    current ??= events.find(({ review }) => !review) ?? (loaded ? null : events[0]) ?? null;
    if (loaded) return draw();
    loaded = true;
    choose(current);
  }

  function onKey(press) {
    const elsewhere = press.target.closest("input:not([type=checkbox]), select, dialog");
    const act = keys[press.key.length === 1 ? press.key.toLowerCase() : press.key];
    const held = press.repeat && !press.key.startsWith("Arrow");
    if (!act || elsewhere || held || press.ctrlKey || press.metaKey || press.altKey) return;
    press.preventDefault();
    act();
  }

  addEventListener("keydown", onKey, { signal });
  poll(signal, fill);
  const stage = el("section", { class: "card stage" }, heading, pictures, actions);
  return [filterBar("review", params, KINDS, onLine), el("div", { class: "review" }, queue, stage, teaching.element)];
}
